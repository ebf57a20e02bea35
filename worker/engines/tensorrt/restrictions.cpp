#include "worker/engines/tensorrt/restrictions.h"

#include <algorithm>

#include "assay/ir/attributes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::engines::tensorrt {
namespace {

constexpr int64_t kLargestK = 3840;

bool has_input(const NodeFacts& facts, size_t input) { return facts.type(input).dtype != DType::kUndefined; }

bool has_further_outputs(const Node& node) {
  return std::ranges::count_if(node.outputs(), [](const Value* v) { return v != nullptr && !v->uses().empty(); }) > 1;
}

// What it needs of the node, if the node does not have that.
std::string need_of(const NodeFacts& facts, int64_t major) {
  const Node& node = facts.node;
  if (node.is("QuantizeLinear") || node.is("DequantizeLinear")) {
    const Tensor zero = facts.constant(2);
    return zero && statistics_of(zero).zeros < zero.size() ? "a zero point of 0" : "";
  }
  if (node.op_type.ends_with("Pool") &&
      std::ranges::any_of(attribute_or(node, "dilations", Dims{}), [](int64_t d) { return d != 1; }))
    return "dilations of 1";
  if ((node.is("MaxPool") || node.is("LayerNormalization")) && has_further_outputs(node))
    return "its first output alone";
  if (node.is("ScatterND") && attribute_or<std::string>(node, "reduction", "none") != "none") return "no reduction";
  if (node.is("Resize") && node.integer_or("antialias", 0) != 0) return "no antialiasing";
  if (node.is("GridSample") && facts.type(0).shape.value_or(Shape(4)).size() != 4) return "an input of 4 axes";
  if (node.is("LSTM") && (node.integer_or("layout", 0) != 0 || node.integer_or("input_forget", 0) != 0))
    return "a layout and an input_forget of 0";
  if (const Tensor k = node.is("TopK") ? facts.constant(1) : Tensor(); k.size() == 1 && integer_at(k, 0) > kLargestK)
    return text("a K of at most {}", kLargestK);
  const bool has_axes =
      node.op_type.starts_with("Reduce") || node.is("Squeeze") || node.is("Unsqueeze") || node.is("CumSum");
  if (has_axes && has_input(facts, 1) && !facts.constant(1)) return "constant axes";
  if (node.is("Einsum") && major < 10 && attribute_or<std::string>(node, "equation", "").contains("..."))
    return "no ellipsis";
  if (node.is("Attention") && (has_input(facts, 4) || node.attribute("softcap") != nullptr))
    return "no past keys and no softcap";
  return {};
}

}  // namespace

std::optional<Restriction> broken_restriction(const NodeFacts& facts, Version version) {
  Restriction restriction{.need = need_of(facts, version.first)};
  if (restriction.need.empty()) return std::nullopt;
  if (facts.node.op_type.ends_with("uantizeLinear")) restriction.help = "quantise symmetrically, to int8";
  return restriction;
}

}  // namespace assay::engines::tensorrt
