#include "assay/numerics/quantization_noise.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "assay/base/text.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/elements.h"

namespace assay::numerics {
namespace {

constexpr size_t kMostLevels = 256;
constexpr size_t kFewestLevels = 12;

// The rounded weights of a channel give all its values much the same error, so that a channel is nearly one draw.
// A row or a column has all channels, and one value of a matrix is a single draw.
constexpr double kLargestRatioInChannel = 7;
constexpr double kLargestRatioInLine = 4;
constexpr double kLargestRatioOfFew = 10;
constexpr int64_t kManyInSlice = 16;

// The variance comes from a few simulated runs, so that of a slice counts as at least this share of the mean.
constexpr double kLeastShareOfVariance = 0.5;

struct Energy {
  double error = 0, variance = 0;
};

std::vector<Energy> energies_along(const Estimate& expected, const Tensor& got, int64_t size, int64_t inner) {
  std::vector<Energy> energies(size);
  const std::vector<double> right = numbers_of(expected.values);
  const std::vector<double> variance = numbers_of(expected.variance);
  const std::vector<double> values = numbers_of(got);
  for (int64_t i = 0; i < got.size(); ++i) {
    if (!std::isfinite(right[i] + variance[i])) continue;
    Energy& energy = energies[i / inner % size];
    energy.error += std::isfinite(values[i]) ? (values[i] - right[i]) * (values[i] - right[i]) : INFINITY;
    energy.variance += variance[i];
  }
  return energies;
}

}  // namespace

std::optional<double> step_of(const Tensor& tensor) {
  std::set<double> levels;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = number_at(tensor, i);
    if (!std::isfinite(value) || (levels.insert(value), levels.size() > kMostLevels)) return std::nullopt;
  }
  if (levels.size() < kFewestLevels) return std::nullopt;
  const double range = *levels.rbegin() - *levels.begin();
  const double least =
      std::ranges::min(levels | std::views::pairwise_transform([](double a, double b) { return b - a; }));
  const double steps = std::round(range / least);
  const auto is_on_grid = [&](double level) {
    return std::abs(std::remainder((level - *levels.begin()) / range * steps, 1)) < 0.01;
  };
  return steps < kMostLevels && std::ranges::all_of(levels, is_on_grid) ? std::optional(range / steps) : std::nullopt;
}

double noise_ratio(const Estimate& expected, const Tensor& got) {
  const Energy all = energies_along(expected, got, 1, 1)[0];
  return all.error == 0 ? 0 : std::sqrt(all.error / all.variance);
}

std::optional<Explanation> beyond_noise(const Estimate& expected, const Tensor& got) {
  const Dims& dims = got.dims();
  const double whole = noise_ratio(expected, got);
  const double mean = kernels::mean_of(expected.variance);
  std::optional<Explanation> found;
  double worst = 1;  // of the ratios, over its limit
  if (const double limit = got.size() < kManyInSlice ? kLargestRatioOfFew : kLargestNoiseRatio; whole > limit) {
    found = {"beyond-noise", text("the error is {:.1f} times what quantisation explains", whole)};
    // A slice is named only if it stands out from the rest.
    worst = whole / kLargestNoiseRatio;
  }
  for (int64_t axis = 0; axis < got.rank(); ++axis) {
    if (dims[axis] < 2) continue;
    const int64_t count = got.size() / dims[axis];
    const bool is_line = got.rank() > 3 && axis > 1 && count >= kManyInSlice * kManyInSlice;
    const double of_others = count < kManyInSlice ? kLargestRatioOfFew : kLargestRatioInChannel;
    const double limit = is_line ? kLargestRatioInLine : of_others;
    for (const auto [at, energy] :
         std::views::enumerate(energies_along(expected, got, dims[axis], count_of(dims, axis + 1, got.rank())))) {
      const double least = kLeastShareOfVariance * mean * static_cast<double>(count);
      const double ratio = std::sqrt(energy.error / std::max(energy.variance, least));
      if (!(ratio / limit > worst)) continue;
      worst = ratio / limit;
      const bool is_edge = got.rank() > 3 && axis > 1 && std::min(at, dims[axis] - 1 - at) < 3;
      found = {is_edge ? "borders" : "one-channel",
               text("at position {} of axis {} the error is {:.1f} times what quantisation explains{}", at, axis, ratio,
                    is_edge ? ", which points at the padding" : "")};
    }
  }
  return found;
}

}  // namespace assay::numerics
