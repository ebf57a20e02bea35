#include "assay/lint/tensorrt.h"

#include <algorithm>

#include "assay/ir/attributes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::lint {
namespace {

constexpr int64_t kLargestK = 3840;

bool is_computed(const Check& c, const Node& node, size_t input) {
  return c.dtype(node, input) != DType::kUndefined && !c.constant(node, input);
}

bool has_further_outputs(const Node& node) {
  return std::ranges::count_if(node.outputs(), [](const Value* v) { return v != nullptr && !v->uses().empty(); }) > 1;
}

// What it needs of the node, if the node does not have that.
std::string need_of(const Check& c, const Node& node, int64_t major) {
  if (node.is("QuantizeLinear") || node.is("DequantizeLinear")) {
    const Tensor zero = c.constant(node, 2);
    return zero && statistics_of(zero).zeros < zero.size() ? "a zero point of 0" : "";
  }
  if (node.op_type.ends_with("Pool") &&
      std::ranges::any_of(attribute_or(node, "dilations", Dims{}), [](int64_t d) { return d != 1; }))
    return "dilations of 1";
  if ((node.is("MaxPool") || node.is("LayerNormalization")) && has_further_outputs(node))
    return "its first output alone";
  if (node.is("ScatterND") && attribute_or<std::string>(node, "reduction", "none") != "none") return "no reduction";
  if (node.is("Resize") && node.integer_or("antialias", 0) != 0) return "no antialiasing";
  if (node.is("GridSample") && c.types.known(node.inputs().at(0)).type.shape.value_or(Shape(4)).size() != 4)
    return "an input of 4 axes";
  if (node.is("LSTM") && (node.integer_or("layout", 0) != 0 || node.integer_or("input_forget", 0) != 0))
    return "a layout and an input_forget of 0";
  if (const Tensor k = node.is("TopK") ? c.constant(node, 1) : Tensor(); k.size() == 1 && integer_at(k, 0) > kLargestK)
    return text("a K of at most {}", kLargestK);
  const bool has_axes =
      node.op_type.starts_with("Reduce") || node.is("Squeeze") || node.is("Unsqueeze") || node.is("CumSum");
  if (has_axes && is_computed(c, node, 1)) return "constant axes";
  if (node.is("Einsum") && major < 10 && attribute_or<std::string>(node, "equation", "").contains("..."))
    return "no ellipsis";
  if (node.is("Attention") && (c.dtype(node, 4) != DType::kUndefined || node.attribute("softcap") != nullptr))
    return "no past keys and no softcap";
  return {};
}

}  // namespace

void check_forms(Check& c, const Target& target) {
  const int64_t major = numbers_in(target.version).value_or(std::pair(0, 0)).first;
  for (const Node* node : c.nodes) {
    const bool is_listed = target.release().operators.contains(node->op_name()) && !node->inputs().empty();
    const std::string need = is_listed ? need_of(c, *node, major) : "";
    if (need.empty()) continue;
    c.report(
        *node, Severity::kError, text("{} takes it only with {}", target.title(), need),
        node->op_type.ends_with("uantizeLinear") ? "quantise symmetrically, to int8" : "write that step in another way",
        {"by " + target.source()});
  }
}

}  // namespace assay::lint
