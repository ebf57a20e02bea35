#include "assay/view/tables.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "assay/inspect/inspect.h"
#include "assay/io/provenance.h"
#include "assay/ir/may_be_weights.h"
#include "assay/tensor/elements.h"

namespace assay::view {
namespace {

constexpr int64_t kLongestShape = 16;
constexpr size_t kLongestList = 1000;

// Prints a single number, or a short int64 list that may be a shape. Other tensors give an empty string.
std::string elements_of(const Tensor& tensor) {
  if (!tensor.is_array() || (!is_numeric(tensor.dtype()) && tensor.dtype() != DType::kString)) return {};
  if (tensor.rank() == 0) return element_text(tensor, 0);
  if (tensor.rank() > 1 || tensor.size() > (tensor.dtype() == DType::kInt64 ? kLongestShape : 1)) return {};
  std::vector<std::string> parts;
  for (int64_t i = 0; i < tensor.size(); ++i) parts.push_back(element_text(tensor, i));
  return "[" + join(parts, ",") + "]";
}

class TableBuilder {
 public:
  TableBuilder(Document& document, const Inferences& inferences, const Calls& calls)
      : document_(document), model_(document.model), inferences_(inferences), calls_(calls) {}

  void fill() {
    enqueue(*model_.graph, model_.graph->name, model_.opsets, -1);
    for (const Function& function : model_.functions) {
      const int index = enqueue(*function.body, text("{}.{}", function.domain, function.name), function.opsets, -1);
      io::Properties& properties = document_.graphs[index].properties = io::properties_of(function);
      if (!function.overload.empty()) properties.emplace_back("overload", function.overload);
      for (const Attribute& fallback : function.defaults) {
        const AttributeEntry entry = entry_of(fallback, function.opsets, -1);
        properties.emplace_back("default of " + entry.name, entry.may_be_weights ? entry.kind : entry.text);
      }
    }
    for (size_t index = 0; index < waiting_.size(); ++index) add_graph(index);
    if (annotations_.empty()) return;
    for (TensorEntry& tensor : document_.tensors) tensor.properties.append_range(annotations_[tensor.name]);
  }

 private:
  int enqueue(const Graph& graph, const std::string& name, const std::vector<Opset>& opsets, int owner) {
    waiting_.emplace_back(&graph, &opsets);
    document_.graphs.push_back({.name = name, .owner = owner, .properties = io::properties_of(graph)});
    return static_cast<int>(waiting_.size()) - 1;
  }

  [[nodiscard]] ops::Known known(const Value& value) const {
    ops::Known found = inferences_.symbolic != nullptr ? inferences_.symbolic->known(&value) : ops::Known{};
    found.type = inferences_.symbolic != nullptr ? inferences_.symbolic->type_of(value) : value.type;
    if (!inspect::is_fully_known(found.type) && inspect::is_fully_known(value.type)) found.type = value.type;
    return found;
  }

  [[nodiscard]] static bool is_missing(const Value& value) {
    const Attribute* held = value.producer() != nullptr ? value.producer()->attribute("value") : nullptr;
    const auto* stored = held != nullptr ? std::get_if<StoredTensor>(&held->content) : nullptr;
    return (stored != nullptr ? *stored : value.weight).is_missing;
  }

  // What a weight or a Constant node holds.
  [[nodiscard]] Tensor stored_in(const Value& value) const {
    if (value.is_weight()) return value.weight.tensor;
    if (value.producer() == nullptr || !value.producer()->is("Constant")) return {};
    return value.constant() != nullptr ? *value.constant() : known(value).elements;
  }

  int add_tensor(TensorEntry entry, const Value* value, bool lacks_data) {
    if (entry.stored) {
      entry.type = Type::of(entry.stored);
      entry.bytes = static_cast<int64_t>(entry.stored.bytes().size());
      if (lacks_data) entry.stored = {};
      entry.elements = elements_of(entry.stored);
      entry.may_be_weights = entry.stored && may_be_weights(entry.stored, value);
    }
    document_.tensors.push_back(std::move(entry));
    return static_cast<int>(document_.tensors.size()) - 1;
  }

  int index_of(const Value* value) {
    if (value == nullptr) return -1;
    if (const auto found = tensors_.find(value); found != tensors_.end()) return found->second;
    const ops::Known found = known(*value);
    TensorEntry entry{
        .name = value->name, .type = found.type, .properties = io::properties_of(*value), .stored = stored_in(*value)};
    if (value->is_weight()) entry.role = "weight";
    if (value->producer() != nullptr && is_folded(*value->producer())) {
      entry.role = "constant";
      entry.constant_node = value->producer()->label;
    }
    entry.elements = elements_of(found.elements);
    entry.may_be_weights = found.elements ? may_be_weights(found.elements, value) : is_float(found.type.dtype);
    if (entry.elements.empty() && found.sizes && found.divisor == 1)
      entry.elements = found.type.shape == Shape{} ? found.sizes->at(0).to_text() : to_text(*found.sizes);
    const Type& sized = inferences_.sized != nullptr ? inferences_.sized->type_of(*value) : found.type;
    if (sized.is_tensor() && sized.shape && sized.dtype != DType::kUndefined) {
      if (const Dim bits = product(*sized.shape) * bits_of(sized.dtype); bits.is_number())
        entry.bytes = bits.value() / 8;
    }
    return tensors_[value] = add_tensor(std::move(entry), value, is_missing(*value));
  }

  template <class Values>
  std::vector<int> indices_of(const Values& values) {
    std::vector<int> indices;
    for (const Value* value : values) indices.push_back(index_of(value));
    return indices;
  }

  [[nodiscard]] bool is_folded(const Node& node) const {
    if (!node.is("Constant") || node.outputs().size() != 1 || node.outputs()[0] == nullptr) return false;
    const Value& value = *node.outputs()[0];
    return !value.uses().empty() && !results_.contains(&value) && stored_in(value);
  }

  // Whether the node computes only a few numbers, from nothing but shapes and constants.
  [[nodiscard]] bool is_shape_arithmetic(const Node& node) const {
    const auto is_shape = [&](const Value* value) {
      return value != nullptr && shape_nodes_.contains(value->producer());
    };
    const auto is_fixed = [&](const Value* value) { return value == nullptr || is_shape(value) || stored_in(*value); };
    const auto is_small = [&](const Value* value) {
      if (value == nullptr) return true;
      const Type type = known(*value).type;
      const std::optional<Dims> dims = type.dims();
      const bool is_real = is_float(type.dtype) && !std::ranges::any_of(node.inputs(), is_shape);
      return dims && std::ranges::all_of(*dims, [](int64_t size) { return size <= kLongestShape; }) &&
             dims->size() <= 2 && count_of(*dims) <= (is_real ? 1 : kLongestShape);
    };
    if (std::ranges::any_of(node.outputs(), [&](const Value* value) { return results_.contains(value); })) return false;
    if (node.is("Shape") || node.is("Size")) return true;
    return !node.inputs().empty() && node.subgraphs().empty() && std::ranges::all_of(node.inputs(), is_fixed) &&
           std::ranges::all_of(node.outputs(), is_small);
  }

  AttributeEntry entry_of(const Attribute& attribute, const std::vector<Opset>& opsets, int owner) {
    static constexpr std::array kKinds{"",      "float",  "int",  "string",  "tensor",
                                       "graph", "floats", "ints", "strings", "graphs"};
    AttributeEntry entry{.name = attribute.name,
                         .kind = kKinds.at(attribute.content.index()),
                         .may_be_weights = may_be_weights(attribute)};
    entry.text =
        std::visit([&](const auto& content) { return this->text_of(content, {entry, attribute, opsets, owner}); },
                   attribute.content);
    return entry;
  }

  // ONNX gives an element type by its number.
  static void name_type(const Node& node, const Attribute& attribute, AttributeEntry& entry) {
    static constexpr std::array kNames{"to",         "dtype",     "output_dtype",     "output_datatype",
                                       "stash_type", "precision", "softmax_precision"};
    const int64_t* number = std::get_if<int64_t>(&attribute.content);
    const bool is_known = canonical_domain(node.domain).empty() || node.domain == "com.microsoft";
    if (number == nullptr || !is_known || !std::ranges::contains(kNames, attribute.name)) return;
    if (*number > 0 && std::cmp_less(*number, std::to_underlying(DType::kSequence)))
      entry.text = name_of(dtype_from_onnx(*number));
  }

  struct Place {
    AttributeEntry& entry;
    const Attribute& attribute;
    const std::vector<Opset>& opsets;
    int owner;
  };

  // Also enters the attribute's tensors and graphs in their tables.
  template <class T>
  std::string text_of(const T& content, const Place& place) {
    const auto& [entry, attribute, opsets, owner] = place;
    if constexpr (std::is_same_v<T, std::monostate>) {
      return attribute.reference.empty() ? "(a type or a sparse tensor)" : "@" + attribute.reference;
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return text("{}", content);
    } else if constexpr (std::is_same_v<T, StoredTensor>) {
      entry.tensor = add_tensor({.name = attribute.name, .role = "constant", .stored = content.tensor}, nullptr,
                                content.is_missing);
      const std::string& elements = document_.tensors.back().elements;
      entry.may_be_weights &= !elements.empty();
      return elements.empty() ? content.tensor.type_text() : elements;
    } else if constexpr (std::is_same_v<T, std::shared_ptr<Graph>>) {
      entry.graphs.push_back(enqueue(*content, attribute.name, opsets, owner));
      return counted(std::ssize(content->nodes()), "node");
    } else {
      std::vector<std::string> parts;
      for (const auto& item : content | std::views::take(kLongestList)) parts.push_back(text_of(item, place));
      if (entry.may_be_weights) entry.kind = text("{} {}", content.size(), entry.kind);
      return "[" + join(parts, ", ") + (content.size() > parts.size() ? ", …]" : "]");
    }
  }

  int manual_for(const Node& node, const std::vector<Opset>& opsets) {
    const int64_t opset = opset_version(opsets, node.domain);
    const auto [place, is_new] = manuals_.try_emplace({node.op_name(), opset}, -1);
    if (!is_new) return place->second;
    if (std::optional<io::Manual> manual =
            io::manual_of(std::string(canonical_domain(node.domain)), node.op_type, opset)) {
      place->second = static_cast<int>(document_.manuals.size());
      document_.manuals.push_back(std::move(*manual));
    }
    return place->second;
  }

  NodeEntry entry_of(const Node& node, const std::vector<Opset>& opsets) {
    NodeEntry entry{.label = node.label,
                    .op = node.op_name(),
                    .inputs = indices_of(node.inputs()),
                    .outputs = indices_of(node.outputs()),
                    .manual = manual_for(node, opsets),
                    .source = io::source_of(node),
                    .properties = io::properties_of(node),
                    .is_shape_arithmetic = is_shape_arithmetic(node)};
    if (entry.is_shape_arithmetic) shape_nodes_.insert(&node);
    if (!node.subgraphs().empty()) {
      for (const Value* value : node.dependencies()) {
        if (!std::ranges::contains(node.inputs(), value)) entry.captured.push_back(index_of(value));
      }
    }
    for (const Attribute& attribute : node.attributes) {
      entry.attributes.push_back(entry_of(attribute, opsets, static_cast<int>(document_.nodes.size())));
      name_type(node, attribute, entry.attributes.back());
    }
    if (const Function* function = model_.function_called_by(node))
      entry.function = static_cast<int>(function - model_.functions.data()) + 1;
    for (const Value* input : node.inputs()) {
      if (input == nullptr || !inspect::is_parameter(*input)) continue;
      if (counted_in_graph_.insert(input).second) entry.parameters += stored_in(*input).size();
      if (counted_.insert(input).second) document_.parameters += stored_in(*input).size();
    }
    return entry;
  }

  void add_graph(size_t index) {
    const auto [graph, opsets] = waiting_[index];
    counted_in_graph_.clear();
    results_.insert_range(graph->outputs);
    document_.graphs[index].inputs = indices_of(graph->required_inputs());
    document_.graphs[index].outputs = indices_of(graph->outputs);
    std::vector<const Node*> nodes;
    std::vector<Leaf> leaves;
    std::unordered_map<const Node*, int> places;
    for (const Node* node : graph->nodes()) {
      if (is_folded(*node)) continue;
      NodeEntry entry = entry_of(*node, *opsets);
      if (const Dim cost =
              index == 0 && inferences_.sized != nullptr ? inferences_.sized->cost_of(*node) : Dim::unknown();
          cost.is_number())
        entry.flops = cost.value();
      Leaf leaf{.node = static_cast<int>(document_.nodes.size()), .op = entry.is_shape_arithmetic ? "" : entry.op};
      for (const Value* value : node->dependencies()) {
        if (const auto source = places.find(value->producer()); source != places.end())
          leaf.sources.push_back(source->second);
        if (value->producer() == nullptr && !value->is_weight()) leaf.input = value->name;
        if (inspect::is_parameter(*value) && stored_in(*value).size() > 1) leaf.parameters += stored_in(*value).size();
      }
      places[node] = static_cast<int>(leaves.size());
      leaves.push_back(std::move(leaf));
      nodes.push_back(node);
      document_.nodes.push_back(std::move(entry));
    }
    indices_of(graph->weights);
    for (const auto& [name, annotations] : io::quantization_annotations(*graph)) annotations_[name] = annotations;
    find_scopes(nodes, calls_, leaves);
    document_.graphs[index].root = add_blocks(leaves, document_.blocks);
  }

  Document& document_;
  const Model& model_;
  const Inferences& inferences_;
  const Calls& calls_;
  std::vector<std::pair<const Graph*, const std::vector<Opset>*>> waiting_;
  std::unordered_map<const Value*, int> tensors_;
  std::map<std::pair<std::string, int64_t>, int> manuals_;
  std::map<std::string, io::Properties> annotations_;
  std::unordered_set<const Value*> results_, counted_, counted_in_graph_;  // Branches may share their weights.
  std::unordered_set<const Node*> shape_nodes_;
};

}  // namespace

void fill_tables(Document& document, const Inferences& inferences, const Calls& calls) {
  TableBuilder(document, inferences, calls).fill();
}

}  // namespace assay::view
