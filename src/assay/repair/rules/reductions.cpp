#include <algorithm>
#include <cmath>

#include "assay/ops/shapes.h"
#include "assay/repair/rule.h"

// Reductions in terms of the plainest ones.
namespace assay::repair {
namespace {

// Counted from the front. None if the node reduces nothing.
Dims reduced_axes(const Draft& d) {
  const int64_t rank = d.rank(d.input());
  Dims axes = d.node.op_type.starts_with("Global") ? Dims() : d.integers("axes", 1);
  if (axes.empty() && !d.flag("noop_with_empty_axes")) axes = ops::indices_below(rank);
  if (d.node.op_type.starts_with("Global")) std::erase_if(axes, [](int64_t axis) { return axis < 2; });
  for (int64_t& axis : axes) axis = ops::axis_in(axis, rank);
  return axes;
}

// A row that is all -inf, or holds +inf, is not shifted, since inf - inf is NaN.
Value* log_sum_exp(Draft& d, Value* x, const Dims& axes) {
  Value* top = d.reduce("ReduceMax", x, axes, true);
  Value* shift = d("Where", {d("Less", {d("Abs", {top}), d.number(x, INFINITY)}), top, d.number(x, 0)});
  return d("Add", {d("Log", {d.reduce("ReduceSum", d("Exp", {d("Sub", {x, shift})}), axes, true)}), shift});
}

bool reduce_by_sum(Draft& d) {
  const Dims axes = reduced_axes(d);
  const std::string& op = d.node.op_type;
  const DType own = d.dtype(d.input());
  if (!is_float(own) && op != "ReduceL1" && op != "ReduceSumSquare") return false;
  Value* x = is_float(own) && bits_of(own) < 32 ? d.cast(d.input(), DType::kFloat32) : d.input();
  const auto sum = [&](Value* terms) { return d.reduce("ReduceSum", terms, axes, true); };
  Value* y = nullptr;
  if (op == "ReduceL1") y = sum(d("Abs", {x}));
  if (op == "ReduceSumSquare") y = sum(d("Mul", {x, x}));
  if (op == "ReduceL2") y = d("Sqrt", {sum(d("Mul", {x, x}))});
  if (op == "ReduceLogSum") y = d("Log", {sum(x)});
  if (op == "ReduceLogSumExp") y = log_sum_exp(d, x, axes);
  if (op == "GlobalMaxPool") y = d.reduce("ReduceMax", x, axes, true);
  if (op == "GlobalAveragePool") y = d.reduce("ReduceMean", x, axes, true);
  if (op == "GlobalLpPool") {
    const auto p = static_cast<double>(d.node.integer_or("p", 2));
    y = d("Pow", {sum(d("Pow", {d("Abs", {x}), d.number(x, p)})), d.number(x, 1 / p)});
  }
  if (op == "ReduceMean") {
    Value* count = d.scalar(1);
    for (const int64_t axis : axes) count = d("Mul", {count, d.size(x, axis)});
    y = d("Div", {sum(x), d.cast(count, d.dtype(x))});
  }
  return d.give(d.cast(d.flag("keepdims", true) ? y : d.squeeze(y, axes), own));
}

// For an engine that adds int64 in float64. Sums of up to 2³¹ pieces of 22 bits are exact there.
bool sum_in_pieces(Draft& d) {
  if (d.dtype(d.input()) != DType::kInt64) return false;
  const Dims axes = reduced_axes(d);
  const auto sum = [&](Value* terms) { return d.reduce("ReduceSum", terms, axes, d.flag("keepdims", true)); };
  Value* base = d.scalar(int64_t{1} << 22);
  Value* upper = d("Div", {d.input(), base});
  Value* top = d("Div", {upper, base});
  Value* middle = sum(d("Sub", {upper, d("Mul", {top, base})}));
  Value* low = sum(d("Sub", {d.input(), d("Mul", {upper, base})}));
  return d.give(d("Add", {d("Mul", {d("Add", {d("Mul", {sum(top), base}), middle}), base}), low}));
}

bool extreme_by_position(Draft& d) {
  const Dims axes = reduced_axes(d);
  Value* x = d.input();
  for (const int64_t axis : axes) {
    if (d.patch.shape(x).value_or(Shape()).at(axis) == 0) return false;
    Value* place = d(d.node.is("ReduceMax") ? "ArgMax" : "ArgMin", {x}, {with("axis", axis)});
    x = d("GatherElements", {x, place}, {with("axis", axis)});
  }
  return d.give(d.flag("keepdims", true) ? x : d.squeeze(x, axes));
}

// The first or the last place that holds the extreme. Places are counted in float32, which is exact up to 2²⁴.
Value* place_of_extreme(Draft& d, int64_t axis, bool is_largest, bool takes_last) {
  Value* x = d.input();
  if (const Dim size = d.patch.shape(x).value_or(Shape()).at(axis); size.is_number() && size.value() > 1 << 24)
    unsupported("its axis is too long");
  Value* is_extreme = d("Equal", {x, d.reduce(is_largest ? "ReduceMax" : "ReduceMin", x, {axis}, true)});
  Value* places = d.cast(d.along(d.positions(d.size(x, axis)), axis, d.rank(x)), DType::kFloat32);
  Value* last = d.reduce("ReduceMax", places, {axis}, true);
  Value* marked = d("Where", {is_extreme, places, takes_last ? d.number(places, 0) : last});
  return d.cast(d.reduce(takes_last ? "ReduceMax" : "ReduceMin", marked, {axis}, true), DType::kInt64);
}

bool position_by_extreme(Draft& d) {
  Value* x = d.input();
  if (!d.node.is("Hardmax")) {
    Value* place = place_of_extreme(d, d.axis(0), d.node.is("ArgMax"), d.flag("select_last_index"));
    return d.give(d.flag("keepdims", true) ? place : d.squeeze(place, {d.axis(0)}));
  }
  const int64_t axis = d.axis(d.patch.opset() < 13 ? 1 : -1);
  if (d.patch.opset() < 13 && axis != d.rank(x) - 1) unsupported("it works on several axes");
  Value* places = d.along(d.positions(d.size(x, axis)), axis, d.rank(x));
  return d.give(d.cast(d("Equal", {places, place_of_extreme(d, axis, true, false)}), d.dtype(x)));
}

const Register kReductions{
    {.name = "plain-reduction",
     .text = "written around a plain sum or maximum",
     .operators = {"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "ReduceL1", "ReduceL2", "ReduceLogSum",
                   "ReduceLogSumExp", "ReduceMean", "ReduceSumSquare"},
     .write = reduce_by_sum},
    {.name = "sum-in-pieces",
     .text = "added up in three pieces of 22 bits",
     .operators = {"ReduceSum"},
     .write = sum_in_pieces,
     .rank = 4},
    {.name = "extreme-by-position",
     .text = "picked at the place that ArgMax or ArgMin gives",
     .operators = {"ReduceMax", "ReduceMin"},
     .write = extreme_by_position,
     .rank = 4},
    {.name = "position-by-extreme",
     .text = "found by comparing with the extreme value",
     .operators = {"ArgMax", "ArgMin", "Hardmax"},
     .write = position_by_extreme,
     .rank = 4},
};

}  // namespace
}  // namespace assay::repair
