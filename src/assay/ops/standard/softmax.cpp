#include <cmath>

#include "assay/ops/compose.h"
#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"
#include "assay/tensor/elements.h"

namespace assay::ops {
namespace {

// In the stable form: d = x − max(x), e = exp(d), and y = e / Σe or d − log(Σe).
Approx softmax_row(const Approx& x, bool logarithm) {
  const Vec d = x.value - max_of(x.value);
  const Vec e = exp(d);
  const double total = sum_of(e);
  const Vec share = e * (1 / total);
  const Vec y = logarithm ? d - std::log(total) : share;
  if (x.rounding == nullptr) return {y, 0, nullptr};

  // Relative variances. d is rounded once by the subtraction and once as an argument, and exp is good to two units.
  const Rounding& r = *x.rounding;
  const double u2 = r.unit * r.unit;
  const Vec of_term = add_square(x.variance + 4 * u2, 2 * u2, d);
  const double of_total = sum_of(add_square(0, of_term, share)) + r.of_sum(e.size()) * (1 + sum_of_squares(share));
  // A term's error is in the total too, where part of it cancels.
  const Vec relative = max(of_term * (1 - share * 2) + of_total, 0) + 2 * u2;
  return {y, logarithm ? add_square(relative, 5 * u2, y) : add_square(r.tiny * r.tiny, relative, y), &r};
}

// Over the last `length` elements.
Estimate softmax(const Estimate& x, int64_t length, bool logarithm, const Rounding& rounding) {
  const Reader reader(x, x.dims(), rounding);
  Estimate result = map_rows(x.dtype, x.dims(), length, length,
                             [&](int64_t begin) { return softmax_row(reader.read(begin, length), logarithm); });
  if (!result.variance) return result;
  const auto of_total = once_per_row(length, [values = x.values, length, rounding](int64_t begin) {
    const Approx row(Vec::read(values, begin, length), 0, nullptr);
    return second_look_at_sum(softmax_row(row, false).value.values(), rounding);
  });
  result.second_look = [of_total, y = result.values, logarithm](int64_t i) {
    return of_total(i) * (logarithm ? 1 : std::pow(number_at(y, i), 2));
  };
  return result;
}

// Before opset 13, all the axes from `axis` on made up one row.
int64_t softmax_axis(ShapeContext& c) { return axis_in(c.integer("axis", c.opset() < 13 ? 1 : -1), c.rank(0)); }

void infer_softmax(ShapeContext& c) {
  c.require_float(0);
  softmax_axis(c);
  like_first_input(c);
  c.set_cost(5 * product(c.shape(0)));
}

void compose_hardmax(Composer& k) {
  const Item x = k.input(0);
  const int64_t axis = softmax_axis(k.c);
  const int64_t end = k.c.opset() < 13 ? x.rank() : axis + 1;
  const Dim length = product(part_of(x.shape(), axis, end));
  if (!length.is_number() || length == 0) {
    k.set_output(x);
    return;
  }
  const Shape rows{product(part_of(x.shape(), 0, axis)), length, product(part_of(x.shape(), end, x.rank()))};
  const Item best = k("ArgMax", {Composer::reshape(x, rows)}, {with("axis", 1), with("keepdims", 0)});
  const Item values(tensor_of(x.dtype(), {2}, Dims{0, 1}));
  k.set_output(Composer::reshape(k("OneHot", {best, list({length.value()}), values}, {with("axis", 1)}), x.shape()));
}

void evaluate_softmax(EvalContext& c, bool logarithm) {
  const int64_t axis = softmax_axis(c);
  const int64_t rank = c.rank(0);
  if (c.opset() < 13 || axis == rank - 1) {
    c.set_output(softmax(c.input(0), count_of(c.dims(0), axis, rank), logarithm, c.rounding()));
    return;
  }
  const Dims swap = swap_with_last(axis, rank);
  c.set_output(softmax(c.input(0).transposed(swap), c.dims(0)[axis], logarithm, c.rounding()).transposed(swap));
}

const Register kSoftmaxOps{
    Kind::kCompute,
    {
        {.name = "Softmax", .infer = infer_softmax, .evaluate = [](EvalContext& c) { evaluate_softmax(c, false); }},
        composite("Hardmax", 1, compose_hardmax),
        {.name = "LogSoftmax", .infer = infer_softmax, .evaluate = [](EvalContext& c) { evaluate_softmax(c, true); }},
    }};

}  // namespace
}  // namespace assay::ops
