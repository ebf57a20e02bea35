#include <numbers>
#include <utility>

#include "assay/conform/recipe.h"
#include "assay/conform/recipes/images.h"

// Graphs that invite a rewrite. Each is a well-known pattern, or differs from one in a detail that the rewrite must
// heed.
namespace assay::conform {
namespace {

using Op = const std::string&;
using enum DType;

Value* cast_to(Draft& d, Value* x, DType to) { return d.node("Cast", {x}, {{"to", int64_t{std::to_underlying(to)}}}); }

Value* in_either_order(Draft& d, Op op, Value* a, Value* b) {
  return d.maybe() ? d.node(op, {b, a}) : d.node(op, {a, b});
}

// A constant with one element. Its rank is 0, or high enough that it may raise the rank of the other operand.
Value* number(Draft& d, double value) { return d.constant(d.ranged(Dims(d.pick({0, 0, 1, 3, 5}), 1), value, value)); }

Value* activation(Draft& d, Value* x) {
  const std::string op = d.pick({"Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "Elu", "Abs"});
  const auto bound = [&](double value) { return op == "Clip" && d.maybe() ? d.scalar(value) : nullptr; };
  return d.node(op, {x, bound(d.pick({0.0, -1.0, 0.5})), bound(d.pick({6.0, 1.0, -0.5}))},
                {d.optional("alpha", {0.3, 1.5})});
}

// Adds arithmetic with a constant, which an engine may fold into the weights before it if it runs along the right axis.
Value* scaled(Draft& d, Value* x) {
  const std::string op = d.pick({"Add", "Mul", "Sub", "Div"});
  Value* other = d.constant(d.ranged(d.broadcastable_to(d.dims_of(x)), 0.5, 2));
  return op == "Div" ? d.node(op, {x, other}) : in_either_order(d, op, x, other);
}

Value* transposed(Draft& d, Value* x) {
  return d.node("Transpose", {x}, {{"perm", d.permutation(std::ssize(d.dims_of(x)))}});
}

Value* reduced(Draft& d, Op op, Value* x, const Dims& axes) {
  return d.node(op, {x}, {{"axes", axes}, {"keepdims", d.pick<int64_t>({1, 1, 0})}});
}

Value* batch_norm(Draft& d, Value* x) {
  const auto each = [&](double low) { return d.constant(d.ranged({d.dims_of(x).at(1)}, low, 2)); };
  return d.node("BatchNormalization", {x, each(-2), each(-2), each(-2), each(0.1)}, {d.optional("epsilon", {0.5})});
}

Value* fusable_conv(Draft& d, Value* x, const Sliding& window) {
  const int64_t channels = d.dims_of(x)[1];
  const int64_t groups = d.pick({int64_t{1}, channels});
  Attributes attributes = window.attributes;
  attributes.emplace_back("group", groups);
  Value* weights = d.constant(d.ranged(with_channels(channels, channels / groups, window.kernel), -1, 1));
  return d.node("Conv", {x, weights, d.maybe() ? d.constant(d.ranged({channels}, -1, 1)) : nullptr}, attributes);
}

// Every axis has one size, so a rewrite that takes the wrong axis still runs.
Value* input_with_equal_axes(Draft& d, int64_t least_rank = 2) {
  return d.input(d.data(Dims(d.between(least_rank, 4), d.pick({2, 3, 4, 8}))));
}

Value* requantized(Draft& d, Value* x) {
  const DType whole = d.pick({kUint8, kInt8});
  Value* scale = d.scalar(d.pick({0.05, 0.25, 0.011}), kFloat32);
  Value* zero = d.scalar(d.pick({0.0, 100.0, 7.0}), whole);
  return d.node("DequantizeLinear", {d.node("QuantizeLinear", {x, scale, zero}), scale, zero});
}

void pad_then(Draft& d, Op /*name*/) {
  Sliding window = sliding(d, 2);
  Dims pads(8);
  for (const int i : {2, 3, 6, 7}) pads[i] = d.between(0, 2) - (d.between(0, 7) == 7 ? 1 : 0);
  Value* x = d.input(d.data(with_channels(1, d.pick({1, 2, 8}), window.image)));
  x = d.node("Pad", {x, d.list(pads), d.maybe() ? d.scalar(d.pick({0.0, 1.5})) : nullptr},
             {d.optional("mode", {"constant", "edge"})});
  const std::string op = d.pick({"MaxPool", "AveragePool", "Conv"});
  window.attributes.append_range(Attributes{{"kernel_shape", window.kernel}, d.flag("count_include_pad")});
  op == "Conv" ? fusable_conv(d, x, window) : d.node(op, {x}, window.attributes);
}

void conv_then(Draft& d, Op /*name*/) {
  const Sliding window = sliding(d, 2);
  Value* x = d.input(d.data(with_channels(1, d.pick({2, 3, 8, 16}), window.image)));
  x = fusable_conv(d, d.between(0, 3) == 3 ? scaled(d, x) : x, window);
  for (int64_t steps = d.between(1, 3); steps > 0; --steps) x = d.pick({scaled, activation, batch_norm})(d, x);
  if (d.maybe()) activation(d, in_either_order(d, "Add", x, d.input(d.data(d.broadcastable_to(d.dims_of(x))))));
}

void matmul_among(Draft& d, Op /*name*/) {
  Value* x = input_with_equal_axes(d);
  const Dims dims = d.dims_of(x);
  const auto prepared = [&](Value* side) { return d.maybe() ? d.pick({transposed, scaled})(d, side) : side; };
  Value* other = d.operand(d.ranged(Dims(d.between(2, std::ssize(dims)), dims[0]), -1, 1));
  const bool is_gemm = dims.size() == 2 && d.maybe();
  x = d.node(is_gemm ? "Gemm" : "MatMul", {prepared(x), prepared(other)},
             {d.flag("transA"), d.flag("transB"), d.optional("alpha", {2.0}), d.optional("beta", {0.5})});
  for (int64_t steps = d.between(0, 2); steps > 0; --steps)
    x = d.pick({scaled, activation, transposed, batch_norm})(d, x);
}

void norm_like(Draft& d, Op /*name*/) {
  Value* x = input_with_equal_axes(d);
  const int64_t rank = std::ssize(d.dims_of(x));
  const auto axes = [&] { return d.between(0, 2) == 2 ? d.axes(rank) : Dims{-1}; };
  if (d.maybe()) x = d.node("Sub", {x, reduced(d, "ReduceMean", x, axes())});
  Value* square = d.maybe() ? d.node("Mul", {x, x}) : d.node("Pow", {x, d.scalar(d.pick({2.0, 2.0, 4.0}))});
  Value* mean = reduced(d, d.pick({"ReduceMean", "ReduceMean", "ReduceSum"}), square, axes());
  Value* root = d.node("Sqrt", {in_either_order(d, "Add", mean, d.scalar(d.pick({1e-3, 0.5})))});
  x = d.maybe() ? d.node("Mul", {x, d.node("Reciprocal", {root})}) : d.node("Div", {x, root});
  for (const char* op : {"Mul", "Add"}) {
    const Dims dims = d.dims_of(x);
    if (!d.maybe())
      x = in_either_order(d, op, x,
                          d.constant(d.ranged(d.maybe() ? d.broadcastable_to(dims) : Dims{dims.back()}, 0.5, 2)));
  }
}

void activation_like(Draft& d, Op /*name*/) {
  Value* x = input_with_equal_axes(d, 1);
  const auto near = [&](double value) { return number(d, value * d.pick({1.0, 1.0, 1.0, 1.002, 1.5})); };
  Value* gate = nullptr;
  switch (d.between(0, 3)) {
    case 0: gate = d.node("Sigmoid", {d.maybe() ? in_either_order(d, "Mul", x, near(1.702)) : x}); break;
    case 1:
      gate = in_either_order(d, "Add", d.node("Erf", {d.node("Div", {x, near(std::numbers::sqrt2)})}), near(1));
      x = in_either_order(d, "Mul", x, near(0.5));
      break;
    case 2:
      gate = d.node("Clip", {d.node("Add", {x, near(3)}), d.scalar(0), d.scalar(d.pick({6.0, 5.0}))});
      gate = d.node("Div", {gate, near(6)});
      break;
    default: gate = d.node("Tanh", {d.node("Log", {d.node("Add", {d.node("Exp", {x}), near(1)})})});
  }
  in_either_order(d, "Mul", x, gate);
}

void softmax_like(Draft& d, Op /*name*/) {
  Value* x = input_with_equal_axes(d);
  const int64_t rank = std::ssize(d.dims_of(x));
  if (d.maybe()) x = d.node("Sub", {x, reduced(d, "ReduceMax", x, {d.axis(rank)})});
  x = d.node("Exp", {x});
  d.node("Div", {x, reduced(d, "ReduceSum", x, {d.axis(rank)})});
}

void attention_like(Draft& d, Op /*name*/) {
  const Dims dims(4, d.pick({2, 4, 8}));
  const auto side = [&] { return d.maybe() ? transposed(d, d.input(d.data(dims))) : d.input(d.data(dims)); };
  Value* x = d.node("MatMul", {side(), side()});
  for (int64_t steps = d.between(0, 2); steps > 0; --steps) x = scaled(d, x);
  d.node("MatMul", {d.node("Softmax", {x}, {d.optional("axis", {d.axis(4)})}), side()});
}

void casts(Draft& d, Op /*name*/) {
  // Floats stay within every integer type's range, since ONNX leaves a cast from outside it undefined.
  Value* x = d.input(d.ranged(d.dims(1, 2), is_float(d.type()) ? 0 : -3000, is_float(d.type()) ? 100 : 3000));
  for (int64_t steps = d.between(1, 2); steps > 0; --steps)
    x = cast_to(d, x, d.pick({kInt32, kInt64, kBool, is_float(d.type()) ? kFloat64 : kInt16, kInt8, kUint8}));
  x = cast_to(d, x, d.pick({d.type(), kFloat32}));
  if (d.maybe()) d.node("Add", {x, x});
}

Value* neutral(Draft& d, Value* x) {
  const std::string op = d.pick({"Add", "Mul", "Sub", "Div", "Max"});
  Value* other = number(d, d.pick({op == "Mul" || op == "Div" ? 1.0 : 0.0, 2.0, -1.0, 3.0}));
  return op == "Div" ? d.node(op, {x, other}) : in_either_order(d, op, x, other);
}

Value* moved(Draft& d, Value* x) {
  const Dims dims = d.dims_of(x);
  const int64_t axis = d.axis(std::ssize(dims));
  switch (d.between(0, 5)) {
    case 0: return d.node("Reshape", {x, d.list(d.pick({Dims{-1, dims.back()}, Dims{0, -1}, Dims{dims[0], 1, -1}}))});
    case 1: return d.node("Unsqueeze", {x}, {{"axes", Dims{axis}}});
    case 2: return d.node("Concat", {x, d.maybe() ? x : d.node("Neg", {x})}, {{"axis", axis}});
    case 3: return d.node("Gather", {x, d.list(d.pick({Dims{0}, Dims{-1}, Dims{1, 0}, Dims{0, 1}}))}, {{"axis", axis}});
    case 4:
      return d.node("Slice", {x, d.list({d.pick({0, 1, -1})}), d.list({d.pick({INT64_MAX, int64_t{-1}, INT64_MIN})}),
                              d.list({axis}), d.list({d.pick({1, 2, -1})})});
    default: return reduced(d, d.pick({"ReduceSum", "ReduceMax"}), x, {axis});
  }
}

Value* compared(Draft& d, Value* x) {
  Value* test = d.node(d.pick({"Greater", "Less", "Equal"}), {x, number(d, d.pick({0.0, 1.0}))});
  return d.node("Where", {d.maybe() ? d.node("Not", {test}) : test, x, d.maybe() ? d.node("Neg", {x}) : number(d, 0)});
}

void chain(Draft& d, Op name) {
  Value* x = input_with_equal_axes(d, 1);
  for (int64_t steps = d.between(2, 5); steps > 0; --steps) {
    const auto smooth = is_float(d.type()) ? d.pick({activation, scaled}) : neutral;
    x = name == "Move+Move" ? d.pick({transposed, moved, moved, smooth})(d, x)
                            : d.pick({neutral, smooth, compared})(d, x);
  }
}

void between_quantizers(Draft& d, Op /*name*/) {
  Value* x = requantized(d, input_with_equal_axes(d));
  x = d.pick({activation, scaled, transposed, moved, requantized})(d, x);
  if (d.maybe())
    x = in_either_order(d, d.pick({"Add", "Mul"}), requantized(d, x), requantized(d, d.input(d.data(d.dims_of(x)))));
  requantized(d, x);
}

const std::vector kFloats{kFloat32, kFloat16};

const Recipes kFusionsRecipes{
    {"Pad+Window", pad_then, 0, kFloats},
    {"Conv+Elementwise", conv_then, 0, kFloats},
    {"MatMul+Neighbours", matmul_among, 0, kFloats},
    {"Norm+Lookalikes", norm_like, 0, kFloats},
    {"Activation+Lookalikes", activation_like, 0, kFloats},
    {"Softmax+Lookalikes", softmax_like, 0, {kFloat32}},
    {"Attention+Lookalikes", attention_like, 0, {kFloat32}},
    {"Cast+Cast", casts, 0, {kFloat32, kInt32, kInt64}},
    {"Elementwise+Elementwise Move+Move", chain, 0, {kFloat32, kInt32}},
    {"Quantize+Dequantize", between_quantizers, 0, {kFloat32}},
};

}  // namespace
}  // namespace assay::conform
