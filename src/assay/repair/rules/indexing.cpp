#include <algorithm>

#include "assay/repair/rule.h"

// Gathers and scatters in the plainest form: on a flat tensor, with indices that are not negative.
namespace assay::repair {
namespace {

Value* not_negative(Draft& d, Value* indices, Value* size) {
  indices = d.cast(indices, DType::kInt64);
  return d("Add", {indices, d("Mul", {d.cast(d("Less", {indices, d.scalar(0)}), DType::kInt64), size})});
}

Value* flat(Draft& d, Value* x) { return d("Reshape", {x, d.list({-1})}); }

// Where in the flat data each index of GatherElements or ScatterElements points.
Value* offsets_of_elements(Draft& d) {
  Value* indices = d.input(1);
  const int64_t rank = d.rank(d.input());
  Value* offsets = nullptr;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Value* size = d.size(d.input(), axis);
    Value* own =
        axis == d.axis(0) ? not_negative(d, indices, size) : d.along(d.positions(d.size(indices, axis)), axis, rank);
    offsets = offsets != nullptr ? d("Add", {d("Mul", {offsets, size}), own}) : own;
  }
  return offsets;
}

// The same for GatherND and ScatterND, in the shape of the result or of the updates.
Value* offsets_of_slices(Draft& d) {
  Value* indices = d.input(1);
  const int64_t last = d.rank(indices) - 1;
  const int64_t batch = d.node.integer_or("batch_dims", 0);
  const int64_t indexed = batch + d.fixed_size(indices, last);
  Value* offsets = nullptr;
  for (int64_t axis = 0; axis < d.rank(d.input()); ++axis) {
    Value* size = d.size(d.input(), axis);
    Value* own = nullptr;
    if (axis < batch) {
      own = d.along(d.positions(size), axis, last);
    } else if (axis < indexed) {
      own = not_negative(d, d.gather(indices, d.scalar(axis - batch), last), size);
    } else if (offsets != nullptr) {
      own = d.positions(size);
      offsets = d.unsqueeze(offsets, {last + axis - indexed});
    } else {
      unsupported("its indices have no coordinates");
    }
    offsets = offsets != nullptr ? d("Add", {d("Mul", {offsets, size}), own}) : own;
  }
  return offsets;
}

bool index_flat(Draft& d) {
  Value* offsets = d.node.op_type.ends_with("ND") ? offsets_of_slices(d) : offsets_of_elements(d);
  Value* data = flat(d, d.input());
  if (d.node.op_type.starts_with("Gather")) return d.form == 0 && d.give(d.gather(data, offsets));
  conversion::Step step{"ScatterElements", {data, flat(d, offsets), flat(d, d.input(2))}};
  if (d.form == 1) step = {"ScatterND", {data, d.unsqueeze(step.inputs[1], {1}), step.inputs[2]}};
  if (const Attribute* reduction = d.node.attribute("reduction")) step.set(*reduction);
  return d.give(d("Reshape", {d.write(step, std::max<int64_t>(d.patch.opset(), 11))[0], d("Shape", {d.input()})}));
}

bool wrap_indices(Draft& d) {
  Values inputs = d.node.inputs();
  inputs[1] = not_negative(d, inputs[1], d.size(d.input(), d.axis(0)));
  return d.give(d.again(inputs));
}

Value* one_hot(Draft& d) {
  const int64_t rank = d.rank(d.input()) + 1;
  const int64_t given = d.node.integer_or("axis", -1);
  const int64_t axis = given < 0 ? given + rank : given;
  Value* depth = d.cast(d.rank(d.input(1)) == 1 ? d.squeeze(d.input(1), {0}) : d.input(1), DType::kInt64);
  Value* is_hot =
      d("Equal", {d.unsqueeze(not_negative(d, d.input(), depth), {axis}), d.along(d.positions(depth), axis, rank)});
  return d.gather(d.input(2), d.cast(is_hot, DType::kInt64));
}

Value* compressed(Draft& d) {
  Value* places = d.squeeze(d("NonZero", {d.input(1)}), {0});
  return d.node.attribute("axis") != nullptr ? d.gather(d.input(), places, d.axis(0))
                                             : d.gather(flat(d, d.input()), places);
}

Value* reversed_sequence(Draft& d) {
  const int64_t rank = d.rank(d.input());
  const int64_t time = d.node.integer_or("time_axis", 0);
  Value* steps = d.along(d.positions(d.size(d.input(), time)), time, rank);
  Value* lengths = d.along(d.input(1), d.node.integer_or("batch_axis", 1), rank);
  Value* sources =
      d("Where", {d("Less", {steps, lengths}), d("Sub", {d("Sub", {lengths, d.scalar(1)}), steps}), steps});
  return d("GatherElements", {d.input(), d("Expand", {sources, d("Shape", {d.input()})})}, {with("axis", time)});
}

bool write_as_gather(Draft& d) {
  if (d.node.is("OneHot")) return d.give(one_hot(d));
  return d.give(d.node.is("Compress") ? compressed(d) : reversed_sequence(d));
}

const Register kIndexing{
    {.name = "flat-indices",
     .text = "computed on a flat tensor, with one index for each value",
     .operators = {"GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND"},
     .write = index_flat,
     .forms = 2,
     .rank = 4},
    {.name = "indices-from-front",
     .text = "given int64 indices that are not negative",
     .operators = {"Gather", "GatherElements", "ScatterElements"},
     .write = wrap_indices},
    {.name = "as-gather",
     .text = "written as a gather",
     .operators = {"Compress", "OneHot", "ReverseSequence"},
     .write = write_as_gather,
     .rank = 3},
};

}  // namespace
}  // namespace assay::repair
