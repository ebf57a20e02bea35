#pragma once

#include <functional>
#include <span>

#include "assay/tensor/tensor.h"

namespace assay {

// The error bar is this many standard deviations.
inline constexpr double kBar = 8;

// A tensor as the reference knows it: each value, and the variance of the error that a correct engine may have there.
struct Estimate {
  DType dtype = DType::kUndefined;  // as in the model

  // Floats that were computed are held in float64. Weights, inputs and what was only moved keep their own type.
  Tensor values;

  // In float64. Empty if an engine must give the values exactly.
  Tensor variance;

  // Further variance at a flat index, from effects that are too slow to work out for every value. The judge asks
  // before it raises an alarm.
  std::function<double(int64_t)> second_look;

  Estimate() = default;
  explicit Estimate(Tensor exact) : dtype(exact.dtype()), values(std::move(exact)) {}

  explicit operator bool() const { return static_cast<bool>(values); }
  [[nodiscard]] const Dims& dims() const { return values.dims(); }

  // The values, rounded to the model's type.
  [[nodiscard]] Tensor rounded() const;

  // Applies one move of elements to the values and to the variance.
  [[nodiscard]] Estimate moved(const std::function<Tensor(const Tensor&)>& move) const;
  [[nodiscard]] Estimate reshaped(const Dims& new_dims) const;
  [[nodiscard]] Estimate transposed(const Dims& permutation) const;
};

// The same for a move that draws on several tensors of one type.
Estimate move_together(std::span<const Estimate> sources, const std::function<Tensor(std::span<const Tensor>)>& move);

}  // namespace assay
