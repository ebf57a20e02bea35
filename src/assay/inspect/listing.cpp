#include "assay/inspect/listing.h"

#include <algorithm>
#include <ranges>

#include "assay/tensor/elements.h"

namespace assay::inspect {
namespace {

constexpr int64_t kMostShown = 8;

bool is_short(const Tensor* tensor) { return tensor != nullptr && tensor->rank() <= 1 && tensor->size() <= kMostShown; }

template <class Items, class Print>
std::string list(const Items& items, const Print& print) {
  std::vector<std::string> parts;
  for (const auto& item : items | std::views::take(2 * kMostShown)) parts.push_back(print(item));
  if (std::ranges::size(items) > parts.size()) parts.emplace_back("...");
  return "[" + join(parts, ",") + "]";
}

std::string text_of(const Tensor& tensor) {
  if (!is_short(&tensor) || (!is_numeric(tensor.dtype()) && tensor.dtype() != DType::kString))
    return tensor.type_text();
  const auto element = [&](int64_t i) { return element_text(tensor, i); };
  return tensor.rank() == 0 ? element(0) : list(std::views::iota(int64_t{0}, tensor.size()), element);
}

class Lister {
 public:
  explicit Lister(const interp::Inference& types) : types_(types) {}

  void add(const Graph& graph, const std::string& title, const std::string& indent) {
    const std::vector<const Value*> inputs = graph.required_inputs();
    lines.push_back(text("{}{}({}) {{", indent, title, joined(inputs, &Lister::defined)));
    for (const Node* node : graph.nodes()) add(*node, indent + "  ");
    lines.push_back(text("{}  return {}", indent, joined(graph.outputs, &Lister::used)));
    lines.push_back(indent + "}");
  }

  std::vector<std::string> lines;

 private:
  template <class Values>
  [[nodiscard]] std::string joined(const Values& values, std::string (Lister::*print)(const Value&) const) const {
    std::vector<std::string> parts;
    for (const Value* value : values) parts.push_back(value != nullptr ? (this->*print)(*value) : "_");
    return join(parts, ", ");
  }

  [[nodiscard]] std::string defined(const Value& value) const {
    return text("{}: {}", value.name, types_.type_of(value).to_text());
  }

  // A short constant is printed in place of its name, and a weight is printed with its type.
  [[nodiscard]] std::string used(const Value& value) const {
    if (const Tensor constant = folded(value)) return text_of(constant);
    return value.is_weight() ? defined(value) : value.name;
  }

  [[nodiscard]] Tensor folded(const Value& value) const {
    const bool is_stored = value.is_weight() || (value.producer() != nullptr && value.producer()->is("Constant"));
    const Tensor elements = is_stored ? types_.known(&value).elements : Tensor();
    return elements && is_short(&elements) ? elements : Tensor();
  }

  // Prints the value of a node that only computes on shapes, if inference knows it.
  [[nodiscard]] std::string result_of(const Value* value) const {
    const ops::Known known = types_.known(value);
    if (known.elements.is_array() && is_short(&known.elements)) return " is " + text_of(known.elements);
    if (!known.sizes || known.divisor != 1) return {};
    return " is " + (known.type.shape == Shape{} ? known.sizes->at(0).to_text() : to_text(*known.sizes));
  }

  void add(const Node& node, const std::string& indent) {
    const Value* first = node.outputs().empty() ? nullptr : node.outputs()[0];
    if (node.is("Constant") && first != nullptr && folded(*first)) return;
    std::vector<std::string> arguments;
    if (!node.inputs().empty()) arguments.push_back(joined(node.inputs(), &Lister::used));
    for (const Attribute& attribute : node.attributes) {
      if (!std::holds_alternative<std::shared_ptr<Graph>>(attribute.content))
        arguments.push_back(text("{}={}", attribute.name, inspect::text_of(attribute)));
    }
    lines.push_back(text("{}{} = {}({}){}{}", indent, joined(node.outputs(), &Lister::defined), node.op_name(),
                         join(arguments, ", "), result_of(first), node.name.empty() ? "" : "  # " + node.label));
    for (const Attribute& attribute : node.attributes) {
      if (const auto* inner = std::get_if<std::shared_ptr<Graph>>(&attribute.content))
        add(**inner, attribute.name, indent + "  ");
    }
  }

  const interp::Inference& types_;
};

}  // namespace

std::vector<std::string> listing_of(const Model& model, const interp::Inference& types) {
  Lister lister(types);
  lister.add(*model.graph, model.graph->name.empty() ? "graph" : model.graph->name, "");
  return lister.lines;
}

std::string text_of(const Attribute& attribute) {
  const auto print = []<class T>(this const auto& self, const T& content) -> std::string {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return "...";
    } else if constexpr (std::is_arithmetic_v<T>) {
      return text("{}", content);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return text("\"{}\"", content);
    } else if constexpr (std::is_same_v<T, StoredTensor>) {
      return content.is_missing ? content.tensor.type_text() : text_of(content.tensor);
    } else if constexpr (std::is_same_v<T, std::shared_ptr<Graph>>) {
      return "a graph of " + counted(std::ssize(content->nodes()), "node");
    } else {
      return list(content, self);
    }
  };
  return std::visit(print, attribute.content);
}

}  // namespace assay::inspect
