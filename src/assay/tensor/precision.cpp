#include "assay/tensor/precision.h"

#include <algorithm>
#include <optional>

#include "assay/base/error.h"

namespace assay {

namespace {

std::optional<Profile> find_profile(std::string_view name) {
  const auto storing = [](DType dtype) {
    return Profile{.name = std::string(name_of(dtype)), .storage = format_of(dtype), .accumulator = Profile().storage};
  };
  if (name == "fp32" || name == "f32" || name == "float32") return Profile();
  if (name == "tf32") return Profile{.name = "tf32", .factors = kTf32};
  if (name == "bf16" || name == "bfloat16") return storing(DType::kBfloat16);
  if (name == "fp16" || name == "f16" || name == "float16") return storing(DType::kFloat16);
  return std::nullopt;
}

}  // namespace

FloatFormat Profile::storage_of(DType dtype) const {
  if (dtype == DType::kFloat32) return storage;
  FloatFormat own = format_of(dtype);
  own.truncates = storage.truncates && bits_of(dtype) == 16;
  return own;
}

bool is_profile_name(std::string_view name) { return find_profile(name).has_value(); }

Profile profile_named(std::string_view name) {
  if (const std::optional<Profile> profile = find_profile(name)) return *profile;
  throw Error(Cause::kBadInput, text("the precision \"{}\" is unknown", name),
              suggest(name, {"fp32", "tf32", "bf16", "fp16"}, "choose fp32, tf32, bf16 or fp16"));
}

Rounding::Rounding(const Profile& profile, DType dtype) {
  if (!is_float(dtype)) return;
  const FloatFormat own = format_of(dtype);
  if (dtype == DType::kFloat64) {
    // Twice the unit, since the reference rounds as much as the engine. A variance must hold the square of `tiny`.
    unit = factors = accumulator = 2 * own.unit_roundoff();
    tiny = 1e-150;
    largest = largest_sum = own.largest();
    return;
  }
  step_slack = profile.step_slack;
  unit = std::max(profile.storage_of(dtype).unit_roundoff(), profile.storage.unit_roundoff());
  factors = std::max(unit, profile.factors.unit_roundoff());
  accumulator = profile.accumulator.unit_roundoff();
  tiny = std::max(own.smallest_normal(), profile.storage.smallest_normal()) / 4;
  // Activations of 0.01 have squares near float16's smallest normal number, so room for flushing would hide real
  // faults.
  if (dtype == DType::kFloat16 && profile.keeps_subnormal_halves && !profile.flushes)
    tiny = own.smallest_normal() * own.unit_roundoff();
  largest = std::min(own.largest(), profile.storage.largest());
  largest_sum = profile.accumulator.largest();
}

double Rounding::of_sum(int64_t terms) const {
  return static_cast<double>(terms) * accumulator * accumulator / 6 + unit * unit;
}

}  // namespace assay
