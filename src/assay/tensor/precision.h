#pragma once

#include <map>
#include <string>
#include <string_view>

#include "assay/tensor/float_format.h"

namespace assay {

// An error beyond rounding that a chip declares for an operator: a table-driven sigmoid, a Winograd convolution.
struct Allowance {
  double absolute = 0;
  double relative = 0;  // to each value
  double of_rms = 0;    // relative to the tensor's root mean square
};

// The precision that an engine declares for a model's float32 tensors. Error bars come from it, and never from the
// errors seen. A tensor of a narrower type is held to that type instead.
struct Profile {
  std::string name = "float32";
  FloatFormat storage = format_of(DType::kFloat32);
  FloatFormat factors = storage;  // what matrix products and convolutions round their operands to
  FloatFormat accumulator = storage;
  bool flushes = false;                 // whether subnormal values become zero
  bool keeps_subnormal_halves = false;  // whether float16 is known to underflow gradually, as it does on a CPU

  double step_slack = 0;      // how many steps past a half a quantised value may be off: requantising in fixed point
  bool is_bit_exact = false;  // each result must be the very one that `sim` gives
  std::map<std::string, Allowance> allowances;  // by operator

  // The format in which the engine keeps a tensor of the model's float type.
  [[nodiscard]] FloatFormat storage_of(DType dtype) const;
};

// fp32, tf32, bf16 or fp16, each also by its name as a type. All of them add in float32.
Profile profile_named(std::string_view name);
bool is_profile_name(std::string_view name);

// The sizes of the rounding errors in a tensor of one type. All are 0 for exact arithmetic.
struct Rounding {
  double unit = 0;         // u, the unit roundoff of a stored result
  double factors = 0;      // the unit roundoff of the operands of a matrix product
  double accumulator = 0;  // the unit roundoff of a running sum
  double tiny = 0;         // the absolute error that underflow may cause
  double largest = 0;      // the magnitude beyond which a result overflows
  double largest_sum = 0;  // the magnitude beyond which a running sum overflows
  double step_slack = 0;   // as in a Profile

  // Where set, the arithmetic has no bars, and is to round its factors and running sums as this engine would.
  const Profile* imitated = nullptr;

  Rounding() = default;
  Rounding(const Profile& profile, DType dtype);

  [[nodiscard]] bool is_exact() const { return unit == 0; }

  // Adding K terms gives the variance (c + u²)·(Σt² + y²), with c = K·uₐ²/6. This is c + u².
  [[nodiscard]] double of_sum(int64_t terms) const;
};

}  // namespace assay
