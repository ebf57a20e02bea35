#include <utility>

#include "assay/conform/recipe.h"

namespace assay::conform {
namespace {

using Op = const std::string&;
using enum DType;

Value* any_input(Draft& d) { return d.input(d.data(d.dims(0, 4))); }

// At most one of the operands is a constant.
std::vector<Value*> operands(Draft& d, int64_t count) {
  const Dims whole = d.dims(0, 4);
  const int64_t constant = d.between(-1, count > 1 ? count - 1 : -1);
  std::vector<Value*> values;
  for (int64_t i = 0; i < count; ++i) {
    const Tensor data = d.data(d.broadcastable_to(whole));
    values.push_back(i == constant ? d.constant(data) : d.input(data));
  }
  return values;
}

void unary(Draft& d, Op op) {
  Value* x = any_input(d);
  d.node(op, {x},
         {d.optional("alpha", {0.5, 2.0, 0.125}), d.optional("beta", {0.25, 0.75}), d.optional("gamma", {2.0, 0.5}),
          d.optional("approximate", {"tanh", "none"}), d.optional("lambd", {1.5, 1.0}), d.optional("bias", {1.0, 2.0}),
          d.flag("detect_negative"), d.flag("detect_positive")});
}

// Most ordinary values lie outside the domain of these operators.
void within_domain(Draft& d, Op op) {
  const Dims dims = d.dims(0, 3);
  const bool is_from_one = op == "Acosh";
  d.node(op, {d.input(d.maybe() ? d.data(dims) : d.ranged(dims, is_from_one ? 1 : -1, is_from_one ? 50 : 1))});
}

void power(Draft& d, Op op) {
  const Dims whole = d.dims(0, 3);
  const DType other = d.type_for(op, 1);
  Value* base = d.input(d.data(whole));
  if (d.maybe()) {
    d.node(op, {base,
                d.operand(is_float(other) ? d.data(d.broadcastable_to(whole), other) : d.ranged(whole, 0, 5, other))});
    return;
  }
  d.node(op,
         {base, d.scalar(is_float(other) ? d.pick({2.0, 0.5, 3.0, -1.0, -0.5, 1.0, 0.0}) : d.pick({2.0, 3.0, 1.0, 0.0}),
                         other)});
}

void shift(Draft& d, Op op) {
  const Dims whole = d.dims(0, 3);
  // Only from opset 28 on does ONNX say what a shift beyond the type's width gives.
  const int beyond = d.opset() >= 28 ? 2 : 0;
  const double least = is_signed(d.type()) ? -beyond : 0;
  d.node(
      op,
      {d.input(d.data(whole)), d.operand(d.ranged(d.broadcastable_to(whole), least, bits_of(d.type()) - 1 + beyond))},
      {{"direction", std::string(d.pick({"LEFT", "RIGHT"}))}});
}

void clip(Draft& d, Op op) {
  const auto bound = [&] { return d.maybe() ? d.operand(d.data({})) : nullptr; };
  d.node(op, {any_input(d), bound(), bound()});
}

void cast(Draft& d, Op op) {
  const DType to = d.pick({kFloat32, kInt32, kInt64, kFloat16, kFloat64, kBool, kInt8, kUint8, kBfloat16, kInt16,
                           kUint16, kUint32, kUint64, kFloat8E4M3FN, kFloat8E5M2});
  const Attributes::value_type saturates =
      is_float(to) && bits_of(to) == 8 ? d.flag("saturate") : Attributes::value_type();
  if (op == "CastLike") {
    d.node(op, {any_input(d), d.operand(d.ranged({1}, 0, 1, to))}, {saturates});
  } else {
    d.node(op, {any_input(d)}, {{"to", int64_t{std::to_underlying(to)}}, saturates});
  }
}

const Recipes kElementwiseRecipes{
    {"Abs Asinh Atan BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor Gelu HardSigmoid HardSwish Identity IsInf "
     "IsNaN "
     "LeakyRelu Log Log1p Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt "
     "Swish "
     "Tan Tanh ThresholdedRelu",
     unary},
    {"Acos Acosh Asin Atanh", within_domain},
    {"Add And BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Mul Or StringConcat "
     "Sub Xor",
     [](Draft& d, Op op) { d.node(op, operands(d, 2)); }},
    {"Max Mean Min Sum", [](Draft& d, Op op) { d.node(op, operands(d, d.pick({2, 3, 1}))); }},
    {"Mod",
     [](Draft& d, Op op) {
       const bool must_truncate = is_float(d.type()) && d.opset() < 28;
       d.node(op, operands(d, 2), {must_truncate ? Attributes::value_type("fmod", int64_t{1}) : d.flag("fmod")});
     }},
    {"GeGLU SwiGLU",
     [](Draft& d, Op op) {
       const Dims dims = d.dims(0, 3);
       d.node(op, {d.input(d.data(dims)), d.operand(d.data(dims))},
              {d.optional("alpha", {0.5, 2.0}), d.optional("approximate", {"tanh", "none"})});
     }},
    {"Pow", power},
    {"BitShift", shift},
    {"Clip", clip},
    {"PRelu",
     [](Draft& d, Op op) {
       const Dims whole = d.dims(0, 4);
       d.node(op, {d.input(d.data(whole)), d.operand(d.data(d.broadcastable_to(whole)))});
     }},
    {"Where",
     [](Draft& d, Op op) {
       const Dims whole = d.dims(0, 4);
       d.node(op, {d.input(d.data(d.broadcastable_to(whole), kBool)), d.operand(d.data(d.broadcastable_to(whole))),
                   d.operand(d.data(d.broadcastable_to(whole)))});
     },
     1},
    {"Cast CastLike",
     cast,
     0,
     {kFloat32, kFloat16, kBfloat16, kFloat64, kInt8, kInt16, kInt32, kInt64, kUint8, kUint16, kUint32, kUint64, kBool,
      kFloat8E4M3FN, kFloat8E5M2, kInt4, kUint4}},
    {"BitCast",
     [](Draft& d, Op op) {
       const std::map<int, DType> unsigned_types{{8, kUint8}, {16, kUint16}, {32, kUint32}, {64, kUint64}};
       d.node(op, {any_input(d)}, {{"to", int64_t{std::to_underlying(unsigned_types.at(bits_of(d.type())))}}});
     }},
    {"Dropout", [](Draft& d, Op op) { d.node(op, {any_input(d)}, {}, d.opset() > 11 ? d.between(1, 2) : 1); }},
};

}  // namespace
}  // namespace assay::conform
