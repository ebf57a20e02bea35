#include <algorithm>
#include <ranges>

#include "assay/ops/shapes.h"
#include "assay/repair/rule.h"
#include "assay/tensor/elements.h"

// Operators that move values, as Gather, Slice, Concat, Reshape and Transpose.
namespace assay::repair {
namespace {

// Engines take the largest integers for "to the end", in whichever direction. No axis is as long as these.
bool bound_slice(Draft& d) {
  constexpr int64_t kFarEnd = INT32_MAX - 1;
  Values inputs = d.node.inputs();
  for (Value*& input : inputs | std::views::drop(1) | std::views::take(2)) {
    const Tensor ends = d.elements(input);
    if (!ends) continue;
    Dims near = integers_of(ends);
    for (int64_t& end : near) end = std::clamp(end, -kFarEnd, kFarEnd);
    if (near != integers_of(ends)) input = d.patch.weight(tensor_of(ends.dtype(), ends.dims(), near));
  }
  return inputs != d.node.inputs() && d.give(d.again(inputs));
}

// The positions along each axis are sliced, which are few, and the data is gathered at those.
bool slice_by_gathers(Draft& d) {
  if (d.input(1) == nullptr || d.dtype(d.input()) == DType::kInt64) return false;
  const int64_t count = d.fixed_size(d.input(1), 0);
  const Dims axes = d.input(3) != nullptr ? integers_of(d.require_elements(d.input(3))) : ops::indices_below(count);
  Value* x = d.input();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t axis = ops::axis_in(axes.at(i), d.rank(x));
    const auto own = [&](size_t input) { return d.cast(d.slice(d.input(input), 0, i, i + 1), DType::kInt64); };
    Value* step = d.input(4) != nullptr ? own(4) : d.list({1});
    x = d.gather(x, d("Slice", {d.positions(d.size(d.input(), axis)), own(1), own(2), d.list({0}), step}), axis);
  }
  return count > 0 && d.give(x);
}

// For each place of a padded axis, the place that it is copied from.
Value* padding_sources(Draft& d, Value* size, int64_t before, int64_t after) {
  Value* places = d("Range", {d.scalar(-before), d("Add", {size, d.scalar(after)}), d.scalar(1)});
  Value* last = d("Sub", {size, d.scalar(1)});
  const auto at_most = [&](Value* a, Value* b) { return d("Where", {d("Less", {a, b}), a, b}); };
  const auto at_least = [&](Value* a, Value* b) { return d("Where", {d("Less", {a, b}), b, a}); };
  if (d.word("mode") == "edge") return at_most(at_least(places, d.scalar(0)), last);
  if (d.word("mode") == "wrap") return d("Mod", {places, size});
  Value* period = at_least(d("Add", {last, last}), d.scalar(1));
  Value* phase = d("Mod", {places, period});
  return at_most(phase, d("Sub", {period, phase}));
}

Value* with_constant_borders(Draft& d, Value* x, int64_t axis, int64_t before, int64_t after) {
  Value* fill = d.input(2);
  if (fill == nullptr && !is_numeric(d.dtype(x))) unsupported("it pads strings");
  if (fill == nullptr) fill = d.number(x, d.real("value", 0));
  const auto border = [&](int64_t size) {
    return d("Expand", {fill, d.concat({d.sizes(x, 0, axis), d.list({size}), d.sizes(x, axis + 1, d.rank(x))}, 0)});
  };
  Values parts{x};
  if (before > 0) parts.insert(parts.begin(), border(before));
  if (after > 0) parts.push_back(border(after));
  return d.concat(parts, axis);
}

Value* padded_by_moves(Draft& d) {
  Value* x = d.input();
  const Dims pads = d.integers("pads", 1);
  const Dims axes = d.input(3) != nullptr ? integers_of(d.require_elements(d.input(3))) : ops::indices_below(d.rank(x));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = ops::axis_in(axes[i], d.rank(x));
    const int64_t cut_before = std::max<int64_t>(-pads.at(i), 0);
    const int64_t cut_after = std::max<int64_t>(-pads.at(i + axes.size()), 0);
    if (cut_before + cut_after > 0) x = d.slice(x, axis, cut_before, cut_after > 0 ? -cut_after : INT32_MAX);
    const int64_t before = pads[i] + cut_before;
    const int64_t after = pads[i + axes.size()] + cut_after;
    if (before + after == 0) continue;
    x = d.word("mode", "constant") == "constant"
            ? with_constant_borders(d, x, axis, before, after)
            : d.gather(x, padding_sources(d, d.size(x, axis), before, after), axis);
  }
  return x;
}

Value* blocks_moved(Draft& d) {
  Value* x = d.input();
  const int64_t block = d.node.integer_or("blocksize", 1);
  const bool is_crd = d.word("mode", "DCR") == "CRD";
  const auto size = [&](int64_t axis, int64_t times, int64_t over) {
    return d("Div", {d("Mul", {d.sizes(x, axis, axis + 1), d.list({times})}), d.list({over})});
  };
  const auto shaped = [&](Value* value, const Values& sizes) { return d("Reshape", {value, d.concat(sizes, 0)}); };
  Value* batch = d.sizes(x, 0, 1);
  Value* side = d.list({block});
  if (d.node.is("SpaceToDepth")) {
    Value* split = shaped(x, {batch, d.sizes(x, 1, 2), size(2, 1, block), side, size(3, 1, block), side});
    return shaped(d.transpose(split, is_crd ? Dims{0, 1, 3, 5, 2, 4} : Dims{0, 3, 5, 1, 2, 4}),
                  {batch, size(1, block * block, 1), size(2, 1, block), size(3, 1, block)});
  }
  Value* channels = size(1, 1, block * block);
  Value* split = is_crd ? shaped(x, {batch, channels, side, side, d.sizes(x, 2, 4)})
                        : shaped(x, {batch, side, side, channels, d.sizes(x, 2, 4)});
  return shaped(d.transpose(split, is_crd ? Dims{0, 1, 4, 2, 5, 3} : Dims{0, 3, 4, 1, 5, 2}),
                {batch, channels, size(2, block, 1), size(3, block, 1)});
}

Value* tiled(Draft& d) {
  Value* x = d.input();
  for (const auto [axis, count] : std::views::enumerate(integers_of(d.require_elements(d.input(1))))) {
    if (count == 1) continue;
    Value* size = d.size(d.input(), axis);
    x = d.gather(x, d("Mod", {d.positions(d("Mul", {size, d.scalar(count)})), size}), axis);
  }
  return x;
}

Values split_by_slices(Draft& d) {
  const int64_t axis = d.axis(0);
  const auto count = std::ssize(d.node.outputs());
  const Dims given = d.input(1) == nullptr ? d.integers("split", 1) : Dims();
  // Unless their sizes are given, all parts but the last have the same size, which is rounded up.
  const auto size_of = [&](int64_t part) {
    if (d.input(1) != nullptr) return d.slice(d.input(1), 0, part, part + 1);
    if (!given.empty()) return d.list({given.at(part)});
    return d("Div", {d("Add", {d.sizes(d.input(), axis, axis + 1), d.list({count - 1})}), d.list({count})});
  };
  Values parts;
  Value* begin = d.list({0});
  for (int64_t part = 0; part < count; ++part) {
    Value* end = d("Add", {begin, size_of(part)});
    if (const Tensor fixed = d.elements(end)) end = d.patch.weight(fixed);
    parts.push_back(d("Slice", {d.input(), std::exchange(begin, end), end, d.list({axis})}));
  }
  return parts;
}

bool write_as_plain_moves(Draft& d) {
  if (d.node.is("Split")) return d.give(split_by_slices(d));
  if (d.node.is("Tile")) return d.give(tiled(d));
  return d.give(d.node.is("Pad") ? padded_by_moves(d) : blocks_moved(d));
}

const Register kMoves{
    {.name = "bounded-slice",
     .text = "given ends that are not the largest integers",
     .operators = {"Slice"},
     .write = bound_slice,
     .rank = 1},
    {.name = "slice-by-gathers",
     .text = "a Gather along each axis",
     .operators = {"Slice"},
     .write = slice_by_gathers,
     .rank = 3},
    {.name = "plain-moves",
     .text = "written with Gather, Slice, Concat, Reshape and Transpose",
     .operators = {"DepthToSpace", "Pad", "SpaceToDepth", "Split", "Tile"},
     .write = write_as_plain_moves,
     .rank = 3},
};

}  // namespace
}  // namespace assay::repair
