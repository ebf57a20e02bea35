#include "assay/independence/rules.h"
#include "assay/ops/shapes.h"

// Operators that combine values along some axes, none of which may hold the rows.
namespace assay::independence {
namespace {

void along(Step& s, int64_t axis) {
  const int64_t first = ops::axis_in(axis, s.rank(0));
  s.follow(0, axes_except(s.rank(0), first, first + 1));
}

void reduce(Step& s, const std::vector<bool>& is_reduced) {
  const bool keeps_axes = s.c.flag("keepdims", true);
  Dims to;
  int64_t next = 0;
  for (const bool reduced : is_reduced) {
    to.push_back(reduced ? kAcross : next);
    if (!reduced || keeps_axes) ++next;
  }
  s.follow(0, to);
}

}  // namespace

void reduction(Step& s) {
  const Dims axes = s.c.moved_integers("axes", 1, s.c.node().is("ReduceSum") ? 13 : 18).value_or(Dims{});
  const bool takes_all = axes.empty() && !s.c.flag("noop_with_empty_axes");
  reduce(s, takes_all ? std::vector(s.rank(0), true) : ops::axes_in(axes, s.rank(0)));
}

void arg_extreme(Step& s) { reduce(s, ops::axes_in(Dims{s.c.integer("axis", 0)}, s.rank(0))); }
void along_last_axis(Step& s) { along(s, s.c.integer("axis", -1)); }
void cumulative(Step& s) { along(s, s.c.input_integer(1)); }

// Before opset 13, all the axes from `axis` on were taken together.
void softmax(Step& s) {
  const bool is_quantized = s.c.node().op_type == "QLinearSoftmax";
  if ((is_quantized ? s.c.integer("opset") : s.c.opset()) >= 13) return along_last_axis(s);
  const int64_t rank = s.rank(0);
  s.follow(0, axes_except(rank, ops::axis_in(s.c.integer("axis", is_quantized ? -1 : 1), rank), rank));
}

void layer_norm(Step& s) {
  const int64_t rank = s.rank(0);
  const Dims to = axes_except(rank, ops::axis_in(s.c.integer("axis", -1), rank), rank);
  s.follow(0, to, Step::Fit::kExact);
  for (const size_t i : {1, 2}) s.follow_aligned(i, to);
}

void skip_layer_norm(Step& s) {
  const Dims to = axes_except(s.rank(0), s.rank(0) - 1, s.rank(0));
  s.follow(0, to, Step::Fit::kExact);
  s.follow_aligned(1, to);
}

void triangle(Step& s) { s.follow(0, axes_except(s.rank(0), s.rank(0) - 2, s.rank(0))); }

void one_hot(Step& s) {
  Dims to = ops::indices_below(s.rank(0) + 1);
  to.erase(to.begin() + ops::axis_in(s.c.integer("axis", -1), s.rank(0) + 1));
  s.follow(0, to);
}

}  // namespace assay::independence
