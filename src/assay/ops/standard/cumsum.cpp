#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

Vec running_sum(const Vec& row) {
  Vec sums = Vec::uninitialized(row.size());
  double total = 0;
  std::ranges::transform(row.values(), sums.mutable_values().begin(), [&](double x) { return total += x; });
  return sums;
}

Tensor running_integers(const Tensor& rows, bool multiplies) {
  Tensor sums = convert(rows, DType::kInt64).clone();
  auto* values = sums.mutable_data<int64_t>();
  for (int64_t i = 0; i < sums.size(); ++i) {
    if (i % rows.dims().back() > 0)
      values[i] = (multiplies ? wrapping_multiply : wrapping_add)(values[i], values[i - 1]);
  }
  return sums;
}

// Each result is a sum of the terms so far, in any order: a parallel scan does not add them from left to right.
Estimate running_floats(const Estimate& rows, const Rounding& rounding) {
  const int64_t length = rows.dims().back();
  const Reader reader(rows, rows.dims(), rounding);
  std::vector<double> weights(length);
  for (int64_t i = 0; i < length; ++i) weights[i] = rounding.of_sum(i + 1);
  Estimate result = map_rows(rows.dtype, rows.dims(), length, length, [&](int64_t begin) {
    const Approx x = reader.read(begin, length);
    Approx y(running_sum(x.value), 0, x.rounding);
    if (y.rounding == nullptr) return y;
    const Vec squares = add_square(running_sum(add_square(0, 1, x.value)), 1, y.value);
    y.variance = squares * Vec::view(weights) + (x.variance.is_zero() ? 0 : running_sum(x.variance));
    return y;
  });
  if (!result.variance) return result;
  result.second_look = [values = rows.values, length, rounding](int64_t i) {
    return second_look_at_sum(Vec::read(values, i - i % length, i % length + 1).values(), rounding);
  };
  return result;
}

// Each factor adds its own error, and each multiplication a rounding.
Estimate running_products(const Estimate& rows, const Rounding& r) {
  const int64_t length = rows.dims().back();
  const Reader reader(rows, rows.dims(), r);
  return map_rows(rows.dtype, rows.dims(), length, length, [&](int64_t begin) {
    const Approx x = reader.read(begin, length);
    Approx y(Vec::uninitialized(length), Vec::uninitialized(length), x.rounding);
    double product = 1;
    double variance = 0;
    for (int64_t i = 0; i < length; ++i) {
      variance = variance * x.value[i] * x.value[i] + x.variance[i] * product * product;
      product *= x.value[i];
      variance += r.unit * r.unit * product * product + r.tiny * r.tiny;
      y.value.mutable_values()[i] = product;
      y.variance.mutable_values()[i] = std::isfinite(variance) ? variance : 0;
    }
    if (r.is_exact()) y.variance = 0;
    return y;
  });
}

void evaluate_cumsum(EvalContext& c, bool multiplies) {
  const Dims swap = swap_with_last(axis_in(c.input_integer(1), c.rank(0)), c.rank(0));
  const bool is_reversed = c.flag("reverse");
  const bool is_exclusive = c.flag("exclusive");
  const auto reorder = [](const Estimate& x, const Dims& picks) {
    return x.moved([&](const Tensor& t) { return take_along(t, t.rank() - 1, picks); });
  };

  // The terms are put in the order in which they are added, after a neutral one if the sum is exclusive.
  Estimate rows = c.input(0).transposed(swap);
  const int64_t length = rows.dims().back();
  Dims order = indices_below(length);
  if (is_reversed) std::ranges::reverse(order);
  Dims terms = order;
  if (is_exclusive) {
    Dims column = rows.dims();
    column.at(column.size() - 1) = 1;
    const std::array parts{rows, Estimate(broadcast_to(scalar_of(unpacked(rows.dtype), multiplies ? 1 : 0), column))};
    rows = move_together(parts, [](std::span<const Tensor> t) { return concatenate(t, t[0].rank() - 1); });
    terms.insert(terms.begin(), length);
  }
  terms.resize(length);
  if (is_reversed || is_exclusive) rows = reorder(rows, terms);

  Estimate sums = is_float(rows.dtype) ? (multiplies ? running_products : running_floats)(rows, c.rounding())
                                       : Estimate(running_integers(rows.values, multiplies));
  if (is_reversed) {
    const auto look = sums.second_look;
    sums = reorder(sums, order);
    if (look) sums.second_look = [look, length](int64_t i) { return look(i + length - 1 - 2 * (i % length)); };
  }
  c.set_output(sums.transposed(swap));
}

// log(exp(a) + exp(b))
double add_logarithms(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const double top = std::max(a, b);
  return std::isinf(top) ? top : top + std::log1p(std::exp(std::min(a, b) - top));
}

// Each step keeps a share of the error so far, and adds its term's and a rounding. A step that is smaller than that
// rounding may be lost, and such losses add up, not in squares.
Approx running_log_sum(const Approx& x, const Rounding& r) {
  Approx y(Vec::uninitialized(x.value.size()), Vec::uninitialized(x.value.size()), x.rounding);
  double total = -std::numeric_limits<double>::infinity();
  double variance = 0;
  double lost = 0;
  for (int64_t i = 0; i < x.value.size(); ++i) {
    const double before = std::exchange(total, add_logarithms(total, x.value[i]));
    y.value.mutable_values()[i] = total;
    y.variance.mutable_values()[i] = 0;
    if (!std::isfinite(total)) continue;
    const double kept = std::exp(before - total);
    const double rounding = r.accumulator * (std::abs(total) + 2);
    variance = kept * kept * variance + (1 - kept) * (1 - kept) * x.variance[i] + rounding * rounding;
    lost = kept * lost + (total - before < rounding ? total - before : 0);
    y.variance.mutable_values()[i] =
        variance + std::pow(2 * lost / kBar, 2) + std::pow(r.unit * total, 2) + r.tiny * r.tiny;
  }
  if (r.is_exact()) y.variance = 0;
  return y;
}

void infer_log_sum(ShapeContext& c) {
  c.require_float(0);
  axis_in(c.integer("axis", 0), c.rank(0));
  like_first_input(c);
}

void evaluate_log_sum(EvalContext& c) {
  const Dims swap = swap_with_last(axis_in(c.integer("axis", 0), c.rank(0)), c.rank(0));
  const Estimate rows = c.input(0).transposed(swap);
  const int64_t length = rows.dims().back();
  const Rounding rounding = c.rounding();
  const Reader reader(rows, rows.dims(), rounding);
  const auto compute = [&](int64_t begin) { return running_log_sum(reader.read(begin, length), rounding); };
  c.set_output(map_rows(rows.dtype, rows.dims(), length, 16 * length, compute).transposed(swap));
}

const Register kCumsumOps{
    Kind::kCompute,
    {
        {.name = "CumSum",
         .since = 11,
         .infer = like_first_input,
         .evaluate = [](EvalContext& c) { evaluate_cumsum(c, false); }},
        {.name = "CumProd",
         .since = 26,
         .infer = like_first_input,
         .evaluate = [](EvalContext& c) { evaluate_cumsum(c, true); }},
        {.name = "LogCumSumExp", .since = 29, .infer = infer_log_sum, .evaluate = evaluate_log_sum},
    }};

}  // namespace
}  // namespace assay::ops
