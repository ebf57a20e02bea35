#include "assay/interp/designs.h"

#include <algorithm>

#include "assay/ir/attributes.h"
#include "assay/ir/group.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/statistics.h"

namespace assay::interp {
namespace {

using kernels::Vec;

// An error that may be this large everywhere counts as one more σ.
void add_allowance(const Allowance& allowance, Estimate& result) {
  const double least = allowance.absolute + allowance.of_rms * kernels::root_mean_square(result.values);
  const Tensor own = result.variance ? result.variance : Tensor::zeros(DType::kFloat64, result.dims());
  result.variance = kernels::combine(result.values, own, [&](const Vec& y, const Vec& variance) {
    return add_square(0, 1, sqrt(variance) + abs(y) * allowance.relative + least);
  });
}

// By how much the transforms of F(m×m, 3×3) magnify rounding, with the usual points 0, ±1, ±2 and ±1/2.
double winograd_gain(int64_t tile) {
  if (tile <= 2) return 1;
  return tile <= 4 ? 5 : 8;
}

// Each becomes the largest within `reach` places of it, along an axis whose values lie `stride` apart.
std::vector<double> spread_along(const std::vector<double>& values, int64_t size, int64_t stride, int64_t reach) {
  std::vector<double> spread(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t at = i / stride % size;
    for (int64_t step = -std::min(reach, at); step <= std::min(reach, size - 1 - at); ++step)
      spread[i] = std::max(spread[i], values[i + step * stride]);
  }
  return spread;
}

// The transforms mix all the values of a tile, so each result has the rounding of the largest one near it.
void add_winograd(int64_t tile, Estimate& result) {
  const Dims& dims = result.dims();
  const std::span own(result.variance.data<double>(), result.variance.size());
  const std::vector<double> spread =
      spread_along(spread_along({own.begin(), own.end()}, dims[3], 1, tile), dims[2], dims[3], tile);
  const double gain = winograd_gain(tile);
  Tensor variance = Tensor::uninitialized(DType::kFloat64, dims);
  for (size_t i = 0; i < own.size(); ++i) variance.mutable_data<double>()[i] = own[i] + gain * gain * spread[i];
  result.variance = std::move(variance);
}

double largest_scale_of(const Value* value) {
  const Node* producer = value != nullptr ? value->producer() : nullptr;
  if (producer == nullptr || !producer->is("DequantizeLinear") || producer->inputs().size() < 2 ||
      producer->inputs()[1] == nullptr)
    return 0;
  const Tensor* scale = producer->inputs()[1]->constant();
  return scale != nullptr && is_float(scale->dtype()) && scale->size() > 0 ? statistics_of(*scale).max : 0;
}

// Whether the DequantizeLinear follows an integer kernel, with which one of its readers may be fused.
bool may_be_skipped(const Node& node, const Profile& profile) {
  const Node* before = node.is("DequantizeLinear") ? node.inputs()[0]->producer() : nullptr;
  return before != nullptr && is_in_integer_kernel(*before) &&
         std::ranges::any_of(node.outputs()[0]->uses(), [&](const Use& use) {
           const Allowance* allowance = profile.allowance_for(use.node->op_name(), DType::kInt8);
           return allowance != nullptr && allowance->skips_quantizer;
         });
}

// Whether an engine may compute the node by Winograd's algorithm, if its weights have that shape.
bool suits_winograd(const Node& node, const Dims& weights) {
  const auto are_ones = [&](const char* name) {
    return std::ranges::all_of(attribute_or(node, name, Dims{}), [](int64_t each) { return each == 1; });
  };
  return node.is("Conv") && weights.size() == 4 && weights[1] > 1 && weights[2] * weights[3] > 1 &&
         are_ones("strides") && are_ones("dilations");
}

// One unit of the integer sum, if the node is a product of two dequantised tensors. Else 0.
double unit_of_integer_sum(const Node& node) {
  if (!(node.is("Conv") || node.is("MatMul") || node.is("Gemm")) || node.inputs().size() < 2) return 0;
  return largest_scale_of(node.inputs()[0]) * largest_scale_of(node.inputs()[1]);
}

}  // namespace

void apply_designs(const Node& node, const Frame* frame, const ops::RoundingMode& rounding_mode, Estimate& result) {
  const Profile* profile = rounding_mode.profile;
  if (profile == nullptr || !result || !is_float(result.dtype) || !result.values.is_array()) return;
  if (profile->allowances.empty() && profile->families.empty() && !profile->rounds_twice) return;
  const DType dtype = rounding_mode.in_integers ? DType::kInt8 : result.dtype;
  const Arithmetic own = profile->arithmetic_of(node.op_type, dtype);
  if (rounding_mode.kind == ops::RoundingMode::Kind::kImitate && own.storage != profile->storage) {
    result.values = kernels::combine(result.values, result.values, [&](const Vec& y, const Vec&) {
      Vec rounded = Vec::uninitialized(y.size());
      own.storage.round(y.values(), rounded.mutable_values().data(), profile->flushes);
      return rounded;
    });
  }
  if (!rounding_mode.computes_variance()) return;
  if (own.winograd > 0 && frame != nullptr && result.variance && node.is("Conv") &&
      suits_winograd(node, frame->get(*node.inputs()[1]).dims()))
    add_winograd(own.winograd, result);
  if (const Allowance* allowance = profile->allowance_for(node.op_name(), dtype)) add_allowance(*allowance, result);
  // The value before the quantiser is within half a step. The bar has a whole one, since a function of several terms
  // takes their errors for independent.
  if (rounding_mode.in_integers && may_be_skipped(node, *profile))
    add_allowance({.absolute = largest_scale_of(node.outputs()[0]) / kBar}, result);
  // The quantiser that follows takes a value within the bar for a near tie.
  if (const double unit = profile->rounds_twice ? unit_of_integer_sum(node) : 0; unit > 0)
    add_allowance({.absolute = kUnitsOfSumMissed * unit / kBar}, result);
}

}  // namespace assay::interp
