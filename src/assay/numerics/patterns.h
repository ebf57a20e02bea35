#pragma once

#include <array>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include "assay/base/finding.h"
#include "assay/ops/estimate.h"

// Hypotheses that need nothing but the right values and the wrong ones.
namespace assay::numerics {

// Two numeric tensors of one shape.
struct Errors {
  Errors(const Estimate& expected, const Tensor& result);

  // Whether a candidate for the engine's value at `index` is as close to it as rounding allows.
  [[nodiscard]] bool explains(double candidate, int64_t index, double slack = 1) const;

  Dims dims;
  DType dtype;
  std::span<const double> right, got, deviation;
  std::vector<int64_t> wrong;  // the indices

  // The indices at which a fault is thought to act: all, or one channel's.
  [[nodiscard]] auto region() const {
    return std::views::iota(int64_t{0}, std::ssize(got) / channels_) |
           std::views::transform([this](int64_t i) { return (i / run_ * channels_ + channel_) * run_ + i % run_; });
  }
  void narrow_region(int64_t axis, int64_t channel);

 private:
  std::array<Tensor, 3> storage_;
  int64_t channels_ = 1, channel_ = 0, run_ = 1;  // `run_` values in a row belong to one channel.
};

using Guess = std::optional<Explanation>;

// Narrows the region.
Guess one_channel(Errors& errors);
Guess only_borders(const Errors& errors);

Guess not_finite(const Errors& errors);
Guess saturated(const Errors& errors);
Guess gain_or_offset(const Errors& errors);

// `steps` is the distance between neighbouring results at each place; if it is empty, that is worked out.
Guess truncated(const Errors& errors, const std::vector<double>& steps);

Explanation through_a_float(DType dtype);

// These two take tensors whose shapes may differ.
Guess transposed(const Estimate& expected, const Tensor& got);
Guess narrowed_integers(const Tensor& right, const Tensor& got, double largest_input);

}  // namespace assay::numerics
