#include <algorithm>
#include <cmath>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"
#include "assay/tensor/elements.h"

namespace assay::ops {
namespace {

using Integers = std::span<const int64_t>;

// A reduction whose last step is a function of a sum, which then gets a second look.
struct OfSum {
  std::function<Approx(const Approx& row)> terms = [](const Approx& row) { return row; };
  std::function<Approx(const Approx& total, const Approx& row)> finish = [](const Approx& total, const Approx&) {
    return total;
  };
};

struct Rule {
  std::function<Approx(const Approx& row)> on_floats;  // if empty, of_sum applies
  OfSum of_sum;
  std::function<int64_t(DType, Integers)> on_integers;
};

struct Axes {
  std::vector<bool> reduced;
  bool keep = true;
};

using AxesOf = std::function<Axes(ShapeContext&)>;

// The axes were an attribute until opset `since`.
AxesOf listed_axes(int64_t since) {
  return [=](ShapeContext& c) {
    const Dims axes = c.moved_integers("axes", 1, since).value_or(Dims{});
    const bool all = !c.flag("noop_with_empty_axes") && axes.empty();
    return Axes{all ? std::vector(c.rank(0), true) : axes_in(axes, c.rank(0)), c.flag("keepdims", true)};
  };
}

Axes spatial_axes(ShapeContext& c) {
  c.require_rank(0, 2);
  Axes axes{std::vector(c.rank(0), true)};
  axes.reduced[0] = axes.reduced[1] = false;
  return axes;
}

Shape reduced_shape(const Shape& input, const Axes& axes) {
  Shape shape;
  for (size_t i = 0; i < input.size(); ++i) {
    if (!axes.reduced[i] || axes.keep) shape.push_back(axes.reduced[i] ? 1 : input[i]);
  }
  return shape;
}

// The input as a matrix with a row for each result.
Estimate as_rows(const Estimate& x, const Axes& axes) {
  Dims order = indices_below(x.values.rank());
  const auto reduced = std::ranges::stable_partition(order, [&](int64_t axis) { return !axes.reduced[axis]; });
  const Estimate moved = x.transposed(order);
  const int64_t kept = reduced.begin() - order.begin();
  return moved.reshaped({count_of(moved.dims(), 0, kept), count_of(moved.dims(), kept, std::ssize(order))});
}

Tensor reduce_integers(const Estimate& rows, const std::function<int64_t(DType, Integers)>& rule) {
  const std::vector<int64_t> values = integers_of(rows.values);
  const int64_t length = rows.dims()[1];
  Tensor result = Tensor::uninitialized(DType::kInt64, {rows.dims()[0]});
  for (int64_t i = 0; i < result.size(); ++i) {
    result.mutable_data<int64_t>()[i] = rule(rows.dtype, Integers(values).subspan(i * length, length));
  }
  return result;
}

Estimate reduce_floats(const Estimate& rows, const Rule& rule, const Rounding& rounding) {
  const int64_t length = rows.dims()[1];
  const Reader reader(rows, rows.dims(), rounding);
  Estimate result = map_rows(DType::kFloat64, {rows.dims()[0]}, 1, length, [&](int64_t i) {
    const Approx row = reader.read(i * length, length);
    Approx y = rule.on_floats ? rule.on_floats(row) : rule.of_sum.finish(sum(rule.of_sum.terms(row)), row);
    if (rounding.imitated && !rule.on_floats) {
      y = rule.of_sum.finish(kernels::imitate_sum(rule.of_sum.terms(row).value.values(), *rounding.imitated), row);
    }
    // Each result carries a variance if any may, even where it comes to zero.
    if (y.variance.is_zero() && y.rounding != nullptr && (rows.variance || !rule.on_floats)) {
      y.variance = rounding.tiny * rounding.tiny;
    }
    return y;
  });
  if (rule.on_floats || !result.variance) return result;
  result.second_look = [rows, length, rounding, of_sum = rule.of_sum](int64_t i) {
    const Approx row = Reader(rows, rows.dims(), rounding).read(i * length, length);
    const Vec terms = of_sum.terms(row).value;
    const double look = second_look_at_sum(terms.values(), rounding);
    return std::isinf(look) ? look : of_sum.finish({sum_of(terms), look, &rounding}, row).variance[0];
  };
  return result;
}

void reduce(EvalContext& c, const Axes& axes, const Rule& rule) {
  const Estimate rows = as_rows(c.input(0), axes);
  if (is_float(rows.dtype) && c.node().is("ReduceMean") && rows.dims()[1] == 0 && rows.dims()[0] > 0) {
    // ONNX calls the mean of no values undefined.
    c.set_open_output(reduce_floats(rows, rule, c.rounding()), [](const Tensor&) { return std::string(); });
  } else if (is_float(rows.dtype)) {
    c.set_output(reduce_floats(rows, rule, c.rounding()));
  } else if (rule.on_integers) {
    c.set_output(reduce_integers(rows, rule.on_integers));
  } else {
    c.set_output(
        to_either_integer(reduce_floats(rows, rule, c.rounding(DType::kFloat32)), rows.dtype, c.rounding_mode()));
  }
}

Op reduction(std::string_view name, const AxesOf& axes_of, const Rule& rule) {
  return {.name = name,
          .infer = [=](ShapeContext& c) { c.set_type(c.dtype(0), reduced_shape(c.shape(0), axes_of(c))); },
          .evaluate = [=](EvalContext& c) { reduce(c, axes_of(c), rule); }};
}

void evaluate_global_norm(EvalContext& c) {
  const auto p = static_cast<double>(c.integer("p", 2));
  reduce(c, spatial_axes(c),
         {.of_sum = {.terms = [p](const Approx& row) { return pow(abs(row), p); },
                     .finish = [p](const Approx& total, const Approx&) { return pow(total, 1 / p); }}});
}

// Towards zero, as an integer Div.
int64_t mean_of_integers(DType dtype, Integers row) {
  __extension__ __int128 total = 0;
  for (const int64_t x : row) total += dtype == DType::kUint64 ? decltype(total){static_cast<uint64_t>(x)} : x;
  return row.empty() ? 0 : static_cast<int64_t>(total / std::ssize(row));
}

// The sum of a function of each integer.
auto total_of(int64_t (*term)(DType, int64_t)) {
  return [=](DType dtype, Integers row) {
    return std::ranges::fold_left(row, 0,
                                  [&](int64_t total, int64_t x) { return wrapping_add(total, term(dtype, x)); });
  };
}

// Of no values it is the type's own extreme, which wraps from these.
int64_t extreme_of(DType dtype, Integers row, bool wants_largest) {
  const auto order = [&](int64_t a, int64_t b) { return is_less(dtype, a, b); };
  if (!row.empty()) return wants_largest ? std::ranges::max(row, order) : std::ranges::min(row, order);
  const auto lowest = static_cast<int64_t>(lowest_of(dtype));
  return wants_largest ? lowest : ~lowest;
}

// Taking out the largest value keeps the exponentials in range.
double shift_of(const Approx& row) {
  const double top = max_of(row.value);
  return std::isfinite(top) ? top : 0;
}

const Rule kMean{.of_sum = {.finish = [](const Approx& total,
                                         const Approx& row) { return total / static_cast<double>(row.value.size()); }},
                 .on_integers = mean_of_integers};

const Rule kMax{.on_floats = largest, .on_integers = [](DType t, Integers row) { return extreme_of(t, row, true); }};

const Register kReduceOps{
    Kind::kCompute,
    {
        reduction("GlobalAveragePool", spatial_axes, kMean),
        reduction("GlobalMaxPool", spatial_axes, kMax),
        {.name = "GlobalLpPool",
         .since = 2,
         .infer = [](ShapeContext& c) { c.set_type(c.dtype(0), reduced_shape(c.shape(0), spatial_axes(c))); },
         .evaluate = evaluate_global_norm},
        reduction("ReduceMean", listed_axes(18), kMean),
        reduction("ReduceMax", listed_axes(18), kMax),
        reduction("ReduceMin", listed_axes(18),
                  {.on_floats = [](const Approx& row) { return -largest(-row); },
                   .on_integers = [](DType t, Integers row) { return extreme_of(t, row, false); }}),
        reduction("ReduceSum", listed_axes(13), {.on_integers = total_of([](DType, int64_t x) { return x; })}),
        reduction("ReduceSumSquare", listed_axes(18),
                  {.of_sum = {.terms = square},
                   .on_integers = total_of([](DType, int64_t x) { return wrapping_multiply(x, x); })}),
        reduction("ReduceL1", listed_axes(18),
                  {.of_sum = {.terms = abs}, .on_integers = total_of([](DType t, int64_t x) {
                                               return wrapping_multiply(x, is_less(t, x, 0) ? -1 : 1);
                                             })}),
        reduction(
            "ReduceL2", listed_axes(18),
            {.of_sum = {.terms = square, .finish = [](const Approx& total, const Approx&) { return sqrt(total); }}}),
        reduction("ReduceLogSum", listed_axes(18),
                  {.of_sum = {.finish = [](const Approx& total, const Approx&) { return log(total); }}}),
        reduction(
            "ReduceLogSumExp", listed_axes(18),
            {.of_sum = {.terms = [](const Approx& row) { return exp(row - shift_of(row)); },
                        .finish = [](const Approx& total, const Approx& row) { return log(total) + shift_of(row); }}}),
        reduction(
            "ReduceProd", listed_axes(18),
            {.on_floats = product_of,
             .on_integers = [](DType, Integers row) { return std::ranges::fold_left(row, 1, wrapping_multiply); }}),
    }};

}  // namespace
}  // namespace assay::ops
