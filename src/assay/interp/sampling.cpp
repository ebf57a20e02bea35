#include "assay/interp/sampling.h"

#include <algorithm>
#include <memory>

#include "assay/base/error.h"
#include "assay/ir/group.h"
#include "assay/kernels/whole.h"
#include "assay/ops/approx.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::interp {
namespace {

using kernels::Vec;
using Mode = ops::RoundingMode::Kind;
using Compute = std::function<std::vector<Estimate>(const ops::RoundingMode&)>;

constexpr uint64_t kFirstNoisyRuns = 2;
constexpr uint64_t kAllNoisyRuns = 8;

void for_each_tensor(Estimate& value, const std::function<void(Estimate&, size_t)>& visit) {
  if (!value.values.is_sequence()) {
    visit(value, 0);
    return;
  }
  std::vector<Estimate> items = value.items();
  for (size_t i = 0; i < items.size(); ++i) visit(items[i], i);
  value = Estimate::sequence_of(value.values.item_dtype(), items);
}

void widen(Estimate& expected, const Tensor& squares, double least) {
  expected.variance =
      kernels::combine(expected.variance ? expected.variance : squares, squares,
                       [&](const Vec& so_far, const Vec& square) { return max(max(so_far, square), least); });
}

// Whether all the results kept their shapes.
bool cover(std::vector<Estimate>& results, const std::vector<Estimate>& sample, double amplitude) {
  bool is_alike = true;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]) is_alike &= widen_to_cover(results[i], sample[i].values, amplitude);
  }
  return is_alike;
}

bool cover_noise(std::vector<Estimate>& results, const Profile& profile, const Compute& compute, uint64_t seed) {
  Random random(seed);
  return cover(results, compute({Mode::kNoise, &profile, &random}), ops::RoundingMode::kAmplitude);
}

}  // namespace

bool widen_to_cover(Estimate& expected, const Tensor& sample, double amplitude) {
  if (sample.dims() != expected.dims() || sample.is_sequence() != expected.values.is_sequence()) return false;
  bool is_alike = true;
  for_each_tensor(expected, [&](Estimate& tensor, size_t i) {
    const Tensor& other = sample.is_sequence() ? sample.items()[i] : sample;
    is_alike &= other.dims() == tensor.dims();
    if (!is_alike || !is_numeric(tensor.dtype)) return;
    // An integer that differs has flipped, however large the noise was.
    const double weight = is_float(tensor.dtype) ? 1 / (amplitude * amplitude) : 1 / (kScoreOfFlip * kScoreOfFlip);
    Tensor squares = kernels::combine(other, tensor.values,
                                      [&](const Vec& x, const Vec& y) { return add_square(0, weight, x - y); });
    // What stands in an open place says nothing about rounding.
    if (tensor.variance.is_array() && tensor.variance.dims() == squares.dims())
      squares = kernels::combine(squares, tensor.variance, [](const Vec& square, const Vec& v) {
        return select(equal(v, kOpenVariance), 0, square);
      });
    if (const double mean = kernels::mean_of(squares); mean > 0)
      widen(tensor, squares, is_float(tensor.dtype) ? mean : 0);
  });
  return is_alike;
}

void cover_honest_run(Estimate& expected, const Tensor& honest) {
  if (is_float(expected.dtype) && honest.dims() == expected.dims()) {
    expected.values = kernels::combine(expected.values, honest,
                                       [](const Vec& y, const Vec& x) { return select(is_finite(x), y, x); });
  }
  widen_to_cover(expected, honest);
}

void widen_by_last_rounding(Estimate& expected, const Profile& profile) {
  for_each_tensor(expected, [&](Estimate& tensor, size_t) {
    if (tensor.values.dtype() != DType::kFloat64) return;
    const Rounding r(profile, tensor.dtype);
    const auto squares = [&](const Vec& y, const Vec&) { return add_square(r.tiny * r.tiny, r.unit * r.unit, y); };
    widen(tensor, kernels::combine(tensor.values, tensor.values, squares), 0);
  });
}

void widen_to_largest_flip(Estimate& expected, std::span<const Node* const> nodes) {
  const auto quantizes = [](const Node* node) {
    return node->op_type.contains("Quantize") || node->op_type.starts_with("QLinear");
  };
  if (!expected.variance.is_array() || std::ranges::none_of(with_inner_nodes(nodes), quantizes)) return;
  const double weight = is_float(expected.dtype) ? ops::RoundingMode::kAmplitude / kScoreOfFlip : 1;
  const double least = statistics_of(expected.variance).max * weight * weight;
  expected.variance =
      kernels::combine(expected.variance, expected.variance, [&](const Vec& v, const Vec&) { return max(v, least); });
}

std::vector<Estimate> with_sampled_bars(const Profile& profile, const Compute& compute) {
  std::vector<Estimate> results = compute({});
  // Real rounding shows what noise cannot: errors that repeat in every step, and so add up.
  bool is_alike = cover(results, compute({Mode::kImitate, &profile}), 1);
  for (uint64_t seed = 0; seed < kFirstNoisyRuns; ++seed) is_alike &= cover_noise(results, profile, compute, seed);
  if (!is_alike) ops::near_tie();
  for (Estimate& result : results) widen_by_last_rounding(result, profile);

  struct Later {
    std::vector<Estimate> results;
    uint64_t runs = kFirstNoisyRuns;
  };
  const auto later = std::make_shared<Later>(results);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].variance.is_array() || !is_float(results[i].dtype)) continue;
    results[i].second_look = [later, compute, &profile, i, first = results[i].variance](int64_t index) {
      while (later->runs < kAllNoisyRuns) {
        try {
          cover_noise(later->results, profile, compute, later->runs++);
        } catch (const Error&) {
          continue;  // Noise that leads nowhere is no sample.
        }
      }
      return number_at(later->results[i].variance, index) - number_at(first, index);
    };
  }
  return results;
}

}  // namespace assay::interp
