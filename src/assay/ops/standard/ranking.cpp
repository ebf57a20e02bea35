#include <algorithm>
#include <cmath>
#include <utility>

#include "assay/base/parallel.h"
#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

// Operators that find the largest or smallest values along an axis.
namespace assay::ops {
namespace {

struct Ranking {
  int64_t count = 1;
  bool largest = true;
  bool prefers_last = false;  // among equal values
};

template <class Key, class Less>
Dims rank_row(const std::vector<Key>& keys, const Ranking& ranking, const Less& less) {
  Dims order = indices_below(std::ssize(keys));
  // One more than is asked for, to see how close it comes.
  const auto ranked = std::min(ranking.count + 1, std::ssize(order));
  std::ranges::partial_sort(order, order.begin() + ranked, [&](int64_t a, int64_t b) {
    if (keys[a] == keys[b]) return ranking.prefers_last ? a > b : a < b;
    return less(keys[a], keys[b]) != ranking.largest;
  });
  order.resize(ranked);
  return order;
}

Dims rank_floats(const Estimate& rows, int64_t begin, int64_t length, const Ranking& ranking) {
  std::vector<double> keys(length);
  read(rows.values, begin, keys);
  if (std::ranges::any_of(keys, [](double key) { return std::isnan(key); })) {
    unsupported("it ranks a NaN, for which ONNX gives no result");
  }
  Dims order = rank_row(keys, ranking, std::less{});
  if (!rows.variance) return order;
  const double reach = 2 * kBar * std::sqrt(max_of(Vec::read(rows.variance, begin, length)));
  for (size_t i = 1; i < order.size(); ++i) {
    if (std::abs(keys[order[i]] - keys[order[i - 1]]) < reach) near_tie();
  }
  return order;
}

// The positions of the best in each row, best first, where the rows run along the last axis.
Tensor rank_rows(const Estimate& rows, const Ranking& ranking) {
  Dims dims = rows.dims();
  const int64_t length = std::exchange(dims.at(dims.size() - 1), ranking.count);
  Tensor positions = Tensor::uninitialized(DType::kInt64, dims);
  if (positions.size() == 0) return positions;
  parallel_for(positions.size() / ranking.count, 4 * kernels::kPiece / length, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      Dims order;
      if (is_float(rows.dtype)) {
        order = rank_floats(rows, row * length, length, ranking);
      } else {
        Dims keys(length);
        read(rows.values, row * length, keys);
        order = rank_row(keys, ranking, [&](int64_t a, int64_t b) { return is_less(rows.dtype, a, b); });
      }
      std::copy_n(order.begin(), ranking.count, positions.mutable_data<int64_t>() + row * ranking.count);
    }
  });
  return positions;
}

void require_enough(const Dim& size, const Dim& count) {
  if (size.is_number() && count.is_number() && (count.value() < 0 || count.value() > size.value())) {
    invalid_model("it cannot take {} values from an axis of size {}", count.value(), size.value());
  }
}

Op arg_extreme(std::string_view name, bool largest) {
  const auto axis_of = [](ShapeContext& c) { return axis_in(c.integer("axis", 0), c.rank(0)); };
  const auto infer = [=](ShapeContext& c) {
    Shape shape = c.shape(0);
    require_enough(std::exchange(shape[axis_of(c)], 1), 1);
    if (!c.flag("keepdims", true)) shape.erase(shape.begin() + axis_of(c));
    c.set_type(DType::kInt64, shape);
  };
  return {.name = name, .infer = infer, .evaluate = [=](EvalContext& c) {
            const Dims swap = swap_with_last(axis_of(c), c.rank(0));
            const Ranking ranking{.largest = largest, .prefers_last = c.flag("select_last_index")};
            c.set_output(transpose(rank_rows(c.input(0).transposed(swap), ranking), swap));
          }};
}

void infer_top(ShapeContext& c) {
  const Dim count = c.opset() < 10 ? Dim(c.integer("k")) : product(c.input_sizes(1));
  Shape shape = c.shape(0);
  require_enough(std::exchange(shape[axis_in(c.integer("axis", -1), c.rank(0))], count), count);
  c.set_type(c.dtype(0), shape, 0);
  c.set_type(DType::kInt64, shape, 1);
}

void evaluate_top(EvalContext& c) {
  const int64_t axis = axis_in(c.integer("axis", -1), c.rank(0));
  const Ranking ranking{.count = c.output_dims()[axis], .largest = c.flag("largest", true)};
  if (!c.flag("sorted", true) && ranking.count > 1) unsupported("with sorted = 0, ONNX leaves the order open");
  const Dims swap = swap_with_last(axis, c.rank(0));
  const Estimate rows = c.input(0).transposed(swap);
  const Tensor positions = rank_rows(rows, ranking);

  std::vector<int64_t> picks = integers_of(positions);
  for (int64_t i = 0; i < std::ssize(picks); ++i) picks[i] += i / ranking.count * rows.dims().back();
  c.set_output(
      rows.moved([&](const Tensor& x) { return take_blocks(x, picks, 1, positions.dims()); }).transposed(swap));
  c.set_output(transpose(positions, swap), 1);
}

const Register kOps{
    arg_extreme("ArgMax", true),
    arg_extreme("ArgMin", false),
    {.name = "TopK", .infer = infer_top, .evaluate = evaluate_top},
};

}  // namespace
}  // namespace assay::ops
