#include <algorithm>
#include <ranges>

#include "assay/io/schemas.h"
#include "assay/ir/group.h"
#include "assay/repair/rule.h"

// An engine has other kernels for other types. A node is computed in one that holds all its values, between casts.
namespace assay::repair {
namespace {

constexpr int kMostWiderTypes = 3;

// Whether each result is one of the inputs, a position or a truth, so that no arithmetic can differ in another type.
bool only_selects(const Draft& d) {
  return interp::only_moves(d.node, d.patch.context().model) ||
         rewrite::is_any_of(
             d.node, {"ArgMax",    "ArgMin",      "Cast", "CastLike", "Clip",   "Equal",   "Greater", "GreaterOrEqual",
                      "Less",      "LessOrEqual", "Max",  "MaxPool",  "Min",    "NonZero", "Pad",     "ReduceMax",
                      "ReduceMin", "Relu",        "Sign", "TopK",     "Unique", "Where"});
}

std::vector<DType> wider_than(DType dtype, bool selects) {
  using enum DType;
  if (is_float(dtype)) {
    if (dtype == kFloat64) return {};
    return dtype == kFloat32 ? std::vector{kFloat64} : std::vector{kFloat32, kFloat64};
  }
  if (dtype == kBool) return selects ? std::vector{kUint8, kInt32, kFloat32} : std::vector<DType>();
  if (!is_integer(dtype) || bits_of(dtype) == 64) return {};
  std::vector types = bits_of(dtype) < 32 ? std::vector{kInt32, kInt64} : std::vector{kInt64};
  if (selects) types.push_back(bits_of(dtype) < 32 ? kFloat32 : kFloat64);
  return types;
}

const io::Schema::Formal& formal_at(const io::Schema& schema, size_t index) {
  return schema.inputs.at(std::min(index, schema.inputs.size() - 1));
}

bool compute_in_wider_type(Draft& d) {
  size_t data = d.node.is("Where") ? 1 : 0;
  if (d.node.is("OneHot")) data = 2;
  const DType own = d.dtype(d.input(data));
  if (own == DType::kUndefined || has_subgraphs(&d.node) || d.node.op_type.starts_with("BitCast") ||
      interp::is_random(d.node, d.patch.context().model))
    return false;
  const std::vector<DType> types = wider_than(own, only_selects(d));
  const bool is_standard = canonical_domain(d.node.domain).empty();
  const io::Schema* schema = is_standard ? io::find_schema(d.node.op_type, d.patch.opset()) : nullptr;
  if (d.form >= std::ssize(types) || (schema == nullptr && !is_float(own))) return false;
  const DType wide = types[d.form];
  Values inputs = d.node.inputs();
  for (auto [index, input] : std::views::enumerate(inputs)) {
    if (d.dtype(input) != own) continue;
    if (!d.patch.known(input).type.is_tensor()) return false;
    const bool is_data =
        schema == nullptr || formal_at(*schema, index).constraint == formal_at(*schema, data).constraint;
    const bool takes_it = schema == nullptr || std::ranges::contains(formal_at(*schema, index).types, wide);
    if (is_data && !takes_it) return false;
    if (is_data || (takes_it && is_float(own) && !d.node.is("CastLike"))) input = d.cast(input, wide);
  }
  Values results = d.again(inputs);
  for (auto [old, result] : std::views::zip(d.node.outputs(), results)) {
    if (old == nullptr) continue;
    if (!d.patch.known(old).type.is_tensor()) return false;
    result = d.cast(result, d.dtype(old));
  }
  return d.give(results);
}

// A Cast to uint8 wraps, and a Mod does the same in int32.
bool cast_without_bytes(Draft& d) {
  const Node* before = d.input()->producer();
  if (d.dtype(d.input()) != DType::kUint8 || before == nullptr || !before->is("Cast")) return false;
  Value* wide = d.cast(rewrite::input_of(*before, 0), DType::kInt32);
  return d.give(d.cast(d("Mod", {wide, d.number(wide, UINT8_MAX + 1)}), d.dtype(d.output())));
}

const Register kWiderType{{.name = "no-inner-bytes",
                           .text = "computed without a uint8 tensor before it",
                           .operators = {"Cast"},
                           .write = cast_without_bytes},
                          {.name = "wider-type",
                           .text = "computed in a wider type, between casts",
                           .write = compute_in_wider_type,
                           .forms = kMostWiderTypes,
                           .rank = 3}};

}  // namespace
}  // namespace assay::repair
