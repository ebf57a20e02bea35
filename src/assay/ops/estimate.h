#pragma once

#include <functional>
#include <span>
#include <string>

#include "assay/tensor/precision.h"
#include "assay/tensor/tensor.h"

namespace assay {

// If rounding can flip a decision, the other outcome counts as this many standard deviations. It is then inside the
// bar, and twice the jump is outside.
inline constexpr double kScoreOfFlip = 6;

// The variance of an element that the operator leaves open, such as an unused place in a cache. Any value is right
// there.
inline constexpr double kOpenVariance = 1e60;

// A value as the reference knows it: each element, and the variance of the error that a correct engine may have there.
struct Estimate {
  DType dtype = DType::kUndefined;  // as in the model

  // Floats that were computed are held in float64. Weights, inputs and what was only moved keep their own type.
  Tensor values;

  // In float64. Empty if an engine must give the values exactly. Integers have one only at near ties.
  Tensor variance;

  // Further variance at a flat index, from effects that are too slow to work out for every value. The judge asks
  // before it raises an alarm. It is infinite where a running sum may overflow.
  std::function<double(int64_t)> second_look;

  // Set where several results are right that no bar describes, and `values` is one of them: a ranking with near ties,
  // an order that is left open, a random draw. It says what is wrong with another result, or nothing.
  std::function<std::string(const Tensor&)> objection;

  Estimate() = default;
  explicit Estimate(Tensor exact) : dtype(exact.dtype()), values(std::move(exact)) {}

  explicit operator bool() const { return static_cast<bool>(values); }
  [[nodiscard]] const Dims& dims() const { return values.dims(); }

  // The variance at a flat index, without what second_look adds.
  [[nodiscard]] double variance_at(int64_t index) const;

  // Whether these are integers or booleans, of which a near tie has left some in doubt.
  [[nodiscard]] bool is_in_doubt() const { return variance && values.is_array() && !is_float(dtype); }

  // The values, rounded to the model's type.
  [[nodiscard]] Tensor rounded() const;

  // Applies one move of elements to the values and to the variance.
  [[nodiscard]] Estimate moved(const std::function<Tensor(const Tensor&)>& move) const;
  [[nodiscard]] Estimate reshaped(const Dims& new_dims) const;
  [[nodiscard]] Estimate transposed(const Dims& permutation) const;

  // A sequence keeps its items' values and variances as two sequences.
  static Estimate sequence_of(DType item_dtype, std::span<const Estimate> items);
  [[nodiscard]] Estimate item(int64_t index) const;
  [[nodiscard]] std::vector<Estimate> items() const;
};

// Like Estimate::moved(), for a move that reads several tensors of one type.
Estimate move_together(std::span<const Estimate> sources, const std::function<Tensor(std::span<const Tensor>)>& move);

// Stacks tensors of one shape along a new axis.
Estimate stack(std::span<const Estimate> parts, int64_t axis);

// The slice at one position of an axis, without that axis.
Estimate slice_at(const Estimate& whole, int64_t axis, int64_t position);

}  // namespace assay
