#include <algorithm>

#include "assay/rewrite/layouts.h"
#include "assay/rewrite/rule.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/float_format.h"

// Nodes whose output equals their input.
namespace assay::rewrite {
namespace {

bool is_all(const std::optional<Dims>& values, int64_t wanted) {
  return values && std::ranges::all_of(*values, [&](int64_t value) { return value == wanted; });
}

Value* neutral_operand(const Node& node, const Patch& p) {
  const bool commutes = is_any_of(node, {"Add", "Mul", "And", "Or", "Xor"});
  const double neutral = is_any_of(node, {"Add", "Sub", "Or", "Xor"}) ? 0 : 1;
  if (p.uniform(input_of(node, 1)) == neutral) return input_of(node, 0);
  return commutes && p.uniform(input_of(node, 0)) == neutral ? input_of(node, 1) : nullptr;
}

// The input that the node returns unchanged, provided that the output has that input's shape. Else null.
Value* identity_operand(const Node& node, const Patch& p) {
  Value* x = input_of(node, 0);
  if (only_reshapes(node) || is_any_of(node, {"Expand", "Tile"})) return x;
  if (node.is("Slice")) return is_all(p.moved_integers(node, "steps", 4), 1) ? x : nullptr;
  if (is_any_of(node, {"Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor"})) return neutral_operand(node, p);
  const std::optional<double> condition = node.is("Where") ? p.uniform(x) : std::nullopt;
  return condition ? input_of(node, *condition != 0 ? 1 : 2) : nullptr;
}

bool is_inert_dropout(const Node& node, const Patch& p) {
  const Value* mask = node.outputs().size() > 1 ? node.outputs()[1] : nullptr;
  return node.is("Dropout") && (mask == nullptr || (mask->uses().empty() && !p.context().is_output(*mask))) &&
         (input_of(node, 2) == nullptr || p.uniform(input_of(node, 2)) == 0);
}

bool drop(const Node& node, Patch& p, Sweep& /*sweep*/) {
  Value* x = input_of(node, 0);
  const Value* y = node.outputs()[0];
  const bool is_alone = node.inputs().size() == 1 && node.outputs().size() == 1;
  if (node.is("Identity") || is_inert_dropout(node, p) ||
      (is_alone && is_any_of(node, {"Concat", "Split", "Sum", "Mean", "Min", "Max", "Clip"}) &&
       (!node.is("Clip") || node.attributes.empty())))
    return p.replace(x);
  if (is_any_of(node, {"Cast", "CastLike"}))
    return p.dtype(x) != DType::kUndefined && p.dtype(x) == p.dtype(y) && p.replace(x);
  if (node.is("Pad")) return is_all(p.moved_integers(node, "pads", 1), 0) && p.replace(x);
  if (is_any_of(node, {"Relu", "Abs", "Floor", "Ceil"}) && p.made_by(x, node.op_type) != nullptr) return p.replace(x);
  if (const Node* inner = is_any_of(node, {"Not", "Neg"}) ? p.made_by(x, node.op_type) : nullptr)
    return p.replace(input_of(*inner, 0));
  Value* same = identity_operand(node, p);
  if (same == nullptr || p.dtype(same) != p.dtype(y)) return false;
  if (p.have_same_shape(same, y)) return p.replace(same);
  // A constant of one element changes no shape, known or not.
  const auto is_scalar = [&](const Value* input) { return input == same || p.rank(input) == 0; };
  return node.inputs().size() == 2 && interp::is_elementwise(node, p.context().model) &&
         std::ranges::all_of(node.inputs(), is_scalar) && p.replace(same);
}

bool holds_every_value(DType wide, DType narrow) {
  if (!is_numeric(wide) || !is_numeric(narrow) || bits_of(wide) < 8 || (is_float(wide) && bits_of(wide) < 16))
    return false;
  if (narrow == DType::kBool || wide == narrow) return true;
  const bool spans = lowest_of(wide) <= lowest_of(narrow) && highest_of(wide) >= highest_of(narrow);
  if (!is_float(wide)) return !is_float(narrow) && spans && wide != DType::kBool;
  return spans &&
         format_of(wide).mantissa_bits >= (is_float(narrow) ? format_of(narrow).mantissa_bits : bits_of(narrow));
}

bool merge_casts(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const Node* inner = p.made_by(input_of(node, 0), "Cast");
  if (inner == nullptr) return false;
  Value* source = input_of(*inner, 0);
  const DType from = p.dtype(source);
  const DType via = p.dtype(input_of(node, 0));
  const DType to = p.dtype(node.outputs()[0]);
  if (from == DType::kUndefined || !is_numeric(to)) return false;
  if (!holds_every_value(via, from)) return from == to && p.decline("{} cannot hold every {} value", via, from);
  // An integer that is too large wraps, and a float does not.
  if (from != to && is_float(from) != is_float(via) && from != DType::kBool && !is_float(to)) return false;
  return p.replace(from == to ? source : p.copy(node, {source}));
}

// An Expand is redundant if its consumer broadcasts to the same shape anyway.
bool drop_expand(const Node& node, Patch& p, Sweep& /*sweep*/) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Node* expand = p.only_made_by(node.inputs()[i], "Expand");
    if (expand == nullptr) continue;
    const auto is_whole = [&](const Value* other) {
      return other != node.inputs()[i] && p.have_same_shape(other, node.outputs()[0]);
    };
    std::vector<Value*> inputs = node.inputs();
    inputs[i] = input_of(*expand, 0);
    if (std::ranges::any_of(node.inputs(), is_whole)) return p.replace(p.copy(node, inputs));
  }
  return false;
}

const Register kNoOpsRules{
    {.name = "drop-no-ops",
     .doc = "Removes Identity, Dropout, and a node that adds 0, multiplies by 1, or gives the type and shape that it "
            "gets.",
     .propose = drop},
    {.name = "merge-casts",
     .doc = "Removes a cast to a wider type that is cast again.",
     .roots = {"Cast"},
     .propose = merge_casts,
     .rank = 2},
    {.name = "drop-expand",
     .doc = "Removes an Expand whose reader broadcasts in the same way.",
     .roots = {"Add", "Sub", "Mul", "Div", "And", "Or", "Where", "Equal", "Less", "Greater"},
     .propose = drop_expand,
     .rank = 2},
};

}  // namespace
}  // namespace assay::rewrite
