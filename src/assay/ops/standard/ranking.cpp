#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <utility>

#include "assay/base/parallel.h"
#include "assay/ops/mapping.h"
#include "assay/ops/outcomes.h"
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
  bool is_sorted = true;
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

// How far any value of a row may be off.
double reach_in(const Estimate& rows, int64_t row) {
  const int64_t length = rows.dims().back();
  return rows.variance ? kBar * std::sqrt(max_of(Vec::read(rows.variance, row * length, length))) : 0;
}

Dims rank_floats(const Estimate& rows, int64_t begin, int64_t length, const Ranking& ranking) {
  std::vector<double> keys(length);
  read(rows.values, begin, keys);
  if (std::ranges::any_of(keys, [](double key) { return std::isnan(key); })) {
    unsupported("it ranks a NaN, for which ONNX gives no result");
  }
  return rank_row(keys, ranking, std::less{});
}

// The positions of the best in each row, best first, where the rows run along the last axis.
Tensor rank_rows(const Estimate& rows, const Ranking& ranking, std::atomic<bool>& has_near_tie) {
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
      const double reach = reach_in(rows, row);
      const auto key = [&](size_t i) { return number_at(rows.values, row * length + order[i]); };
      for (size_t i = 1; i < order.size() && reach > 0; ++i) {
        if (std::abs(key(i) - key(i - 1)) < 2 * reach) has_near_tie = true;
      }
      std::copy_n(order.begin(), ranking.count, positions.mutable_data<int64_t>() + row * ranking.count);
    }
  });
  return positions;
}

// Whether an engine may pick these positions in one row, where the reference has `best`.
bool may_pick(const Estimate& rows, int64_t row, const Ranking& ranking, Dims picked, Dims best) {
  const int64_t length = rows.dims().back();
  const double reach = reach_in(rows, row);
  if (reach == 0)
    return ranking.is_sorted ? picked == best : (std::ranges::sort(picked), std::ranges::sort(best), picked == best);
  const auto key = [&](int64_t at) { return number_at(rows.values, row * length + at) * (ranking.largest ? 1 : -1); };
  std::vector<bool> is_taken(length);
  double worst = std::numeric_limits<double>::infinity();
  for (const int64_t at : picked) {
    if (at < 0 || at >= length || is_taken[at] || (ranking.is_sorted && key(at) > worst + 2 * reach)) return false;
    is_taken[at] = true;
    worst = std::min(worst, key(at));
  }
  return std::ranges::all_of(indices_below(length),
                             [&](int64_t at) { return is_taken[at] || key(at) <= worst + 2 * reach; });
}

// Sets an output to the best positions along `axis`, and returns them with that axis last.
Tensor set_positions(EvalContext& c, int64_t axis, const Ranking& ranking, size_t output) {
  const Dims swap = swap_with_last(axis, c.rank(0));
  const Estimate rows = c.input(0).transposed(swap);
  std::atomic<bool> has_near_tie = false;
  Tensor best = rank_rows(rows, ranking, has_near_tie);
  const Estimate result(transpose(best, swap));
  if (!has_near_tie && ranking.is_sorted) {
    c.set_output(result, output);
    return best;
  }
  const auto objection = [=](const Tensor& got) {
    const Dims picked = integers_of(transpose(got.reshaped(result.dims()), swap));
    const Dims right = integers_of(best);
    for (int64_t at = 0; at < best.size(); at += ranking.count) {
      const Dims own(std::from_range, std::span(picked).subspan(at, ranking.count));
      const Dims ours(std::from_range, std::span(right).subspan(at, ranking.count));
      if (may_pick(rows, at / ranking.count, ranking, own, ours)) continue;
      const size_t shown = std::min<size_t>(own.size(), 12);
      return text("in row {} the engine picks {}, the reference {}, and no tie explains it", at / ranking.count,
                  to_text(std::span(own).first(shown)), to_text(std::span(ours).first(shown)));
    }
    return std::string();
  };
  c.set_open_output(result, objection, output);
  return best;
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
            set_positions(c, axis_of(c), {.largest = largest, .prefers_last = c.flag("select_last_index")}, 0);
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
  const int64_t count = c.output_dims()[axis];
  const Ranking ranking{
      .count = count, .largest = c.flag("largest", true), .is_sorted = c.flag("sorted", true) || count < 2};
  const Dims swap = swap_with_last(axis, c.rank(0));
  const Estimate rows = c.input(0).transposed(swap);
  const Tensor positions = set_positions(c, axis, ranking, 1);

  std::vector<int64_t> picks = integers_of(positions);
  for (int64_t i = 0; i < std::ssize(picks); ++i) picks[i] += i / count * rows.dims().back();
  Estimate best = rows.moved([&](const Tensor& x) { return take_blocks(x, picks, 1, positions.dims()); });
  // Whichever value takes a place in the order, that place moves by no more than the values do.
  for (int64_t at = 0; best.variance && at < positions.size(); at += count) {
    std::fill_n(best.variance.mutable_data<double>() + at, count, std::pow(reach_in(rows, at / count) / kBar, 2));
  }
  if (ranking.is_sorted) {
    c.set_output(best.transposed(swap));
    return;
  }
  c.set_open_output(best.transposed(swap), [=](const Tensor& got) {
    const Estimate given(transpose(got, swap));
    std::atomic<bool> ignored = false;
    const Dims order = integers_of(rank_rows(given, ranking, ignored));
    for (int64_t i = 0; i < std::ssize(order); ++i) {
      if (may_be_element(given.values, i / count * count + order[i], best, i)) continue;
      return text("in row {} the engine lacks {}", i / count, element_text(best.values, i, 9));
    }
    return std::string();
  });
}

const Register kRankingOps{Kind::kCompute,
                           {
                               arg_extreme("ArgMax", true),
                               arg_extreme("ArgMin", false),
                               {.name = "TopK", .infer = infer_top, .evaluate = evaluate_top},
                           }};

}  // namespace
}  // namespace assay::ops
