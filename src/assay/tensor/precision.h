#pragma once

#include <string>
#include <string_view>

#include "assay/tensor/float_format.h"

namespace assay {

// The precision that an engine declares for a model's float32 tensors. Error bars come from it, and never from the
// errors seen. A tensor of a narrower type is held to that type instead.
struct Profile {
  std::string name = "float32";
  FloatFormat storage = format_of(DType::kFloat32);
  FloatFormat factors = storage;  // what matrix products and convolutions round their operands to
  FloatFormat accumulator = storage;
  bool flushes = false;  // subnormal values to zero

  // The format in which the engine keeps a tensor of the model's float type.
  [[nodiscard]] FloatFormat storage_of(DType dtype) const;
};

// fp32, tf32, bf16 or fp16, each also by its name as a type. All of them add in float32.
Profile profile_named(std::string_view name);

// The sizes of the rounding errors in a tensor of one type. All are 0 for exact arithmetic.
struct Rounding {
  double unit = 0;         // u, the unit roundoff of a stored result
  double factors = 0;      // that of the operands of a matrix product
  double accumulator = 0;  // that of a running sum
  double tiny = 0;         // what underflow may cost
  double largest = 0;      // beyond which a result overflows
  double largest_sum = 0;  // and a running sum

  // Where set, the arithmetic has no bars, and is to round its factors and running sums as this engine would.
  const Profile* imitated = nullptr;

  Rounding() = default;
  Rounding(const Profile& profile, DType dtype);

  [[nodiscard]] bool is_exact() const { return unit == 0; }

  // Adding K terms gives the variance (c + u²)·(Σt² + y²), with c = K·uₐ²/6. This is c + u².
  [[nodiscard]] double of_sum(int64_t terms) const;
};

}  // namespace assay
