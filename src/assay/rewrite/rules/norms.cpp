#include <algorithm>

#include "assay/ops/shapes.h"
#include "assay/rewrite/rule.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

// Norms that were written out: x / sqrt(mean(x²) + ε), where x may have had its mean taken away.
namespace assay::rewrite {
namespace {

// If the node is a mean over the last n axes with keepdims, -n; else 0.
int64_t first_axis_of(const Patch& p, const Node* mean) {
  const int64_t rank = mean != nullptr ? p.rank(input_of(*mean, 0)) : -1;
  if (rank < 1 || mean->integer_or("keepdims", 1) == 0) return 0;
  const Dims axes = p.moved_integers(*mean, "axes", 1).value_or(Dims{});
  const std::vector<bool> listed = ops::axes_in(axes, rank);
  return std::ranges::count(listed.end() - std::min(std::ssize(axes), rank), listed.end(), true) == std::ssize(axes)
             ? -std::ssize(axes)
             : 0;
}

// The input of the square root that the node divides `x` by.
Value* radicand_of(const Patch& p, const Node& node, Value*& x) {
  for (const size_t side : {1, 0}) {
    x = input_of(node, 1 - side);
    const Value* factor = input_of(node, side);
    if (node.is("Mul")) {
      const Node* inverse = p.only_made_by(factor, "Reciprocal");
      const Node* quotient = p.only_made_by(factor, "Div");
      factor = inverse != nullptr ? input_of(*inverse, 0) : nullptr;
      if (quotient != nullptr && p.uniform(input_of(*quotient, 0)) == 1) factor = input_of(*quotient, 1);
    } else if (side == 0) {
      break;
    }
    if (const Node* root = p.only_made_by(factor, "Sqrt")) return input_of(*root, 0);
  }
  return nullptr;
}

bool is_square_of(const Patch& p, const Value* value, const Value* x) {
  const Node* power = p.only_made_by(value, "Pow");
  const Node* product = p.only_made_by(value, "Mul");
  if (power != nullptr) return input_of(*power, 0) == x && p.uniform(input_of(*power, 1)) == 2;
  return product != nullptr && input_of(*product, 0) == x && input_of(*product, 1) == x;
}

bool find_norm(const Node& node, Patch& p, Sweep& /*sweep*/) {
  Value* x = nullptr;
  const Node* sum = p.only_made_by(radicand_of(p, node, x), "Add");
  if (sum == nullptr) return false;
  const size_t side = p.constant(input_of(*sum, 1)) ? 1 : 0;
  const std::optional<double> epsilon = p.uniform(input_of(*sum, side));
  const Node* variance = p.only_made_by(input_of(*sum, 1 - side), "ReduceMean");
  if (!epsilon || variance == nullptr || !is_square_of(p, input_of(*variance, 0), x)) return false;
  const int64_t axis = first_axis_of(p, variance);
  if (axis == 0) return p.decline("{} is not over the last axes, or does not keep them", variance->label);

  const Node* centring = p.made_by(x, "Sub");
  const Node* mean = centring != nullptr ? p.made_by(input_of(*centring, 1), "ReduceMean") : nullptr;
  const bool is_centred = mean != nullptr && input_of(*mean, 0) == input_of(*centring, 0);
  if (is_centred && first_axis_of(p, mean) != axis)
    return p.decline("{} and {} are not over the same axes", mean->label, variance->label);
  const std::string op_type = is_centred ? "LayerNormalization" : "RMSNormalization";
  const DType dtype = p.dtype(x);
  if (!p.allows(op_type, dtype)) return p.decline("opset {} or a target has no {} for {}", p.opset(), op_type, dtype);
  const Shape shape = p.shape(x).value_or(Shape{});
  const std::optional<Dims> dims = dims_of(std::span(shape).last(-axis));
  // The operator computes in float32.
  if (!dims || dtype == DType::kFloat64) return false;
  Value* ones = p.weight(broadcast_to(scalar_of(dtype, 1), *dims), node.label + "_scale");
  return p.replace(p.add(op_type, {is_centred ? input_of(*centring, 0) : x, ones},
                         {{"axis", axis}, {"epsilon", static_cast<float>(*epsilon)}}));
}

bool fuse_scale_into_norm(const Node& node, Patch& p, Sweep& /*sweep*/) {
  for (const size_t side : {0, 1}) {
    const Node* norm = p.only_made_by(input_of(node, side), "LayerNormalization");
    if (norm == nullptr && node.is("Mul")) norm = p.only_made_by(input_of(node, side), "RMSNormalization");
    Value* other = input_of(node, 1 - side);
    if (norm == nullptr || norm->outputs().size() > 1 || input_of(*norm, 2) != nullptr ||
        !p.have_same_shape(other, input_of(*norm, 1)))
      continue;
    if (node.is("Add") && p.constant(other))
      return p.replace(p.copy(*norm, {input_of(*norm, 0), input_of(*norm, 1), other}));
    if (node.is("Mul") && p.uniform(input_of(*norm, 1)) == 1)
      return p.replace(p.copy(*norm, {input_of(*norm, 0), other}));
  }
  return false;
}

const Register kNormsRules{
    {.name = "find-norms",
     .doc = "Makes one node of LayerNormalization, from opset 17, and of RMSNormalization, from opset 23.",
     .roots = {"Div", "Mul"},
     .propose = find_norm,
     .rank = 5},
    {.name = "scale-in-norm",
     .doc = "Lets such a node do the scale and the bias after it.",
     .roots = {"Mul", "Add"},
     .propose = fuse_scale_into_norm,
     .rank = 5},
};

}  // namespace
}  // namespace assay::rewrite
