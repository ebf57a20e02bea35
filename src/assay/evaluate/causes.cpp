#include "assay/evaluate/causes.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::evaluate {
namespace {

// A ratio of sizes from which one scale no longer suits both.
constexpr double kUnlike = 6;

// An error that rounding to 16 bits does not cause in the normal range.
constexpr double kLeastUnderflow = 0.01;

double peak_of(std::span<const double> values) {
  double peak = 0;
  for (const double value : values) peak = std::max(peak, std::isfinite(value) ? std::abs(value) : 0);
  return peak;
}

// The channel that dwarfs the middle one, along axis `axis`, and by what factor.
std::pair<int64_t, double> outlier_along(const Tensor& tensor, const std::vector<double>& values, int64_t axis) {
  constexpr int64_t kFewest = 4;
  if (axis < 0 || axis >= tensor.rank() || tensor.dims()[axis] < kFewest ||
      tensor.size() < kFewest * tensor.dims()[axis])
    return {0, 1};
  const int64_t stride = count_of(tensor.dims(), axis + 1, tensor.rank());
  std::vector<double> peaks(tensor.dims()[axis]);
  for (const auto [i, value] : std::views::enumerate(values))
    peaks[i / stride % peaks.size()] = std::max(peaks[i / stride % peaks.size()], std::abs(value));
  const int64_t channel = std::ranges::max_element(peaks) - peaks.begin();
  std::erase(peaks, 0);
  std::ranges::sort(peaks);
  return {channel, peaks.empty() ? 1 : peaks.back() / peaks[(peaks.size() - 1) / 2]};
}

class Diagnoser {
 public:
  Diagnoser(const Layer& layer, const Model& copy, const TensorMap& values) : layer_(layer), exact_(values) {
    TensorMap feeds;
    for (const quantize::Counterpart& input : layer.copied.inputs) {
      const Tensor& given = values.at(input.ours->name);
      feeds[input.theirs->name] = input.our_type == input.their_type ? given : convert(given, input.their_type);
      if (input.their_type == DType::kFloat16) note_half("its input " + input.ours->name, given);
    }
    const std::vector<const Value*> outputs(
        std::from_range, layer.copied.outputs | std::views::transform(&quantize::Counterpart::theirs));
    const auto type_of = [&](const Value& value) {
      return feeds.contains(value.name) ? Type::of(feeds.at(value.name)) : Type();
    };
    values_ = interp::all_values(cut_out(copy, {layer.copied.nodes, outputs, type_of}), feeds);
  }

  Diagnosis run() {
    for (const quantize::Counterpart& output : layer_.copied.outputs) {
      if (output.their_type == DType::kFloat16) note_half("its result", exact_.at(output.ours->name));
    }
    for (const Node* node : layer_.copied.nodes) {
      if (node->op_type == "QuantizeLinear" || node->is("DynamicQuantizeLinear")) note_quantizer(*node);
      if (node->is("Cast") && tensor_of_value(node->outputs()[0]).dtype() == DType::kFloat16)
        note_half(node->inputs()[0]->name, tensor_of_value(node->inputs()[0]));
      if (node->op_type == "DequantizeLinear" && is_constant(*node->inputs()[0]))
        note_stored(*node, tensor_of_value(node->inputs()[0]));
      if ((node->is("MatMulInteger") || node->is("ConvInteger")) && is_constant(*node->inputs()[1]))
        note_stored(*node, tensor_of_value(node->inputs()[1]));
      if (node->op_type == "MatMulNBits")
        note({DamageCause::kRounding, text("its weights are rounded to {} bits", node->integer_or("bits", 4)), 0.1});
    }
    const auto is_half = [](const Value* read) {
      return read->constant() != nullptr && read->constant()->dtype() == DType::kFloat16;
    };
    if (std::ranges::any_of(layer_.copied.nodes | std::views::transform(&Node::dependencies) | std::views::join,
                            is_half)) {
      for (const Value* read : layer_.nodes | std::views::transform(&Node::dependencies) | std::views::join) {
        if (read->constant() != nullptr) note_half("the constant " + read->name, *read->constant());
      }
    }
    if (std::ranges::contains(layer_.copied.outputs, DType::kBfloat16, &quantize::Counterpart::their_type))
      note({DamageCause::kRounding, "it is rounded to bfloat16", 1e-9});
    // A rescaled input, or a bias with the wrong scale, shows only in the result.
    const quantize::Counterpart& result = layer_.copied.outputs[0];
    const Tensor got = tensor_of_value(result.theirs);
    const Tensor& exact = exact_.at(result.ours->name);
    constexpr double kLeastUnexplained = 0.2;
    const double error = is_float(got.dtype()) && got.dims() == exact.dims() ? relative_distance(exact, got) : 0;
    if (worst_.cause != DamageCause::kRounding || !(error > std::max(kLeastUnexplained, 10 * worst_.error)))
      return worst_;
    return {DamageCause::kOther,
            text("its result is off by {:.0f}%, which is far more than its rounding; its weights or its bias differ",
                 100 * error),
            error};
  }

 private:
  [[nodiscard]] Tensor tensor_of_value(const Value* value) const {
    if (value == nullptr) return {};
    if (value->constant() != nullptr) return *value->constant();
    return values_.contains(value->name) ? values_.at(value->name) : Tensor();
  }

  void note(Diagnosis found) {
    if (found.error > worst_.error) worst_ = std::move(found);
  }

  void note_half(const std::string& what, const Tensor& exact) {
    if (!exact.is_array() || exact.dtype() != DType::kFloat32) return;
    const double peak = peak_of(numbers_of(exact));
    if (peak > highest_of(DType::kFloat16))
      return note(
          {DamageCause::kOverflow, text("{} reaches {:.3g} or more, and float16 ends at 65504", what, peak), 2});
    const double error = relative_distance(exact, convert(exact, DType::kFloat16));
    if (error > kLeastUnderflow)
      return note({DamageCause::kUnderflow,
                   text("{} has values of only {:.2g}, and float16's smallest step is 6e-08", what, peak), error});
    note({DamageCause::kRounding, "it is rounded to float16", std::max(error, 1e-9)});
  }

  // Integer weights and biases tell their own story, whatever became of the float ones.
  void note_stored(const Node& reader, const Tensor& integers) {
    if (!is_integer(integers.dtype()) || integers.size() == 0) return;
    if (const int64_t lost = count_at_int32_limits(integers); lost > 0)
      return note({DamageCause::kBiasOverflow,
                   text("its bias overflows int32 in {} of {}", lost, counted(integers.size(), "channel")), 10});
    if (integers.dtype() == DType::kInt32 || integers.size() == 1) return;
    std::vector<double> steps = numbers_of(integers);
    const Tensor zero = tensor_of_value(reader.inputs().size() > 2 ? reader.inputs().back() : nullptr);
    const double middle = zero && zero.size() > 0 ? statistics_of(zero).mean : 0;
    for (double& step : steps) step -= std::round(middle);
    const double peak = peak_of(steps);
    const double size =
        std::sqrt(std::ranges::fold_left(steps, 0.0, [](double sum, double step) { return sum + (step * step); }) /
                  static_cast<double>(steps.size()));
    const double rounding = std::min(0.29 / size, 1.0);
    const double levels = (highest_of(integers.dtype()) - lowest_of(integers.dtype())) / 2;
    if (const auto [clipped, exact_peak] = clipping_of_weights(reader); clipped > 2 * rounding)
      return note({DamageCause::kClippedRange,
                   text("its weights are cut off at {:.0f}% of their largest", 100 * exact_peak), clipped});
    const bool is_at_limit =
        std::ranges::count_if(steps, [&](double step) { return std::abs(step) >= peak - 1; }) * 8 > integers.size() &&
        peak > 32 && integers.size() > 64 * integers.dims().front();
    if (is_at_limit)
      return note(
          {DamageCause::kClippedRange, "over an eighth of its weights are cut off at the ends of their range", 0.3});
    if (peak * 2 * kUnlike < levels)
      return note({DamageCause::kWideRange,
                   text("its weights use only {:g} of the {:.0f} steps on each side of zero", peak, std::floor(levels)),
                   rounding});
    const auto [channel, factor] =
        std::max(outlier_along(integers, steps, 0), outlier_along(integers, steps, integers.rank() == 2 ? 1 : 0),
                 [](auto a, auto b) { return a.second < b.second; });
    if (factor > kUnlike)
      return note({DamageCause::kOutlierChannel,
                   text("its weights share a scale, and channel {} is {:.0f} times as large as most", channel, factor),
                   std::min(0.29 * factor / peak * 3, 1.0)});
    note({DamageCause::kRounding, text("its weights are rounded to {} bits", bits_of(integers.dtype())), rounding});
  }

  // The error of dequantised weights whose peak is well below that of the float ones, and the ratio of the peaks.
  [[nodiscard]] std::pair<double, double> clipping_of_weights(const Node& reader) const {
    const Tensor got = tensor_of_value(reader.outputs()[0]);
    for (const Value* read : layer_.nodes | std::views::transform(&Node::dependencies) | std::views::join) {
      if (read->constant() == nullptr || read->constant()->dims() != got.dims() || !is_float(got.dtype())) continue;
      const double ratio = peak_of(numbers_of(got)) / peak_of(numbers_of(*read->constant()));
      const double error = relative_distance(*read->constant(), got);
      if (ratio < 0.7 && error < 0.9) return {error, ratio};
    }
    return {0, 1};
  }

  // The result of the layer that the quantiser gives, or null.
  [[nodiscard]] const Value* result_from(const Node& quantizer) const {
    for (const quantize::Counterpart& output : layer_.copied.outputs) {
      const Node* last = output.theirs->producer();
      if (last->op_type == "DequantizeLinear" && last->inputs()[0]->producer() == &quantizer) return output.ours;
    }
    return nullptr;
  }

  // The model's own result if the quantiser gives the layer's, since its range may stand in for a Relu.
  [[nodiscard]] Tensor exact_input_of(const Node& quantizer) const {
    if (const Value* result = result_from(quantizer)) return exact_.at(result->name);
    Tensor own = tensor_of_value(quantizer.inputs()[0]);
    const bool drops_relu = std::ranges::any_of(layer_.nodes, [](const Node* node) { return node->is("Relu"); }) &&
                            quantizer.inputs()[0]->producer() != nullptr &&
                            std::ranges::contains(layer_.copied.nodes, quantizer.inputs()[0]->producer());
    if (!drops_relu || !own) return own;
    std::vector<double> values = numbers_of(own);
    for (double& value : values) value = std::max(value, 0.0);
    return tensor_of(DType::kFloat32, own.dims(), values);
  }

  void note_quantizer(const Node& node) {
    const bool is_dynamic = node.is("DynamicQuantizeLinear");
    const Tensor exact = is_dynamic ? tensor_of_value(node.inputs()[0]) : exact_input_of(node);
    const Tensor integers = tensor_of_value(node.outputs()[0]);
    const auto parameter = [&](size_t index) {
      const std::vector<Value*>& values = is_dynamic ? node.outputs() : node.inputs();
      return tensor_of_value(index < values.size() ? values[index] : nullptr);
    };
    if (!exact || !is_integer(integers.dtype()) || parameter(1).size() != 1) return;
    const double step = number_at(parameter(1), 0);
    const double zero = parameter(2) ? number_at(parameter(2), 0) : 0;
    const double low = (lowest_of(integers.dtype()) - zero) * step;
    const double high = (highest_of(integers.dtype()) - zero) * step;
    const std::vector<double> values = numbers_of(exact);
    double clipped = 0;
    double rounded = 0;
    double size = 1e-300;
    for (const double value : values) {
      const double inside = std::clamp(value, std::min(low, high), std::max(low, high));
      clipped += (value - inside) * (value - inside);
      rounded += std::pow(std::remainder(inside, step), 2);
      size += value * value;
    }
    const bool is_input = !std::ranges::contains(layer_.copied.nodes, node.inputs()[0]->producer());
    std::string what = result_from(node) == nullptr && layer_.labels().size() > 1 ? "a tensor in it" : "its result";
    if (is_input) what = "its input";
    if (is_constant(*node.inputs()[0])) what = "its weights";
    const double error = std::sqrt((clipped + rounded) / size);
    const Statistics span = statistics_of(exact);
    if (clipped > 2 * rounded)
      return note({DamageCause::kClippedRange,
                   text("the range of {} is {:.3g} to {:.3g}, and on one sample the values go from {:.3g} to {:.3g}",
                        what, low, high, span.min, span.max),
                   error});
    if (!is_input && note_shared_scale(step)) return;
    if ((span.max - std::min(span.min, 0.0)) * kUnlike < high - low)
      return note(
          {DamageCause::kWideRange,
           text("the range of {} is {:.3g} to {:.3g}, and on one sample the values only go from {:.3g} to {:.3g}", what,
                low, high, span.min, span.max),
           error});
    const auto [channel, factor] = outlier_along(exact, values, exact.rank() == 4 ? 1 : exact.rank() - 1);
    if (factor > kUnlike)
      return note(
          {DamageCause::kOutlierChannel,
           text("channel {} of {} is {:.0f} times as large as most, and they share its scale", channel, what, factor),
           std::max(error, std::min(step * factor / peak_of(values), 1.0))});
    note({DamageCause::kRounding,
          text("{} is rounded to steps of {:.3g}", what == "its weights" ? "each weight" : what, step), error});
  }

  bool note_shared_scale(double step) {
    const auto concat =
        std::ranges::find_last_if(layer_.copied.nodes, [](const Node* node) { return node->is("Concat"); });
    if (concat.empty()) return false;
    std::vector<double> peaks;
    for (const Value* part : concat.front()->inputs()) {
      if (const Tensor values = tensor_of_value(part); is_float(values.dtype()))
        peaks.push_back(peak_of(numbers_of(values)));
    }
    std::erase(peaks, 0);
    if (peaks.empty()) return false;
    const auto [least, most] = std::ranges::minmax(peaks);
    if (most < kUnlike * least) return false;
    note({DamageCause::kSharedScale,
          text("it joins values of up to {:.3g} and of up to {:.3g} under one scale, with steps of {:.3g}", most, least,
               step),
          std::min(step / least, 1.0)});
    return true;
  }

  const Layer& layer_;
  const TensorMap& exact_;
  TensorMap values_;  // of the copy's layer, on the model's inputs to it
  Diagnosis worst_{.text = "its nodes or its weights differ"};
};

}  // namespace

Diagnosis diagnose(const Layer& layer, const Model& copy, const TensorMap& values) {
  try {
    return Diagnoser(layer, copy, values).run();
  } catch (const Error& error) {
    return {.text = text("its cause was not looked for: {}", error.what())};
  }
}

}  // namespace assay::evaluate
