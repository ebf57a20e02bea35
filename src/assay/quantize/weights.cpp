#include "assay/quantize/weights.h"

#include <algorithm>
#include <cmath>

#include "assay/base/parallel.h"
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

// The steps of each row, with as many in a byte as fit.
Tensor packed_rows(const std::vector<uint8_t>& steps, int64_t rows, int64_t bits) {
  const int64_t columns = std::ssize(steps) / rows;
  Tensor packed = Tensor::zeros(DType::kUint8, {rows, ceil_div(columns * bits, 8)});
  for (int64_t row = 0; row < rows; ++row) {
    uint8_t* bytes = packed.mutable_data<uint8_t>() + (row * packed.dims()[1]);
    for (int64_t i = 0; i < columns; ++i) bytes[i * bits / 8] |= steps[(row * columns) + i] << (i * bits % 8);
  }
  return packed;
}

}  // namespace

Weights quantize_weights(const Layer& layer, const WeightRule& rule) {
  const std::vector<float> weights = floats_of(*layer.weight);
  const int64_t outputs = layer.outputs();
  const auto high = static_cast<float>(rule.levels);
  std::vector<float> scales(outputs, kSmallestWeightScale);
  layer.for_each_weight([&](int64_t i, int64_t output, int64_t /*input*/) {
    scales[output] = std::max(scales[output], std::abs(weights[i]) / high);
  });

  Weights result;
  if (layer.bias() != nullptr) result.bias = floats_of(*layer.bias());
  for (size_t i = 0; i < result.bias.size() && rule.input_scale > 0; ++i)
    scales[i] = std::max(scales[i], static_cast<float>(std::abs(result.bias[i]) / rule.input_scale / kLargestBias));
  const bool corrects = !rule.means.empty() && layer.bias_node != nullptr;
  std::vector<double> shifts(outputs);
  result.integers = Tensor::uninitialized(DType::kInt8, layer.dims());
  auto* integers = result.integers.mutable_data<int8_t>();
  layer.for_each_weight([&](int64_t i, int64_t output, int64_t input) {
    const float integer = rounded(weights[i], scales[output], -high, high);
    integers[i] = static_cast<int8_t>(integer);
    if (corrects) shifts[output] += (weights[i] - (integer * scales[output])) * rule.means[input];
  });
  if (corrects) result.bias.resize(outputs);
  for (size_t i = 0; i < result.bias.size(); ++i) result.bias[i] += static_cast<float>(shifts[i]);
  result.scales = tensor_from(scales, {outputs});
  return result;
}

Weights weights_from(const Layer& layer, const Blocks& blocks, bool packs, std::span<const double> means) {
  const int64_t outputs = layer.outputs();
  const int64_t inputs = layer.inputs();
  const auto [block, bits, has_signed_scales] = blocks.rule;
  Weights result{.scales = tensor_from(blocks.scales, {outputs, inputs / block}), .blocks = blocks.rule};
  if (layer.bias() != nullptr) result.bias = floats_of(*layer.bias());
  if (!means.empty() && layer.bias_node != nullptr) {
    result.bias.resize(outputs);
    layer.for_each_weight([&, weights = floats_of(*layer.weight)](int64_t i, int64_t output, int64_t input) {
      const int64_t at = (output * inputs) + input;
      const float kept = static_cast<float>(blocks.steps[at] - blocks.rule.zero()) * blocks.scales[at / block];
      result.bias[output] += static_cast<float>((weights[i] - kept) * means[input]);
    });
  }
  if (packs) {
    result.integers = packed_rows(blocks.steps, outputs, bits).reshaped({outputs, inputs / block, block * bits / 8});
    result.is_packed = true;
    return result;
  }
  Tensor centred = Tensor::uninitialized(DType::kInt8, {outputs, inputs});
  std::ranges::transform(blocks.steps, centred.mutable_data<int8_t>(),
                         [&](uint8_t step) { return static_cast<int8_t>(step - blocks.rule.zero()); });
  result.integers = convert(transpose(centred, Dims{1, 0}), DType::kInt4);
  result.scales = transpose(result.scales, Dims{1, 0});
  return result;
}

}  // namespace assay::quantize
