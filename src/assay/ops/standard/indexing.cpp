#include <utility>

#include "assay/ops/op.h"
#include "assay/ops/scatter.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

void take(EvalContext& c, const std::vector<int64_t>& picks, int64_t block) {
  c.set_output(c.input(0).moved([&](const Tensor& x) { return take_blocks(x, picks, block, c.output_dims()); }));
}

int64_t axis_of(ShapeContext& c) { return axis_in(c.integer("axis", 0), c.rank(0)); }

void infer_gather(ShapeContext& c) {
  const int64_t axis = axis_of(c);
  Shape shape = part_of(c.shape(0), 0, axis);
  shape.append_range(c.shape(1));
  shape.append_range(part_of(c.shape(0), axis + 1, c.rank(0)));
  c.set_type(c.dtype(0), shape);
}

void evaluate_gather(EvalContext& c) {
  const int64_t axis = axis_of(c);
  Dims picks = c.input_integers(1);
  for (int64_t& pick : picks) pick = index_in(pick, c.dims(0)[axis]);
  c.set_output(c.input(0).moved([&](const Tensor& x) { return take_along(x, axis, picks); }));
}

void infer_elements(ShapeContext& c) {
  axis_of(c);
  c.require_rank(1, c.rank(0), c.rank(0));
  c.set_type(c.dtype(0), c.shape(1));
}

// The element of the data that each index addresses.
std::vector<int64_t> addressed_elements(EvalContext& c) {
  const int64_t axis = axis_of(c);
  for (int64_t i = 0; i < c.rank(0); ++i) {
    if (i != axis && c.dims(1)[i] > c.dims(0)[i]) {
      invalid_model("the indices {} are larger than the data {}", to_text(c.dims(1)), to_text(c.dims(0)));
    }
  }
  Dims strides = strides_of(c.dims(0));
  const int64_t step = std::exchange(strides[axis], 0);
  std::vector<int64_t> picks = offsets_of(c.dims(1), strides);
  const Dims indices = c.input_integers(1);
  for (size_t i = 0; i < picks.size(); ++i) picks[i] += index_in(indices[i], c.dims(0)[axis]) * step;
  return picks;
}

// After the batch axes, each row of the indices addresses the next axes of the data: at least `fewest` of them.
Shape addressed_shape(ShapeContext& c, int64_t fewest) {
  c.require_rank(1, 1);
  const int64_t batch_axes = c.integer("batch_dims", 0);
  const Dim& addressed = c.shape(1).back();
  if (!addressed.is_number()) throw NotKnown();
  if (batch_axes < 0 || batch_axes >= c.rank(1) || addressed.value() < fewest ||
      addressed.value() > c.rank(0) - batch_axes) {
    invalid_model("the indices {} do not address the data {}", to_text(c.shape(1)), to_text(c.shape(0)));
  }
  for (int64_t i = 0; i < batch_axes; ++i) unify(c.shape(0)[i], c.shape(1)[i], "the batch sizes");
  Shape shape = part_of(c.shape(1), 0, c.rank(1) - 1);
  shape.append_range(part_of(c.shape(0), batch_axes + addressed.value(), c.rank(0)));
  return shape;
}

// Calls use(blocks of the data that the rows address, their length).
void with_addressed_blocks(EvalContext& c, void (*use)(EvalContext&, const std::vector<int64_t>&, int64_t)) {
  const int64_t batch_axes = c.integer("batch_dims", 0);
  const int64_t addressed = c.dims(1).back();
  const int64_t rows_per_batch = count_of(c.dims(1), batch_axes, c.rank(1) - 1);
  const Dims indices = c.input_integers(1);
  std::vector<int64_t> picks(count_of(c.dims(1), 0, c.rank(1) - 1));
  for (int64_t row = 0; row < std::ssize(picks); ++row) {
    picks[row] = row / rows_per_batch;
    for (int64_t i = 0; i < addressed; ++i) {
      const int64_t size = c.dims(0)[batch_axes + i];
      picks[row] = picks[row] * size + index_in(indices[row * addressed + i], size);
    }
  }
  use(c, picks, count_of(c.dims(0), batch_axes + addressed, c.rank(0)));
}

void infer_scatter(ShapeContext& c, const Shape& addressed) {
  if (c.dtype(2) != c.dtype(0) || !may_be_equal(c.shape(2), addressed)) {
    invalid_model("the updates are {}{}, where the indices address {}{}", c.dtype(2), to_text(c.shape(2)), c.dtype(0),
                  to_text(addressed));
  }
  like_first_input(c);
  if (c.string("reduction", "none") != "none") c.set_cost(product(addressed));
}

void scatter(EvalContext& c, const std::vector<int64_t>& targets, int64_t block) {
  const std::string reduction = c.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "mean" && (c.opset() < 29 || (!is_float(c.dtype(0)) && !is_integer(c.dtype(0)))))
    invalid_model("in opset {} it cannot take the mean of {}", c.opset(), c.dtype(0));
  if (reduction == "none") {
    set_scattered(c, c.input(0), c.input(2), targets, block);
  } else {
    c.set_output(scatter_reduce(c.input(0), c.input(2), targets, block, reduction, c.rounding()));
  }
}

int64_t cache_axis_of(ShapeContext& c) {
  const int64_t axis = axis_in(c.integer("axis", -2), c.rank(0));
  if (axis == 0) invalid_model("its axis cannot be that of the batch");
  return axis;
}

void infer_cache_update(ShapeContext& c) {
  c.require_rank(1, c.rank(0), c.rank(0));
  for (int64_t i = 0; i < c.rank(0); ++i) {
    if (i != cache_axis_of(c)) unify(c.shape(0)[i], c.shape(1)[i], "the sizes of the cache and of the update");
  }
  if (c.has_input(2)) unify(product(c.shape(2)), c.shape(0)[0], "the numbers of write indices and of samples");
  c.set_type(c.common_dtype(0, 2), c.shape(0));
}

void evaluate_cache_update(EvalContext& c) {
  const int64_t axis = cache_axis_of(c);
  const int64_t room = c.dims(0)[axis];
  const int64_t length = c.dims(1)[axis];
  const bool wraps = c.choice("mode", {"linear", "circular"}) == "circular";
  const Dims starts = c.has_input(2) ? c.input_integers(2) : Dims();
  std::vector<int64_t> targets;
  for (int64_t row = 0; row < count_of(c.dims(0), 0, axis) && count_of(c.dims(1)) > 0; ++row) {
    const int64_t start = starts.empty() ? 0 : starts[row / count_of(c.dims(0), 1, axis)];
    if (start < 0 || length > room || (!wraps && start > room - length)) {
      invalid_model("{} from position {} on do not fit into a cache of {}", counted(length, "value"), start, room);
    }
    for (int64_t i = 0; i < length; ++i) targets.push_back(row * room + (start % room + i) % room);
  }
  set_scattered(c, c.input(0), c.input(1), targets, count_of(c.dims(0), axis + 1, c.rank(0)));
}

void infer_reverse(ShapeContext& c) {
  c.require_rank(0, 2);
  const int64_t batch_axis = c.integer("batch_axis", 1);
  if (batch_axis < 0 || batch_axis > 1 || c.integer("time_axis", 0) != 1 - batch_axis) {
    invalid_model("of batch_axis and time_axis, one must be 0 and the other 1");
  }
  unify(product(c.shape(1)), c.shape(0)[batch_axis], "the numbers of lengths and of samples");
  like_first_input(c);
}

void evaluate_reverse(EvalContext& c) {
  const int64_t batch_axis = c.integer("batch_axis", 1);
  const Dims& dims = c.dims(0);
  const Dims strides{dims[1], 1};
  const Dims lengths = c.input_integers(1);
  Dims picks = indices_below(count_of(dims) > 0 ? dims[0] * dims[1] : 0);
  for (int64_t sample = 0; sample < std::ssize(lengths) && !picks.empty(); ++sample) {
    const int64_t length = lengths[sample];
    if (length < 0 || length > dims[1 - batch_axis]) invalid_model("a sequence cannot have the length {}", length);
    const auto at = [&](int64_t time) { return sample * strides[batch_axis] + time * strides[1 - batch_axis]; };
    for (int64_t time = 0; time < length; ++time) picks[at(time)] = at(length - 1 - time);
  }
  take(c, picks, count_of(dims, 2, c.rank(0)));
}

Op scatter_elements(std::string_view name, int64_t since) {
  return {.name = name,
          .since = since,
          .infer =
              [](ShapeContext& c) {
                infer_elements(c);
                infer_scatter(c, c.shape(1));
              },
          .evaluate = [](EvalContext& c) { scatter(c, addressed_elements(c), 1); }};
}

const Register kIndexingOps{
    Kind::kMove,
    {
        {.name = "Gather", .infer = infer_gather, .evaluate = evaluate_gather},
        {.name = "GatherElements",
         .since = 11,
         .infer = infer_elements,
         .evaluate = [](EvalContext& c) { take(c, addressed_elements(c), 1); }},
        {.name = "GatherND",
         .since = 11,
         .infer = [](ShapeContext& c) { c.set_type(c.dtype(0), addressed_shape(c, 1)); },
         .evaluate = [](EvalContext& c) { with_addressed_blocks(c, take); }},
        {.name = "ReverseSequence", .since = 10, .infer = infer_reverse, .evaluate = evaluate_reverse},
        {.name = "TensorScatter", .since = 24, .infer = infer_cache_update, .evaluate = evaluate_cache_update},
        scatter_elements("Scatter", 9),
        scatter_elements("ScatterElements", 11),
        {.name = "ScatterND",
         .since = 11,
         .infer = [](ShapeContext& c) { infer_scatter(c, addressed_shape(c, 0)); },
         .evaluate = [](EvalContext& c) { with_addressed_blocks(c, scatter); }},
    }};

}  // namespace
}  // namespace assay::ops
