#include "assay/diff/tensor_index.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/error.h"
#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"
#include "assay/kernels/whole.h"
#include "assay/numerics/comparison.h"
#include "assay/ops/shapes.h"

namespace assay::diff {
namespace {

using kernels::Vec;

constexpr int64_t kMostAxesPermuted = 5;

// Quantised values may differ by a step at this share of the places, from near ties.
constexpr double kMostFlips = 0.002;
constexpr double kLeastStep = 0x1p-17;  // relative to a value of 16 bits

double size_of(const Tensor& tensor) {
  return is_numeric(tensor.dtype())
             ? kernels::mean_of(tensor, [](const Vec& x) { return select(is_finite(x), abs(x), 0); })
             : 0;
}

// Both are in float64, and are held to the narrower of their models' types.
bool are_same(const Estimate& a, const Estimate& b, const MatchTolerance& tolerance) {
  if (a.dims() != b.dims()) return false;
  if (tolerance.is_dequantized && is_float(b.dtype)) {
    const auto differs = [](const Vec& x, const Vec& y) { return less(abs(x) * kLeastStep, abs(x - y)); };
    return kernels::mean_of(kernels::combine(a.values, b.values, differs)) <= kMostFlips;
  }
  if (is_float(a.dtype) && is_float(b.dtype)) {
    return numerics::is_close(b.values, a.values,
                              Rounding(Profile(), bits_of(a.dtype) < bits_of(b.dtype) ? a.dtype : b.dtype),
                              tolerance.units);
  }
  if (!is_integer(a.dtype) || !is_integer(b.dtype) || (a.dtype == b.dtype && bits_of(a.dtype) > 8))
    return a.values == b.values;
  const Tensor gaps = kernels::combine(
      a.values, b.values, [](const Vec& x, const Vec& y) { return select(less(abs(x - y), 1.5), abs(x - y), 1e30); });
  return kernels::mean_of(gaps) <= (bits_of(a.dtype) <= 8 ? kMostFlips : 0);
}

}  // namespace

TensorIndex::TensorIndex(const Model& model, const TensorMap& feeds) {
  const std::unordered_set<const Node*> fixed = static_nodes(*model.graph);
  const std::unordered_set<const Value*> outputs(std::from_range, model.graph->outputs);
  for (const Value* input : model.graph->required_inputs()) add(*input, Estimate(feeds.at(input->name)));
  try {
    interp::run_reference(model, feeds, {}, [&](const Value& value, const Estimate& result) {
      if (!fixed.contains(value.producer()) || outputs.contains(&value)) add(value, result);
    });
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
  }
}

void TensorIndex::add(const Value& value, const Estimate& estimate) {
  // The other model's tensors are kept too.
  require_memory_for(2 * (bytes_ += estimate.values.bytes().size()));
  entries_[&value] = {estimate, size_of(estimate.values)};
  by_count_[estimate.values.size()].push_back(&value);
}

Tensor TensorIndex::tensor(const Value& value) const {
  const auto found = entries_.find(&value);
  return found != entries_.end() ? found->second.estimate.values : Tensor();
}

std::optional<Match> TensorIndex::find(const Estimate& wanted, const MatchTolerance& tolerance,
                                       const std::function<bool(const Value&)>& admits) const {
  const auto alike = by_count_.find(wanted.values.size());
  if (alike == by_count_.end()) return std::nullopt;
  const double size = size_of(wanted.values);
  std::optional<Match> permuted;
  for (const Value* value : alike->second | std::views::reverse) {
    const auto& [other, other_size] = entries_.at(value);
    if (std::abs(size - other_size) > 0.02 * size || !admits(*value)) continue;
    if (are_same(wanted, other, tolerance)) return Match{value, other.values};
    if (permuted || !is_float(other.dtype) || other.values.rank() < 3 || other.values.rank() > kMostAxesPermuted ||
        std::abs(size - other_size) > 1e-5 * size || !std::ranges::is_permutation(wanted.dims(), other.dims())) {
      continue;
    }
    for (Dims order = ops::indices_below(other.values.rank());
         !permuted && std::ranges::next_permutation(order).found;) {
      if (!std::ranges::equal(order, wanted.dims(), {}, [&](int64_t axis) { return other.dims()[axis]; })) continue;
      // Moving an axis of size 1 is a reshape, whose result may go on to broadcast in another way.
      const Estimate moved = other.transposed(order);
      if (moved.values.bytes().view() != other.values.bytes().view() && are_same(wanted, moved, tolerance))
        permuted = Match{value, moved.values, true};
    }
  }
  return permuted;
}

double cosine_similarity(const Tensor& a, const Tensor& b) {
  if (a.dims() != b.dims() || !is_numeric(a.dtype()) || !is_numeric(b.dtype())) return -1;
  const double product = kernels::mean_of(kernels::combine(a, b, std::multiplies{}),
                                          [](const Vec& x) { return select(is_finite(x), x, 0); });
  const double cosine = product / kernels::root_mean_square(a) / kernels::root_mean_square(b);
  return std::isfinite(cosine) ? cosine : 0;
}

}  // namespace assay::diff
