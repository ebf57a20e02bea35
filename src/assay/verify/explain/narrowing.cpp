#include "assay/verify/explain/narrowing.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/interp/reference.h"
#include "assay/ir/copier.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/elements.h"

namespace assay::verify {
namespace {

using kernels::Vec;
using enum DType;

// Whether the result is right once each input, weight and result of the part has been changed so.
bool is_right_after(const VerifyContext& context, const Mismatch& mismatch, const Change& change) {
  if (!is_short(mismatch.part.nodes) || mismatch.grid) return false;
  const Part part = with_values_changed(mismatch.part, change);
  const auto change_result = [&](const Value&, Estimate& result) {
    const Tensor before = result.rounded();
    if (const Tensor after = change(before); after != before) result = Estimate(after);
  };
  try {
    const Profile profile = mismatch.part.nodes.size() == 1 ? context.profile().at_tap() : context.profile();
    const ops::RoundingMode rounding_mode{ops::RoundingMode::Kind::kBars, &profile};
    const Estimate expected =
        interp::run_reference(*part.model, part.inputs, rounding_mode, change_result).at(mismatch.output);
    return numerics::compare(expected, mismatch.got, context.rounding(expected)).is_right();
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return false;
  }
}

// What the narrower type cannot hold may wrap or overflow, or be clamped.
bool is_right_through(const VerifyContext& context, const Mismatch& mismatch, DType from, DType through) {
  const auto clamp = [&](const Vec& x, const Vec&) { return min(max(x, lowest_of(through)), highest_of(through)); };
  const auto cast = [&](const Tensor& x) { return x.dtype() == from ? convert(convert(x, through), from) : x; };
  const auto clamped = [&](const Tensor& x) {
    return x.dtype() == from ? cast(convert(kernels::combine(x, x, clamp), from)) : x;
  };
  // A fault may pass under these bars with no change at all, and then the change explains nothing.
  if (is_right_after(context, mismatch, std::identity())) return false;
  return is_right_after(context, mismatch, cast) || is_right_after(context, mismatch, clamped);
}

// Whether the results are numbers of float32, and as near as bars of that type would allow.
bool look_like_float32(const numerics::Errors& errors) {
  const FloatFormat narrow = format_of(kFloat32);
  const double widening = narrow.unit_roundoff() / format_of(kFloat64).unit_roundoff();
  const auto is_held = [&](double x) { return std::isnan(x) || narrow.round(x) == x; };
  const auto is_far = [&](int64_t i) {
    const double own = narrow.unit_roundoff() * std::abs(errors.right[i]) + narrow.smallest_normal();
    return std::abs(errors.got[i] - errors.right[i]) > 2 * (widening * kBar * errors.deviation[i] + own);
  };
  return errors.dtype == kFloat64 && std::ranges::all_of(errors.got, is_held) &&
         std::ranges::none_of(errors.wrong, is_far);
}

}  // namespace

Part with_values_changed(Part part, const Change& change) {
  part.model = std::make_shared<const Model>(with_outputs(*part.model, {}));
  for (Value* weight : part.model->graph->weights) weight->weight.tensor = change(weight->weight.tensor);
  for (Tensor& input : part.inputs | std::views::values) input = change(input);
  return part;
}

bool is_right_if_flushed(const VerifyContext& context, const Mismatch& mismatch) {
  return is_right_after(context, mismatch, [&](const Tensor& tensor) {
    if (!is_float(tensor.dtype())) return tensor;
    const double least = context.profile().storage_of(tensor.dtype()).smallest_normal();
    const auto flush = [&](const Vec& x, const Vec&) { return select(less(abs(x), least), 0, x); };
    return convert(kernels::combine(tensor, tensor, flush), tensor.dtype());
  });
}

numerics::Guess narrowed_type(const VerifyContext& context, const Mismatch& mismatch, const numerics::Errors& errors) {
  std::set<DType> types{errors.dtype};
  for (const Tensor& input : mismatch.part.inputs | std::views::values) types.insert(input.dtype());
  if (types.contains(kFloat64) &&
      (look_like_float32(errors) || is_right_through(context, mismatch, kFloat64, kFloat32)))
    return Explanation{"narrowed-type", kNarrowedToFloat32};
  for (const DType type : types) {
    if (!is_integer(type) || bits_of(type) < 32) continue;
    if (type != kInt32 && is_right_through(context, mismatch, type, kInt32))
      return Explanation{"narrowed-type", kNarrowedToInt32};
    for (const DType through : {kFloat64, kFloat32}) {
      if (is_right_through(context, mismatch, type, through)) return numerics::through_a_float(through);
    }
  }
  return std::nullopt;
}

}  // namespace assay::verify
