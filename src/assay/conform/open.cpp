#include "assay/conform/open.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/interp/evaluate.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::conform {
namespace {

bool is_among(const Node& node, std::string_view names) { return names.contains(text(" {} ", node.op_type)); }

constexpr std::string_view kSingleSteps =
    " Abs Add BitCast Cast CastLike Ceil Div Dropout Equal Floor Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual "
    "Mul "
    "Neg Reciprocal Round Sqrt Sub Where ";
constexpr std::string_view kOrderings =
    " ArgMax ArgMin Clip GlobalMaxPool Hardmax Max MaxPool MaxRoiPool Min NonZero QuantizeLinear ReduceMax ReduceMin "
    "Relu Sign ThresholdedRelu TopK Unique ";
// These unary functions have undisputed limits at infinity.
constexpr std::string_view kFunctions = " Acosh Asinh Atan Erf Exp Expm1 Log Log1p Sigmoid Softplus Tanh ";
// On integers these have one right result, unless it overflows.
constexpr std::string_view kExactOnIntegers =
    " Abs Add CumProd CumSum Div Einsum Gemm Loop MatMul Mod Mul Neg Pow PRelu ReduceL1 ReduceProd ReduceSum "
    "ReduceSumSquare Scan ScatterElements ScatterND Sub ";
constexpr std::string_view kRoundedOnIntegers = " Erf ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMean Resize Shrink ";
constexpr std::string_view kDefinedOnEmpty =
    " Concat Einsum Gemm MatMul Pad ReduceL1 ReduceL2 ReduceProd ReduceSum ReduceSumSquare Shape Size ";

// Decides whether ONNX leaves one node's result unspecified for the inputs that it has in a case.
class UnspecifiedResultCheck {
 public:
  UnspecifiedResultCheck(const Node& node, const Case& example) : node_(node), example_(example) {
    for (const Value* input : node.inputs()) {
      if (const Tensor tensor = tensor_in(example, input); is_numeric(tensor.dtype())) inputs_.push_back(tensor);
    }
    result_ = tensor_in(example, node.outputs()[0]);
  }

  [[nodiscard]] std::string why_open(double right, double got) const {
    if (inputs_.empty()) return {};
    if (inputs_[0].size() == 0 && result_.size() > 0 && !is_among(node_, kDefinedOnEmpty))
      return "ONNX does not say what the operator makes of no values";
    if (node_.op_type.starts_with("Cast") && is_float(inputs_[0].dtype()) && is_integer(result_.dtype()) &&
        leaves_range(inputs_[0], result_.dtype()))
      return "the cast of a float that is out of the integer's range is undefined";
    if (node_.is("DynamicQuantizeLinear") && statistics_of(inputs_[0]).min == 0 && statistics_of(inputs_[0]).max == 0)
      return "ONNX's formula divides by a range of zero";
    return is_integer(inputs_[0].dtype()) ? on_integers(right, got) : on_floats(right, got);
  }

 private:
  static bool leaves_range(const Tensor& values, DType dtype) {
    return std::ranges::any_of(numbers_of(values), [&](double x) {
      return !(std::trunc(x) >= lowest_of(dtype) && std::trunc(x) < highest_of(dtype) + 1);
    });
  }

  template <class Test>
  [[nodiscard]] bool has_float(const Test& test) const {
    return std::ranges::any_of(inputs_, [&](const Tensor& tensor) {
      return is_float(tensor.dtype()) && std::ranges::any_of(numbers_of(tensor), [&](double x) {
               return test(std::abs(x), format_of(tensor.dtype()));
             });
    });
  }

  [[nodiscard]] std::string on_floats(double right, double got) const {
    if (is_single_step(node_, example_.model)) return {};
    if (has_float([](double x, const FloatFormat&) { return std::isnan(x); }))
      return "ONNX does not say what the operator makes of NaN";
    if (node_.is("Clip") && inputs_.size() < 3 && std::isinf(right) != std::isinf(got))
      return "a bound that is left out is the largest number in ONNX's text, and none in its function body";
    if (node_.is("MeanVarianceNormalization") && std::isnan(got) && right == 0)
      return "a variance of zero is divided by in ONNX's text, and not in its function body";
    if (is_among(node_, kOrderings)) return {};
    if (std::isnan(right)) return "the operator has no value there";
    if (is_among(node_, kFunctions)) return {};
    if (has_float([](double x, const FloatFormat&) { return std::isinf(x); }))
      return "ONNX does not say what the operator makes of an infinity";
    // A product of two extreme values, or of many ordinary ones, overflows or underflows the type.
    const bool is_lost = !std::isfinite(got) || got == 0;
    const auto is_extreme = [&](double x, const FloatFormat& format) {
      const bool counts = is_lost || format.exponent_bits > 5;
      return counts && (x > std::sqrt(format.largest()) / 8 || (x > 0 && x < std::sqrt(format.smallest_normal())));
    };
    if (has_float(is_extreme) || (is_lost && node_.op_type.ends_with("Prod")) || std::isinf(right))
      return "a step on the way may leave the type's range, and ONNX does not fix the steps";
    return {};
  }

  [[nodiscard]] std::string on_integers(double right, double got) const {
    const bool is_rounded = is_among(node_, kRoundedOnIntegers) || (node_.is("Pow") && is_float(inputs_[1].dtype()));
    if (!is_rounded && !is_among(node_, kExactOnIntegers)) return {};
    if (node_.op_type.starts_with("Scatter") && is_single_step(node_, example_.model)) return {};
    if (is_among(node_, " Div Mod ") && std::ranges::contains(integers_of(inputs_[1]), 0))
      return "an integer division by zero is undefined";
    if (is_rounded && (std::abs(right - got) <= 1 || node_.is("ReduceLogSumExp")))
      return "ONNX does not say how a result that is no integer is rounded";
    return overflows(is_rounded) ? "the integers overflow, which ONNX leaves undefined" : "";
  }

  [[nodiscard]] bool overflows(bool is_rounded) const {
    const DType dtype = inputs_[0].dtype();
    if (node_.is("Mod")) return false;
    if (is_rounded || !node_.subgraphs().empty()) {
      // Their steps are not fixed: a sum of squares or of exponentials may be among them.
      const Statistics s = statistics_of(inputs_.back().dtype() == dtype && !is_rounded ? inputs_.back() : inputs_[0]);
      const double size = std::max(-s.min, s.max);
      if (size * size * static_cast<double>(inputs_[0].size() + 8) > highest_of(dtype)) return true;
      if (!node_.subgraphs().empty()) return is_unsigned(dtype);
    }
    // With terms of both signs, a partial result may be as large as the result on their magnitudes.
    const bool has_steps = !is_single_step(node_, example_.model) && !is_among(node_, " Pow PRelu ");
    return leaves_range(in_float64(false), dtype) ||
           (has_steps && !is_rounded && leaves_range(in_float64(true), dtype));
  }

  [[nodiscard]] Tensor in_float64(bool of_magnitudes) const {
    const auto starts = [&](const char* family) { return node_.op_type.starts_with(family); };
    const bool has_indices = starts("Cum") || starts("Reduce") || starts("Resize") || starts("Scatter");
    interp::Frame frame;
    for (const auto& [i, input] : node_.inputs() | std::views::enumerate) {
      if (input == nullptr) continue;
      Tensor tensor = tensor_in(example_, input);
      if (i == 0 || !has_indices || (i == 2 && starts("Scatter"))) {
        std::vector<double> values = numbers_of(tensor);
        for (double& x : values) x = of_magnitudes ? std::abs(x) : x;
        tensor = tensor_of(DType::kFloat64, tensor.dims(), values);
      }
      frame.set(*input, Estimate(tensor));
    }
    return interp::evaluate(node_, frame, {example_.model})[0].values;
  }

  const Node& node_;
  const Case& example_;
  std::vector<Tensor> inputs_;
  Tensor result_;
};

}  // namespace

Tensor tensor_in(const Case& example, const Value* value) {
  if (value == nullptr) return {};
  return value->constant() != nullptr ? *value->constant() : example.values.at(value->name);
}

bool is_single_step(const Node& node, const Model& model) {
  return is_among(node, kSingleSteps) || (interp::only_moves(node, model) && node.attribute("reduction") == nullptr);
}

std::string why_open(const Node& node, const Case& example, double right, double got) {
  return UnspecifiedResultCheck(node, example).why_open(right, got);
}

}  // namespace assay::conform
