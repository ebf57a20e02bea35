#include <algorithm>

#include "assay/ir/empty_axes.h"
#include "assay/rewrite/layouts.h"
#include "assay/rewrite/rule.h"

// softmax(scale · q·kᵀ + mask)·v, on [batch, heads, length, size].
namespace assay::rewrite {
namespace {

// Goes back past a Mul or Div by one number.
Value* unscaled(const Patch& p, Value* value, double& scale) {
  for (const std::string_view op_type : {"Mul", "Div"}) {
    const Node* node = p.only_made_by(value, op_type);
    Value* operand = node != nullptr ? sole_operand(p, *node) : nullptr;
    if (operand == nullptr || (op_type == "Div" && operand != input_of(*node, 0))) continue;
    const std::optional<double> number = p.uniform(input_of(*node, operand == input_of(*node, 0) ? 1 : 0));
    if (!number) continue;
    scale *= op_type == "Div" ? 1 / *number : *number;
    return operand;
  }
  return value;
}

bool find_attention(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const Node* guard = p.only_made_by(input_of(node, 0), "Where");
  const bool is_guarded = guard != nullptr && p.made_by(input_of(*guard, 0), "IsNaN") != nullptr;
  const Node* softmax =
      is_guarded ? p.made_by(input_of(*guard, 2), "Softmax") : p.only_made_by(input_of(node, 0), "Softmax");
  if (softmax == nullptr || p.rank(input_of(node, 0)) != 4 || (softmax->integer_or("axis", -1) + 4) % 4 != 3)
    return false;
  Value* scores = input_of(*softmax, 0);
  Value* mask = nullptr;
  double scale = 1;
  if (const Node* sum = p.only_made_by(scores, "Add")) {
    double ignored = 1;
    const size_t side = p.made_by(unscaled(p, input_of(*sum, 0), ignored), "MatMul") != nullptr ? 0 : 1;
    scores = input_of(*sum, side);
    mask = input_of(*sum, 1 - side);
  }
  const Node* product = p.only_made_by(unscaled(p, scores, scale), "MatMul");
  if (product == nullptr) return false;
  Value* q = unscaled(p, input_of(*product, 0), scale);
  Value* k = unscaled(p, input_of(*product, 1), scale);
  Value* v = input_of(node, 1);
  const Shape whole = p.shape(input_of(node, 0)).value_or(Shape{});
  const auto has_heads = [&](const Value* x) {
    const Shape shape = p.shape(x).value_or(Shape{});
    return shape.size() == 4 && is_same(shape[0], whole[0]) && is_same(shape[1], whole[1]);
  };
  if (!has_heads(q) || !has_heads(k) || !has_heads(v) || !(scale > 0)) return false;
  if (!p.allows("Attention", p.dtype(q)))
    return p.decline("opset {} or a target has no Attention for {}", p.opset(), p.dtype(q));
  if (is_guarded) return p.decline("{} turns each NaN into 0, which Attention does not", guard->label);
  if (!vanishes_with(whole[2], whole[3])) return p.decline("there may be queries and no keys, which engines refuse");
  const Shape of_mask = p.shape(mask).value_or(Shape{});
  if (mask != nullptr &&
      (of_mask.size() < 2 || !is_same(of_mask.back(), whole[3]) || !is_same(of_mask.end()[-2], whole[2])))
    return p.decline("its mask is broadcast along the queries or the keys, which engines refuse");
  return p.replace(
      p.add("Attention", {q, transposed(p, k, {0, 1, 3, 2}), v, mask}, {{"scale", static_cast<float>(scale)}}));
}

const Register kAttentionRules{
    {.name = "find-attention",
     .doc = "Makes one node of attention. It needs opset 23.",
     .roots = {"MatMul"},
     .propose = find_attention,
     .rank = 5},
};

}  // namespace
}  // namespace assay::rewrite
