#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "assay/tensor/family.h"
#include "assay/tensor/float_format.h"

namespace assay {

// The error bar is this many standard deviations.
inline constexpr double kBar = 8;

// An engine that stores float32 in 16 bits converts at its borders. Qualcomm's does so in arithmetic that may miss the
// last place of float32, by up to this share of the value.
inline constexpr double kConversionSlack = 0x1p-22;

// An error beyond rounding that a chip declares for an operator: a table-driven sigmoid, a Winograd convolution.
struct Allowance {
  double absolute = 0;
  double relative = 0;  // to each value
  double of_rms = 0;    // relative to the tensor's root mean square

  // Of an integer kernel: fused with the one before, it may read that one's result as it was before it was quantised.
  bool skips_quantizer = false;

  friend bool operator==(const Allowance&, const Allowance&) = default;
};

// How one family of operators computes.
struct Arithmetic {
  FloatFormat storage, factors, accumulator;  // as in a Profile
  int64_t winograd = 0;                       // the side of Winograd's output tile, or 0 for a direct convolution
  bool has_integer_points = false;            // Its transforms interpolate at ±3, in place of ±1/2.

  friend bool operator==(const Arithmetic&, const Arithmetic&) = default;
};

// The precision, declared or measured, of an engine on a model's float32 tensors. Error bars come from it, and never
// from the errors seen in the model. A tensor of a narrower type is held to that type instead.
struct Profile {
  std::string name = "float32";
  FloatFormat storage = format_of(DType::kFloat32);
  FloatFormat factors = storage;  // what matrix products and convolutions round their operands to
  FloatFormat accumulator = storage;
  bool flushes = false;                // whether subnormal values become zero
  std::optional<bool> flushes_halves;  // the same for float16 alone, where that is known
  double saturates_at = 0;             // what float16 gives in place of infinity, or 0 if it has an infinity

  double step_slack = 0;      // how many steps past a half a quantised value may be off: requantising in fixed point
  bool rounds_twice = false;  // a quantised product or mean may be off by two units of its integer sum
  // Whether a node between quantisers is computed in integers, so that the narrow floats above do not touch it.
  bool has_integer_kernels = false;
  bool is_bit_exact = false;  // each result must be the very one that `sim` gives

  // By the type of the result. The key of an allowance for all types has DType::kUndefined, and that of one for
  // an integer kernel has DType::kInt8.
  std::map<std::pair<Family, DType>, Arithmetic> families;
  std::map<std::pair<std::string, DType>, Allowance> allowances;

  // That of an operator without a family, or of a family without its own.
  [[nodiscard]] Arithmetic usual_arithmetic() const { return {storage, factors, accumulator}; }
  [[nodiscard]] Arithmetic arithmetic_of(std::string_view op_name, DType dtype) const;

  // Null if the operator has none.
  [[nodiscard]] const Allowance* allowance_for(const std::string& op_name, DType dtype) const;

  // For judging a node's own result, where an allowance is the width of the bar and not one σ of it.
  [[nodiscard]] Profile at_tap() const;

  // Whether a tensor of that type is kept in float16, be it the model's own type or the engine's choice.
  [[nodiscard]] bool keeps_in_half(DType dtype) const;
  [[nodiscard]] bool flushes_in(DType dtype) const;

  // The format in which the engine keeps a tensor of the model's float type.
  [[nodiscard]] FloatFormat storage_of(DType dtype) const;
};

// fp32, tf32, bf16 or fp16, each also by its name as a type. All of them add in float32.
Profile profile_named(std::string_view name);
bool is_profile_name(std::string_view name);

// "fp32", "tf32", "bf16" or "fp16", however it rounds.
std::string_view short_name_of(const FloatFormat& format);

// The order in which an imitation adds the terms of a sum. `sim` rounds the running sum after each block of terms.
struct Summation {
  bool is_term_by_term = false;
  bool rounds_terms = false;      // There is no fused multiply-add.
  bool is_channels_last = false;  // A convolution adds all channels for one place of its kernel, and then the next.
};

// How `sim` rounds the factors and the running sums of one operator.
struct Imitation {
  std::optional<FloatFormat> factors;  // none if they stay as they are stored
  FloatFormat accumulator;
  bool flushes = false;
  Summation summation;
};

// The sizes of the rounding errors in a tensor of one type. All are 0 for exact arithmetic.
struct Rounding {
  double unit = 0;          // u, the unit roundoff of a stored result
  double factors = 0;       // the unit roundoff of the operands of a matrix product
  double accumulator = 0;   // the unit roundoff of a running sum
  double tiny = 0;          // the absolute error that underflow may cause
  double largest = 0;       // the magnitude beyond which a result overflows
  double largest_sum = 0;   // the magnitude beyond which a running sum overflows
  double step_slack = 0;    // as in a Profile
  double saturates_at = 0;  // likewise, if the tensor is kept in float16

  // At most this share of the terms in each sum is not zero. Adding a zero is exact.
  double share_of_terms = 1;

  // Where set, the arithmetic has no bars, and is to round its factors and running sums as this engine would.
  std::optional<Imitation> imitated;

  Rounding() = default;
  // The first is for one operator, and the second is the coarsest of all.
  Rounding(const Profile& profile, DType dtype, std::string_view op_name);
  Rounding(const Profile& profile, DType dtype);

  [[nodiscard]] bool is_exact() const { return unit == 0; }

  // Adding K terms gives the variance (c + u²)·(Σt² + y²), with c = K·uₐ²/6. This is c + u².
  [[nodiscard]] double of_sum(int64_t terms) const;
};

}  // namespace assay
