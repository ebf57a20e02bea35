#include <algorithm>

#include "assay/ops/quantized.h"
#include "assay/ops/shapes.h"

// The operators that ONNX Runtime's quantiser writes.
namespace assay::ops {
namespace {

// A standard operator of so many quantised inputs, each with its scale and zero point. Those of the output follow.
Op quantized(std::string_view name, std::string_view standard, size_t operands) {
  return composite(name, 1, [=](Composer& k) {
    std::vector<Item> inputs;
    for (size_t i = 0; i < operands; ++i) inputs.push_back(dequantize_input(k, 3 * i));
    k.set_output(quantize_by_input(k, k(standard, inputs, k.attributes({"alpha"})), 3 * operands, k.c.dtype(0)));
  });
}

// Sets the output to `compute` of input 0, with the channels moved to the front for it and back afterwards.
void with_channels_first(Composer& k, bool are_last, const std::function<Item(const Item&)>& compute) {
  k.c.require_rank(0, 3);
  Dims forth = indices_below(k.c.rank(0));
  Dims back = forth;
  if (are_last) {
    std::rotate(forth.begin() + 1, forth.end() - 1, forth.end());
    std::rotate(back.begin() + 1, back.begin() + 2, back.end());
  }
  k.set_output(k.transpose(compute(k.transpose(k.input(0), forth)), back));
}

Op pool(std::string_view name, std::string_view standard) {
  return composite(name, 1, [=](Composer& k) {
    with_channels_first(k, k.c.flag("channels_last"), [&](const Item& x) {
      const Item y = k(standard, {dequantize(k, x, k.input(1), k.input(2))},
                       k.attributes({"auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides"}));
      return quantize_by_input(k, y, 3, x.dtype());
    });
  });
}

void compose_qlinear_conv(Composer& k) {
  with_channels_first(k, k.c.flag("channels_last"), [&](const Item& x) { return quantized_conv(k, x); });
}

void compose_max_pool(Composer& k) {
  with_channels_first(k, true, [&](const Item& x) {
    return k("MaxPool", {x}, k.attributes({"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides"}));
  });
}

// Before opset 13, all the axes from `axis` on made up one row.
void compose_softmax(Composer& k) {
  const Item x = dequantize_input(k, 0);
  const int64_t axis = axis_in(k.c.integer("axis", -1), x.rank());
  Shape rows = x.shape();
  if (k.c.integer("opset") < 13) {
    rows = part_of(rows, 0, axis);
    rows.push_back(product(part_of(x.shape(), axis, x.rank())));
  }
  const Item y = k("Softmax", {Composer::reshape(x, rows)}, {with("axis", axis)});
  k.set_output(quantize_by_input(k, Composer::reshape(y, x.shape()), 3, k.c.dtype(0)));
}

void compose_concat(Composer& k) {
  std::vector<Item> parts;
  for (size_t i = 2; i < k.c.input_count(); i += 3) parts.push_back(dequantize_input(k, i));
  k.set_output(quantize_by_input(k, k("Concat", parts, k.attributes({"axis"})), 0, k.c.dtype(2)));
}

void compose_where(Composer& k) {
  const Item y = k("Where", {k.input(0), dequantize_input(k, 1), dequantize_input(k, 4)});
  k.set_output(quantize_by_input(k, y, 7, k.c.dtype(1)));
}

// The addend is in steps of alpha times the two scales. Without a scale for the output, that is a float.
void compose_qgemm(Composer& k) {
  const Item a = dequantize_input(k, 0);
  const Item both = k("Mul", {k.input(1), k.input(4)});
  const Item step =
      k("Mul", {Composer::reshape(both, {product(both.shape())}), Composer::number(a, k.c.number("alpha", 1))});
  const Item addend = k.c.has_input(6) ? k("Mul", {k.cast(k.input(6), a.dtype()), step}) : Item();
  const Item y = k("Gemm", {a, dequantize_input(k, 3, k.c.flag("transB") ? 0 : 1), addend},
                   k.attributes({"alpha", "transA", "transB"}));
  k.set_output(k.c.has_input(7) ? quantize_sums(k, y, step, 7) : y);
}

void compose_integer_to_float(Composer& k) {
  const Item y = k("MatMul", {dequantize(k, k.input(0), k.input(2), k.input(4), -2),
                              dequantize(k, k.input(1), k.input(3), k.input(5))});
  k.set_output(k.plus(k.cast(y, k.c.dtype(2)), k.input(6)));
}

void compose_dynamic_matmul(Composer& k) {
  const std::vector<Item> a = k.several(3, "DynamicQuantizeLinear", {k.input(0)});
  k.set_output(k.plus(k("MatMul", {dequantize(k, a[0], a[1], a[2]), dequantize_input(k, 1)}), k.input(4)));
}

const Register kQlinearOps{Kind::kCompute,
                           {
                               quantized("com.microsoft.QLinearAdd", "Add", 2),
                               quantized("com.microsoft.QLinearMul", "Mul", 2),
                               quantized("com.microsoft.QLinearSigmoid", "Sigmoid", 1),
                               quantized("com.microsoft.QLinearLeakyRelu", "LeakyRelu", 1),
                               pool("com.microsoft.QLinearAveragePool", "AveragePool"),
                               pool("com.microsoft.QLinearGlobalAveragePool", "GlobalAveragePool"),
                               composite("com.microsoft.QLinearConv", 1, compose_qlinear_conv),
                               composite("com.microsoft.NhwcMaxPool", 1, compose_max_pool),
                               composite("com.microsoft.QLinearSoftmax", 1, compose_softmax),
                               composite("com.microsoft.QLinearConcat", 1, compose_concat),
                               composite("com.microsoft.QLinearWhere", 1, compose_where),
                               composite("com.microsoft.QGemm", 1, compose_qgemm),
                               composite("com.microsoft.MatMulIntegerToFloat", 1, compose_integer_to_float),
                               composite("com.microsoft.DynamicQuantizeMatMul", 1, compose_dynamic_matmul),
                           }};

}  // namespace
}  // namespace assay::ops
