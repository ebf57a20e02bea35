#include <ranges>

#include "assay/repair/rule.h"

// Normalisations step by step, in at least float32. The variance is taken around the mean, so nothing cancels.
namespace assay::repair {
namespace {

Value* at_least_float32(Draft& d, Value* x) { return bits_of(d.dtype(x)) < 32 ? d.cast(x, DType::kFloat32) : x; }

// One input that has a value for each channel, in the type and rank of `x`.
Value* by_channel(Draft& d, size_t index, Value* x) {
  return d.along(d.cast(d.input(index), d.dtype(x)), 1, d.rank(x));
}

Value* scaled(Draft& d, Value* centred, Value* variance) {
  Value* deviation = d("Sqrt", {d("Add", {variance, d.number(centred, d.real("epsilon", 1e-5F))})});
  return d("Add", {d("Mul", {d("Div", {centred, deviation}), by_channel(d, 1, centred)}), by_channel(d, 2, centred)});
}

Value* local_response(Draft& d, Value* x) {
  const int64_t size = d.node.integer_or("size", 1);
  const int64_t rank = d.rank(x);
  Dims pads(2 * rank);
  pads[1] = (size - 1) / 2;
  pads[rank + 1] = size - 1 - pads[1];
  Value* total = d("Mul", {x, x});
  if (size > 1) {
    Value* squares = d("Pad", {total, d.list(pads)});
    total = d.slice(squares, 1, size - 1, INT32_MAX);
    for (int64_t start = 0; start < size - 1; ++start)
      total = d("Add", {total, d.slice(squares, 1, start, start + 1 - size)});
  }
  Value* mean = d("Mul", {total, d.number(x, d.real("alpha", 1e-4F) / static_cast<double>(size))});
  return d("Div", {x, d("Pow", {d("Add", {mean, d.number(x, d.real("bias", 1))}), d.number(x, d.real("beta", 0.75))})});
}

Value* normalized(Draft& d, Value* x) {
  if (d.node.is("LRN")) return local_response(d, x);
  if (d.node.is("BatchNormalization")) {
    if (d.flag("training_mode")) unsupported("it is in training mode");
    return scaled(d, d("Sub", {x, by_channel(d, 3, x)}), by_channel(d, 4, x));
  }
  if (d.node.is("InstanceNormalization")) {
    const Dims axes(std::from_range, std::views::iota(int64_t{2}, d.rank(x)));
    Value* centred = d("Sub", {x, d.reduce("ReduceMean", x, axes, true)});
    return scaled(d, centred, d.reduce("ReduceMean", d("Mul", {centred, centred}), axes, true));
  }
  const bool is_l1 = d.node.integer_or("p", 2) == 1;
  Value* total = d.reduce("ReduceSum", is_l1 ? d("Abs", {x}) : d("Mul", {x, x}), {d.axis(-1)}, true);
  // A row of zeros stays zero.
  return d("Div",
           {x, d("Where", {d("Equal", {total, d.number(x, 0)}), d.number(x, 1), is_l1 ? total : d("Sqrt", {total})})});
}

const Register kNorms{
    {.name = "norm-in-steps",
     .text = "computed step by step, in a stable form",
     .operators = {"BatchNormalization", "InstanceNormalization", "LRN", "LpNormalization"},
     .write =
         [](Draft& d) { return d.give(d.cast(normalized(d, at_least_float32(d, d.input())), d.dtype(d.input()))); },
     .rank = 3}};

}  // namespace
}  // namespace assay::repair
