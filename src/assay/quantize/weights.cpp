#include "assay/quantize/weights.h"

#include <algorithm>
#include <cmath>

#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::quantize {
namespace {

// A quantised bias stays below this, which leaves room in int32 for the sum of products and the bias correction.
constexpr double kLargestBias = 0x1p29;
constexpr float kSmallestWeightScale = 1e-20F;  // A product of two scales must not underflow.

float rounded(float weight, float scale, float low, float high) {
  return std::clamp(std::nearbyint(weight / scale), low, high);
}

// With only 16 levels, clipping a block's largest weights can lower its squared error, so smaller scales are tried.
void narrow_scales(const Layer& layer, const std::vector<float>& weights, int64_t block, std::vector<float>& scales) {
  const std::vector<float> widest = scales;
  std::vector<float> least(scales.size(), INFINITY);
  for (const float share : {1.0F, 0.94F, 0.88F, 0.82F, 0.76F}) {
    std::vector<float> errors(scales.size());
    layer.for_each_weight([&, outputs = layer.outputs()](int64_t i, int64_t output, int64_t input) {
      const int64_t at = (input / block * outputs) + output;
      const float error = weights[i] - (share * widest[at] * rounded(weights[i], share * widest[at], -8, 7));
      errors[at] += error * error;
    });
    for (size_t at = 0; at < scales.size(); ++at) {
      if (errors[at] < least[at]) std::tie(least[at], scales[at]) = std::pair(errors[at], share * widest[at]);
    }
  }
}

}  // namespace

Weights quantize_weights(const Layer& layer, const WeightRule& rule) {
  const std::vector<float> weights = floats_of(*layer.weight);
  const int64_t outputs = layer.outputs();
  const bool is_blocked = rule.block > 0;
  const auto place = [&](int64_t output, int64_t input) {
    return is_blocked ? (input / rule.block * outputs) + output : output;
  };
  const auto high = static_cast<float>(is_blocked ? 7 : rule.levels);
  const Dims scale_dims = is_blocked ? Dims{layer.inputs() / rule.block, outputs} : Dims{outputs};
  std::vector<float> scales(count_of(scale_dims, 0, std::ssize(scale_dims)), kSmallestWeightScale);
  layer.for_each_weight([&](int64_t i, int64_t output, int64_t input) {
    float& scale = scales[place(output, input)];
    scale = std::max(scale, std::abs(weights[i]) / high);
  });
  if (is_blocked) narrow_scales(layer, weights, rule.block, scales);

  Weights result;
  if (layer.bias() != nullptr) result.bias = floats_of(*layer.bias());
  for (size_t i = 0; i < result.bias.size() && rule.input_scale > 0; ++i)
    scales[i] = std::max(scales[i], static_cast<float>(std::abs(result.bias[i]) / rule.input_scale / kLargestBias));
  const bool corrects = !rule.means.empty() && layer.bias_node != nullptr;
  std::vector<double> shifts(outputs);
  result.integers = Tensor::uninitialized(DType::kInt8, layer.dims());
  auto* integers = result.integers.mutable_data<int8_t>();
  layer.for_each_weight([&](int64_t i, int64_t output, int64_t input) {
    const float scale = scales[place(output, input)];
    const float integer = rounded(weights[i], scale, is_blocked ? -8 : -high, high);
    integers[i] = static_cast<int8_t>(integer);
    if (corrects) shifts[output] += (weights[i] - (integer * scale)) * rule.means[input];
  });
  if (corrects) result.bias.resize(outputs);
  for (size_t i = 0; i < result.bias.size(); ++i) result.bias[i] += static_cast<float>(shifts[i]);
  if (is_blocked && layer.axis == 0) result.integers = transpose(result.integers, Dims{1, 0});
  if (is_blocked) result.integers = convert(result.integers, DType::kInt4);
  result.scales = tensor_from(scales, scale_dims);
  return result;
}

}  // namespace assay::quantize
