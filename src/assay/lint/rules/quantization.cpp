#include <algorithm>
#include <cmath>

#include "assay/lint/rule.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::lint {
namespace {

constexpr double kSameScale = 1e-3;  // relative; a scale may have been rounded to float16

const Node* producer_of(const Node& node, size_t input, std::string_view op_type) {
  const Value* value = input < node.inputs().size() ? node.inputs()[input] : nullptr;
  return value != nullptr && value->producer() != nullptr && value->producer()->op_type == op_type ? value->producer()
                                                                                                   : nullptr;
}

// A zero point that is left out is 0. Empty if it is not a constant.
std::vector<double> parameter(const Check& c, const Node& node, size_t input) {
  if (input >= node.inputs().size() || node.inputs()[input] == nullptr) return {0};
  const Tensor tensor = c.constant(node, input);
  return tensor ? numbers_of(tensor) : std::vector<double>();
}

// The first pair of elements that differ. A list of one element is broadcast.
std::optional<std::pair<double, double>> difference(const std::vector<double>& a, const std::vector<double>& b) {
  for (size_t i = 0; !a.empty() && !b.empty() && i < std::max(a.size(), b.size()); ++i) {
    const double x = a[i % a.size()];
    const double y = b[i % b.size()];
    if (std::abs(x - y) > kSameScale * std::abs(x)) return std::pair(x, y);
  }
  return std::nullopt;
}

void check_quantize(Check& c, const Node& node) {
  const Tensor scale = c.constant(node, 1);
  if (const Statistics s = scale ? statistics_of(scale) : Statistics(); s.zeros + s.nans + s.infinities > 0) {
    c.report(node, Severity::kError, "its scale is zero or not finite",
             "the tensor was constant or NaN during calibration; calibrate on real inputs, or leave it in float");
  }
  if (node.outputs().empty() || node.outputs()[0] == nullptr) return;
  for (const auto& [reader, index] : node.outputs()[0]->uses()) {
    if (reader->is("Add") || reader->is("Sub") || reader->is("Mul") || reader->is("Div")) {
      c.report(*reader, Severity::kWarning, "it computes on quantised integers, without their scale",
               "put a DequantizeLinear between it and the QuantizeLinear");
    }
  }
}

void check_pair(Check& c, const Node& quantize, const Node& dequantize) {
  std::string problem;
  if (const auto scales = difference(parameter(c, quantize, 1), parameter(c, dequantize, 1))) {
    problem = text("the scales {:.6g} and {:.6g}", scales->first, scales->second);
  } else if (const auto zeros = difference(parameter(c, quantize, 2), parameter(c, dequantize, 2))) {
    problem = text("the zero points {} and {}", zeros->first, zeros->second);
  } else if (const auto rank = std::ssize(c.types.known(quantize.inputs()[0]).type.shape.value_or(Shape{}));
             rank > 0 && parameter(c, quantize, 1).size() > 1 &&
             (quantize.integer_or("axis", 1) % rank - dequantize.integer_or("axis", 1) % rank) % rank != 0) {
    problem = text("the axes {} and {}", quantize.integer_or("axis", 1), dequantize.integer_or("axis", 1));
  }
  if (problem.empty()) return;
  c.report({.nodes = {quantize.label, dequantize.label},
            .message = text("{} and {} are a pair, but have {}", quantize.label, dequantize.label, problem),
            .help = "the values come back changed, and engines that fuse the pair take either; give both the same"});
}

void check_bias(Check& c, const Node& node) {
  const Node* x = producer_of(node, 0, "DequantizeLinear");
  const Node* w = producer_of(node, 1, "DequantizeLinear");
  const Node* bias = producer_of(node, 2, "DequantizeLinear");
  if (x == nullptr || w == nullptr || bias == nullptr || c.dtype(*bias, 0) != DType::kInt32) return;
  const std::vector<double> of_input = parameter(c, *x, 1);
  std::vector<double> wanted = parameter(c, *w, 1);
  if (of_input.size() != 1 || node.attribute("alpha") != nullptr) return;
  for (double& scale : wanted) scale *= of_input[0];
  if (const auto scales = difference(wanted, parameter(c, *bias, 1))) {
    c.report(
        node, Severity::kWarning, "the scale of its bias is not that of its input times that of its weights",
        "integer kernels take it to be, so some engines get the bias wrong; `assay verify` shows whether yours does",
        {text("it is {:.6g}, and the product {:.6g}", scales->second, scales->first)});
  }
}

void check_quantization(Check& c) {
  for (const Node* node : c.nodes) {
    if (node->op_type == "QuantizeLinear") check_quantize(c, *node);
    if (node->is("Conv") || node->is("Gemm")) check_bias(c, *node);
    if (node->op_type != "DequantizeLinear") continue;
    const Node* quantize = producer_of(*node, 0, "QuantizeLinear");
    if (quantize != nullptr && !quantize->inputs().empty()) check_pair(c, *quantize, *node);
  }
}

void check_bias_limits(Check& c) {
  for (const Node* node : c.nodes) {
    const bool is_layer = node->is("Conv") || node->is("ConvTranspose") || node->is("Gemm");
    const Node* dequantize = is_layer ? producer_of(*node, 2, "DequantizeLinear") : nullptr;
    Tensor bias = dequantize != nullptr ? c.constant(*dequantize, 0) : Tensor();
    if (node->is("QLinearConv")) bias = c.constant(*node, 8);
    if (node->op_type == "QGemm") bias = c.constant(*node, 6);
    const int64_t lost = bias ? count_at_int32_limits(bias) : 0;
    if (lost == 0) continue;
    c.report(*node, Severity::kError, "its bias has overflowed int32",
             "`assay repair COPY --like MODEL` restores the layer; or quantise with larger scales for tiny weights",
             {text("{} of its {} are at a limit", lost, counted(bias.size(), "value"))});
  }
}

const Register kQuantizationRules{
    {.rule = Rule::kBiasOverflow, .check = check_bias_limits},
    {.rule = Rule::kBrokenQdq, .check = check_quantization},
};

}  // namespace
}  // namespace assay::lint
