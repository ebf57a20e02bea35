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

Arithmetic Profile::arithmetic_of(std::string_view op_name, DType dtype) const {
  const std::optional<Family> family = families.empty() ? std::nullopt : family_of(op_name);
  const auto own = family ? families.find({*family, dtype}) : families.end();
  return own != families.end() ? own->second : usual_arithmetic();
}

const Allowance* Profile::allowance_for(const std::string& op_name, DType dtype) const {
  for (const DType each : {dtype, DType::kUndefined}) {
    if (const auto found = allowances.find({op_name, each}); found != allowances.end()) return &found->second;
  }
  return nullptr;
}

Profile Profile::at_tap() const {
  Profile own = *this;
  for (auto& [key, each] : own.allowances)
    each = {each.absolute / kBar, each.relative / kBar, each.of_rms / kBar, each.skips_quantizer};
  return own;
}

bool Profile::keeps_in_half(DType dtype) const {
  return dtype == DType::kFloat16 || (dtype == DType::kFloat32 && short_name_of(storage) == "fp16");
}

bool Profile::flushes_in(DType dtype) const {
  return keeps_in_half(dtype) ? flushes_halves.value_or(flushes) : flushes;
}

bool is_profile_name(std::string_view name) { return find_profile(name).has_value(); }

Profile profile_named(std::string_view name) {
  if (const std::optional<Profile> profile = find_profile(name)) return *profile;
  throw Error(Cause::kBadInput, text("the precision \"{}\" is unknown", name),
              suggest(name, {"fp32", "tf32", "bf16", "fp16"}, "choose fp32, tf32, bf16 or fp16"));
}

std::string_view short_name_of(const FloatFormat& format) {
  if (format.mantissa_bits > kTf32.mantissa_bits) return "fp32";
  if (format.mantissa_bits < kTf32.mantissa_bits) return "bf16";
  return format.exponent_bits == kTf32.exponent_bits ? "tf32" : "fp16";
}

Rounding::Rounding(const Profile& profile, DType dtype, std::string_view op_name) {
  if (!is_float(dtype)) return;
  const FloatFormat own = format_of(dtype);
  if (dtype == DType::kFloat64) {
    // Twice the unit, since the reference rounds as much as the engine. A variance must hold the square of `tiny`.
    unit = factors = accumulator = 2 * own.unit_roundoff();
    tiny = 1e-150;
    largest = largest_sum = own.largest();
    return;
  }
  const Arithmetic arithmetic = profile.arithmetic_of(op_name, dtype);
  step_slack = profile.step_slack;
  unit = std::max(profile.storage_of(dtype).unit_roundoff(), arithmetic.storage.unit_roundoff());
  factors = std::max(unit, arithmetic.factors.unit_roundoff());
  accumulator = arithmetic.accumulator.unit_roundoff();
  tiny = std::max(own.smallest_normal(), arithmetic.storage.smallest_normal()) / 4;
  if (profile.keeps_in_half(dtype)) {
    saturates_at = profile.saturates_at;
    // Activations of 0.01 have squares near float16's smallest normal number, so room for flushing would hide real
    // faults.
    const FloatFormat half = format_of(DType::kFloat16);
    if (profile.flushes_halves == false) tiny = half.smallest_normal() * half.unit_roundoff();
  }
  // A float16 accumulator underflows whatever the tensor's type.
  if (short_name_of(arithmetic.accumulator) == "fp16" && !profile.keeps_in_half(dtype) && family_of(op_name)) {
    const FloatFormat& sums = arithmetic.accumulator;
    tiny = std::max(tiny, sums.smallest_normal() * (profile.flushes ? 0.25 : sums.unit_roundoff()));
  }
  largest = std::min(own.largest(), arithmetic.storage.largest());
  largest_sum = arithmetic.accumulator.largest();
}

Rounding::Rounding(const Profile& profile, DType dtype) : Rounding(profile, dtype, "") {
  for (const auto& [key, arithmetic] : profile.families) {
    if (key.second != dtype) continue;
    unit = std::max(unit, arithmetic.storage.unit_roundoff());
    factors = std::max({factors, unit, arithmetic.factors.unit_roundoff()});
    accumulator = std::max(accumulator, arithmetic.accumulator.unit_roundoff());
    largest = std::min(largest, arithmetic.storage.largest());
    largest_sum = std::min(largest_sum, arithmetic.accumulator.largest());
  }
}

double Rounding::of_sum(int64_t terms) const {
  return share_of_terms * static_cast<double>(terms) * accumulator * accumulator / 6 + unit * unit;
}

}  // namespace assay
