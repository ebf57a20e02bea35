#include <algorithm>
#include <utility>

#include "assay/conform/recipe.h"
#include "assay/tensor/elements.h"

namespace assay::conform {
namespace {

using Op = const std::string&;
using enum DType;

int64_t& along(Dims& dims, int64_t axis) { return dims[axis < 0 ? axis + std::ssize(dims) : axis]; }

// The indices may be negative, and then count from the end.
Value* indices(Draft& d, const Dims& dims, int64_t length, DType dtype) {
  if (length == 0 && count_of(dims) > 0) d.between(1, 0);
  const auto size = static_cast<double>(length);
  return d.operand(d.ranged(dims, d.maybe() ? -size : 0, size - 1, dtype));
}

void reshape(Draft& d, Op op) {
  const Dims from = d.dims(0, 4);
  Dims to;
  for (const int64_t axis : d.permutation(std::ssize(from))) {
    if (to.empty() || d.maybe()) to.push_back(1);
    to.back() *= from[axis];
  }
  const bool allows_zero = d.maybe();
  if (!to.empty() && d.maybe()) along(to, d.axis(std::ssize(to))) = -1;
  if (!allows_zero && !to.empty() && to[0] == from[0] && d.maybe()) to[0] = 0;
  d.node(op, {d.input(d.data(from)), d.operand(tensor_of(kInt64, {std::ssize(to)}, to))},
         {allows_zero ? Attributes::value_type("allowzero", int64_t{1}) : Attributes::value_type()});
}

void squeeze(Draft& d, Op op) {
  Dims dims = d.dims(1, 4);
  const Dims axes = d.axes(std::ssize(dims));
  for (const int64_t axis : axes) along(dims, axis) = 1;
  if (op == "Unsqueeze") dims.resize(dims.size() - axes.size());
  d.node(op, {d.input(d.data(dims))}, {op == "Squeeze" ? d.optional("axes", {axes}) : std::pair("axes", axes)});
}

void concat(Draft& d, Op op) {
  Dims dims = d.dims(1, 4);
  const int64_t axis = d.axis(std::ssize(dims));
  std::vector<Value*> parts{d.input(d.data(dims))};
  for (int64_t more = d.pick({1, 2, 0}); more > 0; --more) {
    along(dims, axis) = d.size();
    parts.push_back(d.operand(d.data(dims)));
  }
  d.node(op, parts, {{"axis", axis}});
}

void split_up(Draft& d, Op op) {
  Dims dims = d.dims(1, 3);
  const int64_t axis = d.axis(std::ssize(dims));
  const Dims sizes = d.dims(2, 3);
  const bool is_even = d.maybe();
  along(dims, axis) = std::ranges::fold_left(sizes, 0, std::plus{});
  const Attributes::value_type how =
      is_even ? Attributes::value_type("num_outputs", std::ssize(sizes)) : std::pair("split", sizes);
  d.node(op, {d.input(d.data(dims))}, {{"axis", axis}, how}, sizes.size());
}

void slice(Draft& d, Op op) {
  Dims dims = d.dims(1, 3);
  const Dims axes = d.axes(std::ssize(dims));
  Dims starts;
  Dims ends;
  Dims steps;
  for (const int64_t axis : axes) {
    const int64_t length = along(dims, axis);
    const auto bound = [&] {
      return d.pick(
          {d.between(0, length), -d.between(1, length + 2), length + 3, INT64_MAX, INT64_MIN, int64_t{INT32_MAX}});
    };
    steps.push_back(d.pick({1, 2, -1, 3, -2}));
    starts.push_back(bound());
    ends.push_back(bound());
  }
  d.node(op, {d.input(d.data(dims)), d.operand(tensor_of(kInt64, {std::ssize(axes)}, starts)), d.list(ends),
              d.list(axes), d.list(steps)});
}

void pad(Draft& d, Op op) {
  const Dims dims = d.dims(1, 4);
  const std::string mode = d.pick({"constant", "edge", "reflect", d.opset() >= 19 ? "wrap" : "constant"});
  const bool crops = mode == "constant" && d.maybe();
  Dims pads;
  for (size_t i = 0; i < 2 * dims.size(); ++i) {
    const int64_t length = dims[i % dims.size()];
    const int64_t most = mode == "constant" ? 3 : std::clamp<int64_t>(length - (mode == "reflect" ? 1 : 0), 0, 3);
    pads.push_back(crops && length > 2 && d.maybe() ? -1 : d.between(0, most));
  }
  d.node(op, {d.input(d.data(dims)), d.list(pads), mode == "constant" && d.maybe() ? d.operand(d.data({})) : nullptr},
         {mode == "constant" ? Attributes::value_type() : std::pair("mode", mode)});
}

Attributes::value_type reduction(Draft& d) {
  if (d.opset() >= 29) return d.optional("reduction", {"add", "mul", "max", "min", "mean"});
  const bool has_all = d.opset() >= 18;
  return d.optional("reduction", {"add", "mul", has_all ? "max" : "add", has_all ? "min" : "mul"});
}

void by_elements(Draft& d, Op op) {
  Dims dims = d.dims(1, 3);
  const int64_t axis = d.axis(std::ssize(dims));
  Dims picked = dims;
  for (int64_t& dim : picked) dim = d.between(std::min<int64_t>(dim, 1), dim);
  std::vector inputs{d.input(d.data(dims)), indices(d, picked, along(dims, axis), d.type_for(op, 1))};
  if (op == "ScatterElements") inputs.push_back(d.operand(d.data(picked)));
  d.node(op, inputs, {{"axis", axis}, reduction(d)});
}

void by_tuples(Draft& d, Op op) {
  Dims dims = d.dims(1, 4);
  const int64_t batch = op == "GatherND" && d.opset() > 11 ? d.between(0, std::ssize(dims) - 1) : 0;
  const int64_t depth = d.between(1, std::ssize(dims) - batch);
  Dims tuples(dims.begin(), dims.begin() + batch);
  tuples.append_range(d.integers_between(d.between(0, 2), 1, 3));
  Dims updates = tuples;
  updates.insert(updates.end(), dims.begin() + depth, dims.end());
  tuples.push_back(depth);
  const int64_t shortest = std::ranges::min(std::span(dims).subspan(batch, depth));
  std::vector inputs{d.input(d.data(dims)), indices(d, tuples, shortest, d.opset() >= 29 ? d.type_for(op, 1) : kInt64)};
  if (op == "ScatterND") inputs.push_back(d.operand(d.data(updates)));
  d.node(op, inputs,
         {batch > 0 ? Attributes::value_type("batch_dims", batch) : Attributes::value_type(), reduction(d)});
}

void blocks(Draft& d, Op op) {
  const int64_t block = d.between(2, 3);
  const int64_t space = op == "SpaceToDepth" ? block : 1;
  const Dims dims{d.between(1, 2), d.between(1, 3) * block * block / space / space, d.between(1, 3) * space,
                  d.size() * space};
  d.node(op, {d.input(d.data(dims))}, {{"blocksize", block}, d.optional("mode", {"CRD", "DCR"})});
}

void one_hot(Draft& d, Op op) {
  const Dims dims = d.dims(1, 2);
  const int64_t depth = d.between(1, 5);
  d.node(op,
         {indices(d, dims, depth + d.between(0, 1), d.pick({kInt64, kInt32})),
          d.scalar(static_cast<double>(depth), kInt64), d.operand(d.data({2}))},
         {d.optional("axis", {d.axis(std::ssize(dims) + 1)})});
}

void range(Draft& d, Op op) {
  const double step = d.pick({1.0, 2.0, -1.0, -3.0, is_float(d.type()) ? 0.5 : 5.0});
  const auto start = static_cast<double>(d.between(0, 20) - 5);
  d.node(op, {d.input(scalar_of(d.type(), start)),
              d.operand(scalar_of(d.type(), static_cast<double>(d.between(0, 40) - 15))), d.scalar(step)});
}

const Recipes kMovesRecipes{
    {"Reshape", reshape},
    {"Squeeze Unsqueeze", squeeze},
    {"Concat", concat},
    {"Split", split_up},
    {"Slice", slice},
    {"Pad", pad},
    {"GatherElements ScatterElements", by_elements},
    {"GatherND ScatterND", by_tuples},
    {"DepthToSpace SpaceToDepth", blocks},
    {"OneHot", one_hot, 2},
    {"Range", range},
    {"Flatten",
     [](Draft& d, Op op) {
       const Dims dims = d.dims(1, 4);
       d.node(op, {d.input(d.data(dims))}, {d.optional("axis", {d.axis(std::ssize(dims)), std::ssize(dims)})});
     }},
    {"Transpose",
     [](Draft& d, Op op) {
       const Dims dims = d.dims(1, 5);
       d.node(op, {d.input(d.data(dims))}, {d.optional("perm", {d.permutation(std::ssize(dims))})});
     }},
    {"Expand",
     [](Draft& d, Op op) {
       const Dims whole = d.dims(0, 4);
       d.node(op, {d.input(d.data(d.broadcastable_to(whole))), d.list(d.broadcastable_to(whole))});
     }},
    {"Tile",
     [](Draft& d, Op op) {
       const Dims dims = d.dims(1, 3);
       d.node(op, {d.input(d.data(dims)), d.list(d.integers_between(std::ssize(dims), d.size() == 0 ? 0 : 1, 3))});
     }},
    {"Gather",
     [](Draft& d, Op op) {
       Dims dims = d.dims(1, 3);
       const int64_t axis = d.axis(std::ssize(dims));
       d.node(op, {d.input(d.data(dims)), indices(d, d.dims(0, 2), along(dims, axis), d.type_for(op, 1))},
              {{"axis", axis}});
     }},
    {"Compress",
     [](Draft& d, Op op) {
       Dims dims = d.dims(1, 3);
       const int64_t axis = d.axis(std::ssize(dims));
       const int64_t length = along(dims, axis) - d.between(0, std::min<int64_t>(along(dims, axis), 1));
       d.node(op, {d.input(d.data(dims)), d.operand(d.data({length}, kBool))}, {d.optional("axis", {axis})});
     }},
    {"Trilu",
     [](Draft& d, Op op) {
       d.node(op,
              {d.input(d.data(d.dims(2, 4))),
               d.maybe() ? d.scalar(d.pick({1.0, -1.0, 3.0, -4.0, 50.0}), kInt64) : nullptr},
              {d.flag("upper")});
     }},
    {"NonZero",
     [](Draft& d, Op op) { d.node(op, {d.input(d.data(d.dims(1, 4)))}); },
     0,
     {kFloat32, kFloat16, kFloat64, kInt32, kInt64, kUint8, kBool}},
    {"Shape Size",
     [](Draft& d, Op op) {
       d.node(op, {d.input(d.data(d.dims(1, 4)))},
              {d.optional("start", {1, -1, 5, -7}), d.optional("end", {1, -1, 5, -7})});
     }},
    {"ReverseSequence",
     [](Draft& d, Op op) {
       const Dims dims = d.dims(2, 3);
       const int64_t time = d.between(0, 1);
       d.node(
           op,
           {d.input(d.data(dims)), d.operand(d.ranged({dims[1 - time]}, 1, static_cast<double>(dims[time]), kInt64))},
           {{"time_axis", time}, {"batch_axis", 1 - time}});
     }},
    {"CenterCropPad",
     [](Draft& d, Op op) {
       const Dims dims = d.dims(1, 3);
       const Dims axes = d.axes(std::ssize(dims));
       d.node(op, {d.input(d.data(dims)), d.list(d.integers_between(std::ssize(axes), 1, 8))}, {{"axes", axes}});
     }},
    {"TensorScatter",
     [](Draft& d, Op op) {
       const int64_t batch = d.between(1, 3);
       d.node(op,
              {d.input(d.data({batch, 2, 5, 3})), d.input(d.data({batch, 2, d.between(1, 2), 3})),
               d.operand(d.ranged({batch}, 0, 3, kInt64))},
              {d.optional("mode", {"circular", "linear"})});
     }},
    {"EyeLike",
     [](Draft& d, Op op) {
       d.node(op, {d.input(d.data(d.dims(2, 2)))}, {d.optional("k", {1, -1, 3, -20}), d.optional("dtype", {1, 7})});
     }},
    {"ConstantOfShape",
     [](Draft& d, Op op) {
       const Dims dims = d.dims(0, 3);
       d.node(op, {d.input(tensor_of(kInt64, {std::ssize(dims)}, dims))}, {{"value", StoredTensor{d.data({1})}}});
     },
     Recipe::kOutput},
    {"Constant",
     [](Draft& d, Op op) {
       Value* made = d.node(op, {}, {{"value", StoredTensor{d.data({d.size()})}}});
       d.node("Concat", {made, d.input(d.data({1}))}, {{"axis", int64_t{0}}});
     },
     Recipe::kOutput},
};

}  // namespace
}  // namespace assay::conform
