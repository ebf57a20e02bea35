#include <numbers>
#include <ranges>

#include "assay/convert/steps.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

// Decompositions of operators for which ONNX has no function body, or a longer one that engines do not fuse again.
namespace assay::conversion {
namespace {

Values norm(Writer& w, const Step& s) {
  const DType dtype = w.patch.dtype(s.input(0));
  const int64_t rank = w.rank(s.input(0));
  const int64_t axis = ops::axis_in(s.get<int64_t>("axis", -1), rank);
  const Attribute axes{"axes", Dims(std::from_range, std::views::iota(axis - rank, int64_t{0}))};
  Value* x = w.cast(s.input(0), bits_of(dtype) < 32 ? DType::kFloat32 : dtype);
  Value* mean = s.op_type == "LayerNormalization" ? w("ReduceMean", {x}, {axes}) : nullptr;
  if (mean != nullptr) x = w("Sub", {x, mean});
  Value* variance = w("ReduceMean", {w("Pow", {x, w.number(x, 2)})}, {axes});
  Value* deviation = w("Sqrt", {w("Add", {variance, w.number(x, s.get("epsilon", 1e-5F))})});
  Value* y = w("Mul", {w.cast(w("Div", {x, deviation}), w.patch.dtype(s.input(1))), s.input(1)});
  if (s.input(2) != nullptr) y = w("Add", {y, s.input(2)});
  if (s.outputs == 1) return {y};
  return {y, w.cast(mean, DType::kFloat32), w.cast(w("Reciprocal", {deviation}), DType::kFloat32)};
}

Value* gelu(Writer& w, const Step& s) {
  Value* x = s.input(0);
  if (s.get<std::string>("approximate", "none") != "tanh") {
    Value* curve = w("Erf", {w("Div", {x, w.number(x, std::numbers::sqrt2)})});
    return w("Mul", {w("Mul", {x, w("Add", {curve, w.number(x, 1)})}), w.number(x, 0.5)});
  }
  Value* cubic = w("Add", {x, w("Mul", {w("Pow", {x, w.number(x, 3)}), w.number(x, 0.044715)})});
  Value* curve = w("Tanh", {w("Mul", {cubic, w.number(x, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)})});
  return w("Mul", {w("Mul", {x, w.number(x, 0.5)}), w("Add", {curve, w.number(x, 1)})});
}

// exp(x) − 1 = tanh(x/2) · (exp(x) + 1), in which nothing cancels.
Value* exp_minus_one(Writer& w, Value* x) {
  return w("Mul", {w("Tanh", {w("Mul", {x, w.number(x, 0.5)})}), w("Add", {w("Exp", {x}), w.number(x, 1)})});
}

// Near zero, log(1 + x) = 2 · atanh(x / (2 + x)) keeps the digits that 1 + x loses.
Value* log_one_plus(Writer& w, Value* x) {
  Value* near = w("Mul", {w("Atanh", {w("Div", {x, w("Add", {x, w.number(x, 2)})})}), w.number(x, 2)});
  Value* far = w("Log", {w("Add", {x, w.number(x, 1)})});
  return w("Where", {w("Less", {w("Abs", {x}), w.number(x, 0.5)}), near, far});
}

Value* triangle(Writer& w, const Step& s) {
  rewrite::Patch& p = w.patch;
  const auto scalar = [&](int64_t value) { return p.number(DType::kInt64, static_cast<double>(value)); };
  Value* shape = w("Shape", {s.input(0)});
  const auto positions = [&](int64_t axis) {
    return w("Range", {scalar(0), w("Gather", {shape, scalar(axis)}), scalar(1)});
  };
  Value* above = w("Sub", {positions(-1), w("Unsqueeze", {positions(-2), p.integers({1})})});
  Value* diagonal = s.input(1) != nullptr ? s.input(1) : scalar(0);
  Value* is_cut = w(s.get<int64_t>("upper", 1) != 0 ? "Less" : "Greater", {above, diagonal});
  if (p.dtype(s.input(0)) == DType::kBool) return w("And", {w("Not", {is_cut}), s.input(0)});
  return w("Where", {is_cut, w.number(s.input(0), 0), s.input(0)});
}

Value* extreme(Writer& w, const Values& operands, bool is_max) {
  Value* result = operands.at(0);
  for (Value* other : operands | std::views::drop(1)) {
    if (other != nullptr) result = w("Where", {w(is_max ? "Less" : "Greater", {result, other}), other, result});
  }
  return result;
}

}  // namespace

std::optional<Values> decompose(Writer& w, const Step& s) {
  Value* x = s.input(0);
  if (s.op_type == "LayerNormalization" || s.op_type == "RMSNormalization") return norm(w, s);
  if (s.op_type == "Gelu") return Values{gelu(w, s)};
  if (s.op_type == "Expm1") return Values{exp_minus_one(w, x)};
  if (s.op_type == "Log1p") return Values{log_one_plus(w, x)};
  if (s.op_type == "Trilu") return Values{triangle(w, s)};
  if (s.op_type == "CastLike") return Values{w.cast(x, w.patch.dtype(s.input(1)))};
  if (!is_integer(w.patch.dtype(x))) return std::nullopt;
  if (s.op_type == "Max" || s.op_type == "Min") return Values{extreme(w, s.inputs, s.op_type == "Max")};
  if (s.op_type == "Relu") return Values{extreme(w, {x, w.number(x, 0)}, true)};
  if (s.op_type == "Clip") return Values{extreme(w, {extreme(w, {x, s.input(1)}, true), s.input(2)}, false)};
  if (s.op_type == "GreaterOrEqual" || s.op_type == "LessOrEqual")
    return Values{w("Not", {w(s.op_type == "LessOrEqual" ? "Greater" : "Less", s.inputs)})};
  return std::nullopt;
}

}  // namespace assay::conversion
