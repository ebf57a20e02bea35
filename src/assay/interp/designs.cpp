#include "assay/interp/designs.h"

#include <algorithm>
#include <numbers>
#include <ranges>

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
// At a tile's worst corner, the norms of the transforms give 31 for m = 4 and 46 for m = 6, and 5109 with ±3 in place
// of ±1/2. A sixth of that is left, since the sums are shorter than those of a direct convolution.
double winograd_gain(const Arithmetic& own) {
  if (own.winograd <= 2) return 1;
  if (own.winograd <= 4) return 5;
  return own.has_integer_points ? 850 : 8;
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
void add_winograd(const Arithmetic& arithmetic, Estimate& result) {
  const int64_t tile = arithmetic.winograd;
  const Dims& dims = result.dims();
  const std::span own(result.variance.data<double>(), result.variance.size());
  const std::vector<double> spread =
      spread_along(spread_along({own.begin(), own.end()}, dims[3], 1, tile), dims[2], dims[3], tile);
  const double gain = winograd_gain(arithmetic);
  Tensor variance = Tensor::uninitialized(DType::kFloat64, dims);
  for (size_t i = 0; i < own.size(); ++i) variance.mutable_data<double>()[i] = own[i] + gain * gain * spread[i];
  result.variance = std::move(variance);
}

double largest_scale_in(const Node& quantizer) {
  const Value* given = quantizer.inputs().size() > 1 ? quantizer.inputs()[1] : nullptr;
  const Tensor* scale = given != nullptr ? given->constant() : nullptr;
  return scale != nullptr && is_float(scale->dtype()) && scale->size() > 0 ? statistics_of(*scale).max : 0;
}

// 0 unless the value is dequantised.
double largest_scale_of(const Value* value) {
  const Node* producer = value != nullptr ? value->producer() : nullptr;
  return producer != nullptr && producer->is("DequantizeLinear") ? largest_scale_in(*producer) : 0;
}

bool have_same_grid(const Node& quantize, const Node& dequantize) {
  const auto are_same = [](const Value* a, const Value* b) {
    return a == b || (a != nullptr && b != nullptr && a->constant() != nullptr && b->constant() != nullptr &&
                      *a->constant() == *b->constant());
  };
  return std::ranges::equal(quantize.inputs() | std::views::drop(1), dequantize.inputs() | std::views::drop(1),
                            are_same);
}

// The integer kernel whose result the value is, after a pair of quantisers that only rounds it. Null if there is none.
const Node* kernel_before(const Value* value) {
  const Node* dequantize = value != nullptr ? value->producer() : nullptr;
  const Node* quantize = largest_scale_of(value) > 0 ? dequantize->inputs()[0]->producer() : nullptr;
  return quantize != nullptr && is_quantize(*quantize) && is_in_integer_kernel(*quantize) &&
                 have_same_grid(*quantize, *dequantize)
             ? quantize->inputs()[0]->producer()
             : nullptr;
}

// The step of a quantiser that a fused kernel may leave out, by which the node's result is then uncertain. Else 0.
double skipped_step(const Node& node, const Profile& profile) {
  // The kernels before a Concat write straight into its result, whatever else reads theirs.
  if (node.is("Concat") && skips_quantizer(node, profile)) {
    double step = 0;
    for (const Value* input : node.inputs())
      step = std::max(step, kernel_before(input) != nullptr ? largest_scale_of(input) : 0);
    return step;
  }
  // Any other is fused with the kernel before it only as its one reader, and a Mul only where that makes a SiLU.
  const Node* before = node.is("DequantizeLinear") ? kernel_before(node.outputs()[0]) : nullptr;
  const auto is_fused = [&](const Use& use) {
    return skips_quantizer(*use.node, profile) && !use.node->is("Concat") &&
           (!use.node->is("Mul") || before->is("Sigmoid"));
  };
  return before != nullptr && std::ranges::all_of(node.outputs()[0]->uses(), is_fused) ? largest_scale_in(node) : 0;
}

// Whether an engine may compute the node by Winograd's algorithm, if its weights have that shape.
bool suits_winograd(const Node& node, const Dims& weights) {
  const auto are_ones = [&](const char* name) {
    return std::ranges::all_of(attribute_or(node, name, Dims{}), [](int64_t each) { return each == 1; });
  };
  return node.is("Conv") && weights.size() == 4 && weights[1] > 1 && weights[2] * weights[3] > 1 &&
         are_ones("strides") && are_ones("dilations");
}

// One unit of the integer sum, if the node is a product or a mean of quantised tensors. Else 0.
double unit_of_integer_sum(const Node& node, const Frame* frame, const Estimate& result) {
  if (node.is("ReduceMean") && frame != nullptr) {
    const int64_t count = std::max<int64_t>(frame->get(*node.inputs()[0]).values.size(), 1);
    return largest_scale_of(node.inputs()[0]) * static_cast<double>(result.values.size()) / static_cast<double>(count);
  }
  if (!(node.is("Conv") || node.is("MatMul") || node.is("Gemm")) || node.inputs().size() < 2) return 0;
  return largest_scale_of(node.inputs()[0]) * largest_scale_of(node.inputs()[1]);
}

// The one input of a scaling or a shift by constants. Null for any other node.
const Value* scaled_or_shifted_by(const Node& node) {
  if (!(node.is("Add") || node.is("Sub") || node.is("Mul") || node.is("Div") || node.is("BatchNormalization")))
    return nullptr;
  std::vector<const Value*> data = node.dependencies();
  std::erase_if(data, [](const Value* value) { return value->constant() != nullptr; });
  return data.size() == 1 ? data[0] : nullptr;
}

// An engine may fold a shift into the bias of the product before it, and start its sums from that. Each of the n terms
// is then rounded at the size of the shifted result, which adds n·(u·y)²/3. A tap between the two prevents it.
void add_folded_shift(const Node& node, const Frame& frame, const Profile& profile, Estimate& result) {
  const Value* data = node.is("Mul") || node.is("Div") ? nullptr : scaled_or_shifted_by(node);
  if (data == nullptr || !result.variance || !frame.get(*data).variance) return;
  while (data->producer() != nullptr && data->uses().size() == 1 && scaled_or_shifted_by(*data->producer()) != nullptr)
    data = scaled_or_shifted_by(*data->producer());
  const Node* product = data->uses().size() == 1 ? data->producer() : nullptr;
  if (product == nullptr || !(product->is("Conv") || product->is("Gemm") || product->is("MatMul"))) return;
  const Tensor* weights = product->inputs()[1]->constant();
  if (weights == nullptr || weights->rank() < 2 || weights->size() == 0) return;
  const bool has_channels_first = product->is("Conv") || attribute_or(*product, "transB", int64_t{0}) != 0;
  const int64_t terms =
      has_channels_first ? weights->size() / weights->dims()[0] : weights->dims()[weights->rank() - 2];
  const double unit = Rounding(profile, result.dtype, product->op_type).accumulator;
  result.variance = kernels::combine(result.values, result.variance, [&](const Vec& y, const Vec& variance) {
    return add_square(variance, static_cast<double>(terms) / 3, y * unit);
  });
}

}  // namespace

bool skips_quantizer(const Node& node, const Profile& profile) {
  const Allowance* allowance = profile.allowance_for(node.op_name(), DType::kInt8);
  return allowance != nullptr && allowance->skips_quantizer;
}

double slack_of_sum(const Node& node, const Frame& frame, const Profile& profile) {
  if (!profile.rounds_twice || !(node.is("QLinearConv") || node.is("QLinearMatMul"))) return 0;
  const auto scales = [&](size_t i) {
    const Value* given = i < node.inputs().size() ? node.inputs()[i] : nullptr;
    return given != nullptr && frame.get(*given) ? statistics_of(frame.get(*given).values) : Statistics();
  };
  return scales(6).min > 0 ? kUnitsOfSumMissed * scales(1).max * scales(4).max / scales(6).min : 0;
}

std::optional<Profile> as_matrix_product(const Node& node, const Frame& frame, const Profile& profile) {
  if (profile.families.empty() || !node.is("Conv") || node.inputs().empty() || node.inputs()[0] == nullptr)
    return std::nullopt;
  const Estimate x = frame.get(*node.inputs()[0]);
  if (!x.values.is_array() || x.values.rank() < 3 || count_of(x.dims(), 2, x.values.rank()) != 1) return std::nullopt;
  const Estimate w =
      node.inputs().size() > 1 && node.inputs()[1] != nullptr ? frame.get(*node.inputs()[1]) : Estimate();
  if (!w.values.is_array() || w.values.rank() < 3 || count_of(w.dims(), 2, w.values.rank()) != 1) return std::nullopt;
  const FloatFormat factors = profile.arithmetic_of("Gemm", x.dtype).factors;
  Arithmetic own = profile.arithmetic_of("Conv", x.dtype);
  if (factors.unit_roundoff() <= own.factors.unit_roundoff()) return std::nullopt;
  own.factors = factors;
  Profile changed = profile;
  changed.families[{Family::kConv, x.dtype}] = own;
  return changed;
}

void apply_designs(const Node& node, const Frame* frame, const ops::RoundingMode& rounding_mode, Estimate& result) {
  const Profile* profile = rounding_mode.profile;
  if (profile == nullptr || !result || !is_float(result.dtype) || !result.values.is_array()) return;
  if (frame != nullptr && rounding_mode.computes_variance()) add_folded_shift(node, *frame, *profile, result);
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
    add_winograd(own, result);
  if (const Allowance* allowance = profile->allowance_for(node.op_name(), dtype)) add_allowance(*allowance, result);
  // The value before the quantiser is within half a step. The bar has √2 times that, since a sum of two such
  // values takes their errors for independent.
  if (const double step = rounding_mode.in_integers ? skipped_step(node, *profile) : 0; step > 0)
    add_allowance({.absolute = step / std::numbers::sqrt2 / kBar}, result);
  // The quantiser that follows takes a value within the bar for a near tie.
  if (const double unit = profile->rounds_twice ? unit_of_integer_sum(node, frame, result) : 0; unit > 0)
    add_allowance({.absolute = kUnitsOfSumMissed * unit / kBar}, result);
}

}  // namespace assay::interp
