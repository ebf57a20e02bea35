#include <algorithm>

#include "assay/repair/rule.h"
#include "assay/tensor/elements.h"

// Quantised operators in other integers, or in floats.
namespace assay::repair {
namespace {

// int8 moved up by 128. A zero point that is left out is 0.
Value* as_unsigned(Draft& d, Value* value) {
  if (value == nullptr) return d.patch.number(DType::kUint8, 128);
  if (const Tensor constant = d.elements(value)) {
    Dims moved = integers_of(constant);
    for (int64_t& each : moved) each += 128;
    return d.patch.weight(tensor_of(DType::kUint8, constant.dims(), moved));
  }
  return d.cast(d("Add", {d.cast(value, DType::kInt32), d.patch.number(DType::kInt32, 128)}), DType::kUint8);
}

// Without VNNI, x86 multiplies uint8 by int8 into pairs of 16 bits, which saturate. It does not for two unsigned
// factors.
bool use_unsigned(Draft& d) {
  using Places = std::vector<std::pair<size_t, size_t>>;  // of each factor and its zero point
  const bool is_linear = d.node.op_type.starts_with("QLinear");
  Places factors = is_linear ? Places{{0, 2}, {3, 5}} : Places{{0, 2}, {1, 3}};
  if (d.node.is("DequantizeLinear")) factors.resize(d.elements(d.input()) ? 1 : 0);
  Values inputs = d.node.inputs();
  for (const auto& [factor, zero] : factors) {
    if (d.dtype(inputs[factor]) != DType::kInt8) continue;
    inputs.resize(std::max(inputs.size(), zero + 1));
    inputs[factor] = as_unsigned(d, inputs[factor]);
    if (d.node.is("DequantizeLinear") && inputs[zero] == nullptr)
      inputs[zero] = d.patch.weight(Tensor::zeros(DType::kInt8, d.require_elements(d.input(1)).dims()));
    inputs[zero] = as_unsigned(d, inputs[zero]);
  }
  if (inputs == d.node.inputs()) return false;
  if (!is_linear || d.dtype(inputs.at(7)) != DType::kInt8) return d.give(d.again(inputs));
  inputs[7] = as_unsigned(d, inputs[7]);
  return d.give(
      d.cast(d("Sub", {d.cast(d.again(inputs)[0], DType::kInt32), d.patch.number(DType::kInt32, 128)}), DType::kInt8));
}

// A scale or a zero point in that type, laid along its axis of a tensor of that rank.
Value* parameter(Draft& d, Value* value, DType dtype, int64_t axis, int64_t rank) {
  value = d.cast(value, dtype);
  if (d.rank(value) != 1) return value;
  return d.patch.shape(value) == Shape{1} ? d.squeeze(value, {0}) : d.along(value, axis < 0 ? axis + rank : axis, rank);
}

Value* centred(Draft& d, Value* x, Value* zero, DType dtype, int64_t axis) {
  return zero != nullptr ? d("Sub", {d.cast(x, dtype), parameter(d, zero, dtype, axis, d.rank(x))}) : d.cast(x, dtype);
}

Value* dequantized(Draft& d, size_t first, int64_t axis) {
  Value* x = d.input(first);
  return d("Mul", {centred(d, x, d.input(first + 2), DType::kFloat32, axis),
                   parameter(d, d.input(first + 1), DType::kFloat32, axis, d.rank(x))});
}

Value* quantized(Draft& d, Value* x, size_t scale, int64_t axis) {
  const DType dtype = d.dtype(d.output());
  if (!is_integer(dtype)) unsupported("it quantises to {}", dtype);
  const auto own = [&](size_t index) { return parameter(d, d.input(index), DType::kFloat32, axis, d.rank(x)); };
  Value* steps = d("Round", {d("Div", {d.cast(x, DType::kFloat32), own(scale)})});
  if (d.input(scale + 1) != nullptr) steps = d("Add", {steps, own(scale + 1)});
  return d.cast(d("Clip", {steps, d.number(steps, lowest_of(dtype)), d.number(steps, highest_of(dtype))}), dtype);
}

Value* in_plain_arithmetic(Draft& d) {
  if (d.node.integer_or("block_size", 0) != 0) unsupported("it has a scale for each block");
  const int64_t axis = d.node.integer_or("axis", 1);
  if (d.node.is("DequantizeLinear")) return d.cast(dequantized(d, 0, axis), d.dtype(d.output()));
  if (d.node.is("QuantizeLinear")) return quantized(d, d.input(), 1, axis);
  if (d.node.is("MatMulInteger"))
    return d("MatMul", {centred(d, d.input(0), d.input(2), DType::kInt32, -2),
                        centred(d, d.input(1), d.input(3), DType::kInt32, -1)});
  if (d.node.is("QLinearMatMul"))
    return quantized(d, d("MatMul", {dequantized(d, 0, -2), dequantized(d, 3, -1)}), 6, -1);
  Value* y = d("Conv", {dequantized(d, 0, 1), dequantized(d, 3, 0)}, d.node.attributes);
  if (d.input(8) != nullptr) {
    Value* bias = d("Mul", {d.cast(d.input(8), DType::kFloat32), d("Mul", {d.input(1), d.input(4)})});
    y = d("Add", {y, d.along(bias, 1, d.rank(y))});
  }
  return quantized(d, y, 6, 1);
}

const Register kQuantized{
    {.name = "unsigned-factors",
     .text = "given uint8 in place of int8, with the zero point moved",
     .operators = {"ConvInteger", "DequantizeLinear", "MatMulInteger", "QLinearConv", "QLinearMatMul"},
     .write = use_unsigned,
     .rank = 1},
    {.name = "plain-arithmetic",
     .text = "written with casts, products and sums",
     .operators = {"DequantizeLinear", "MatMulInteger", "QLinearConv", "QLinearMatMul", "QuantizeLinear"},
     .write = [](Draft& d) { return d.give(in_plain_arithmetic(d)); },
     .rank = 4},
};

}  // namespace
}  // namespace assay::repair
