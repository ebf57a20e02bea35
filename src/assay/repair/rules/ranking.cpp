#include "assay/ops/shapes.h"
#include "assay/repair/rule.h"

// TopK with no sort. Each value's rank is the number of those that come before it, so ties go by position.
namespace assay::repair {
namespace {

// The work grows with the square of the axis.
constexpr int64_t kLongestRanked = 2048;

bool rank_by_counting(Draft& d) {
  const int64_t rank = d.rank(d.input());
  const int64_t axis = d.axis(-1);
  const int64_t size = d.fixed_size(d.input(), axis);
  if (size > kLongestRanked) unsupported("its axis is too long");
  const Dims order = ops::swap_with_last(axis, rank);
  Value* x = d.transpose(d.input(), order);
  Value* own = d.unsqueeze(x, {rank});
  Value* other = d.unsqueeze(x, {rank - 1});
  Value* places = d.cast(d.positions(d.scalar(size)), DType::kFloat32);
  Value* is_tied_before = d("And", {d("Equal", {other, own}), d("Less", {places, d.unsqueeze(places, {1})})});
  Value* is_before = d("Or", {d(d.flag("largest", true) ? "Greater" : "Less", {other, own}), is_tied_before});
  Value* ranks = d.reduce("ReduceSum", d.cast(is_before, DType::kFloat32), {rank}, false);

  Value* count = d.input(1) != nullptr ? d.squeeze(d.input(1), {0}) : d.scalar(d.node.integer_or("k", 0));
  Value* wanted = d.unsqueeze(d.cast(d.positions(count), DType::kFloat32), {1});
  Value* has_rank = d.cast(d("Equal", {d.unsqueeze(ranks, {rank - 1}), wanted}), DType::kFloat32);
  // NaNs share a rank, so the largest of their places is taken, and not their sum.
  Value* picks = d.cast(d.reduce("ReduceMax", d("Mul", {has_rank, places}), {rank}, false), DType::kInt64);
  Value* values = d("GatherElements", {x, picks}, {with("axis", rank - 1)});
  return d.give({d.transpose(values, order), d.transpose(picks, order)});
}

const Register kRanking{{.name = "rank-by-counting",
                         .text = "computed by comparing each value with each other",
                         .operators = {"TopK"},
                         .write = rank_by_counting,
                         .rank = 5}};

}  // namespace
}  // namespace assay::repair
