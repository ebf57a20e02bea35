#include "assay/ir/functions.h"

#include <algorithm>
#include <set>

#include "assay/base/error.h"
#include "assay/ir/copier.h"

namespace assay {
namespace {

// A few functions that each call the next twice would otherwise fill the memory.
constexpr int64_t kMostInlinedNodes = 1 << 20;

class Inliner {
 public:
  explicit Inliner(const Model& model) : model_(model), flat_(model) {
    Copier copier;
    flat_.graph = copier.copy_values(*model.graph);
    flat_.file.clear();
    copier.add_inner_node = [&](Graph& to, const Node& node) { add(to, node, copier, "", 0); };
    for (const Node* node : model.graph->nodes()) copier.add_inner_node(*flat_.graph, *node);
  }

  Model take() { return std::move(flat_); }

 private:
  [[nodiscard]] bool can_inline(const Node& node, const Function& function) const {
    const Graph& body = *function.body;
    const auto agrees = [&](const Opset& opset) {
      const int64_t version = opset_version(flat_.opsets, opset.domain);
      return version == 0 || version == opset.version;
    };
    const auto is_computed = [](const Value* output) { return output->producer() != nullptr; };
    return node.inputs().size() <= body.inputs.size() && node.outputs().size() <= body.outputs.size() &&
           node.subgraphs().empty() && std::ranges::all_of(function.opsets, agrees) &&
           std::ranges::all_of(body.outputs, is_computed) &&
           std::set(std::from_range, body.outputs).size() == body.outputs.size();
  }

  void add(Graph& graph, const Node& node, Copier& outer, const std::string& path, int depth) {
    if (depth > kDeepestCalls) invalid_model("its function calls nest more than {} deep", kDeepestCalls);
    if (depth > 0 && ++inlined_ > kMostInlinedNodes) unsupported("its functions expand to over 2^20 nodes");
    const Function* function = model_.function_called_by(node);
    if (function == nullptr || !can_inline(node, *function)) {
      Node& copy = outer.copy_node(graph, node);
      copy.label = path + node.label;
      if (depth > 0) copy.name.clear();  // Engines refuse a name that repeats.
      return;
    }
    for (const Opset& opset : function->opsets) {
      if (opset_version(flat_.opsets, opset.domain) == 0) flat_.opsets.push_back(opset);
    }

    Node caller = node;
    caller.attributes = outer.attributes_of(node);
    Copier inner;
    inner.prefix = text("{}{}:", outer.prefix, node.label);
    inner.attributes_of = [&](const Node& each) { return bind_attributes(each, caller, *function); };
    const Graph& body = *function->body;
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      inner.map(*body.inputs[i], i < node.inputs().size() ? outer.copy_of(node.inputs()[i]) : nullptr);
    }
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      const Value* output = node.outputs()[i];
      if (output == nullptr) continue;
      inner.map(*body.outputs[i], outer.has(output) ? outer.copy_of(output) : &outer.add(graph, *output));
    }
    const std::string inner_path = text("{}{}/", path, node.label);
    inner.add_inner_node = [&](Graph& to, const Node& each) { add(to, each, inner, inner_path, depth + 1); };
    for (const Node* each : body.nodes()) inner.add_inner_node(graph, *each);
  }

  const Model& model_;
  Model flat_;
  int64_t inlined_ = 0;
};

}  // namespace

std::vector<Attribute> bind_attributes(const Node& node, const Node& caller, const Function& function) {
  std::vector<Attribute> bound;
  for (const Attribute& attribute : node.attributes) {
    const Attribute* source = attribute.reference.empty() ? &attribute : caller.attribute(attribute.reference);
    if (source == nullptr) {
      const auto fallback = std::ranges::find(function.defaults, attribute.reference, &Attribute::name);
      if (fallback == function.defaults.end()) continue;
      source = &*fallback;
    }
    bound.emplace_back(*source).name = attribute.name;
  }
  return bound;
}

Model inline_functions(const Model& model) { return model.functions.empty() ? model : Inliner(model).take(); }

}  // namespace assay
