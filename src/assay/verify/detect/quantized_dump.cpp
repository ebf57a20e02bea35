#include "assay/verify/detect/quantized_dump.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/engines/dump/dump.h"
#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/downstream.h"
#include "assay/kernels/whole.h"
#include "assay/numerics/quantization_noise.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/statistics.h"

namespace assay::verify {
namespace {

using kernels::combine;
using kernels::Vec;
using State = Coverage::State;

constexpr int kSimulations = 6;
constexpr double kSteps = 255;
constexpr double kLargestWeight = 127;
constexpr double kLargestDoubtOfScale = 0.05;

// No scale can be estimated for a tensor that is further off than this.
constexpr double kDistanceOfWreck = 0.3;

// Weights are known to be rounded in some way if that brings this share of the tensors nearer to the dump's.
constexpr double kShareOfSameRounding = 0.75;

// Errors within one step of each other are those of rounding or cutting off the result alone.
constexpr double kSpreadOfLastRounding = 1.1;

// A calibrated range cuts off far fewer of a tensor's values than this.
constexpr double kLargestShareCutOff = 0.1;

// A tensor of the dump, beside what the float model makes of the dump's tensors before it.
struct Tap {
  const Value* value = nullptr;
  Tensor got;
  Estimate expected;   // clipped to the range of the integers
  double step = 0;     // 0 if it was not stored in 8 bits
  double room = 0;     // the range of the integers over that of the values, if it is known
  double cut_off = 0;  // the share of the model's values that lie beyond that range
};

double range_of(const Tensor& tensor) {
  const Statistics seen = statistics_of(tensor);
  return std::max(seen.max, 0.0) - std::min(seen.min, 0.0);
}

Tensor filled_like(const Tensor& tensor, double value) {
  return broadcast_to(scalar_of(DType::kFloat64, value), tensor.dims());
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) / 2];
}

// The axis of a node's weights along which its results' channels lie. None unless it is a product with weights.
std::optional<int64_t> channel_axis_of(const Node& node) {
  if (node.inputs().size() < 2 || node.inputs()[1] == nullptr || node.inputs()[1]->constant() == nullptr)
    return std::nullopt;
  if (node.is("Conv") || (node.is("Gemm") && node.integer_or("transB", 0) != 0)) return 0;
  if (node.is("ConvTranspose") || node.is("Gemm")) return 1;
  return node.is("MatMul") ? std::optional(node.inputs()[1]->constant()->rank() - 1) : std::nullopt;
}

// With `random` each scale is stretched a little, so that each run has other rounding errors.
Tensor with_8_bits(const Tensor& weights, int64_t axis, bool has_one_scale, Random* random) {
  const int64_t channels = has_one_scale || axis >= weights.rank() || axis < 0 ? 1 : weights.dims()[axis];
  const int64_t run = channels > 1 ? count_of(weights.dims(), axis + 1, weights.rank()) : weights.size();
  std::vector<double> values = numbers_of(weights);
  std::vector<double> steps(channels);
  const auto for_each_run = [&](const auto& visit) {
    for (int64_t at = 0; at < std::ssize(values); at += run)
      visit(std::span(values).subspan(at, run), steps[at / run % channels]);
  };
  for_each_run([](std::span<double> own, double& step) {
    for (const double value : own) step = std::max(step, std::abs(value) / kLargestWeight);
  });
  for (double& step : steps) step = step > 0 ? step * (random != nullptr ? 1 + random->uniform() / 8 : 1) : 1;
  for_each_run([](std::span<double> own, double step) {
    for (double& value : own) value = std::rint(value / step) * step;
  });
  return tensor_of(weights.dtype(), weights.dims(), values);
}

// The next node may have got the value as it was before it was rounded. A zero is most often one after a Relu.
Estimate with_finer_values(const Tap& tap, Random& random) {
  std::vector<double> values = numbers_of(tap.got);
  for (double& value : values) value += value != 0 ? tap.step * (random.uniform() - 0.5) : 0;
  return Estimate(tensor_of(tap.got.dtype(), tap.got.dims(), values));
}

class QuantizedDumpJudge {
 public:
  QuantizedDumpJudge(const VerifyContext& context, Evidence& evidence, const TensorMap& feeds)
      : context_(context), evidence_(evidence), graph_(*context.model.graph), feeds_(feeds) {}

  [[nodiscard]] bool is_quantized() {
    const auto is_tapped_in_8_bits = [&](const auto& value) {
      return value->producer() != nullptr && is_float(context_.declared_type(*value).dtype) &&
             context_.dump->may_be_quantized(value->name);
    };
    if (std::ranges::none_of(graph_.values(), is_tapped_in_8_bits)) return false;
    run(false, nullptr, [&](const Value& value, Estimate& own) { take(value, own); });
    int64_t in_8_bits = 0;
    int64_t exact = 0;
    for (const Tap& tap : taps_) {
      if (tap.step == 0) continue;
      if (tap.room > 0) rooms_.push_back(tap.room);
      const Tensor errors = combine(tap.got, tap.expected.values, std::minus{});
      const Statistics steps = statistics_of(
          combine(errors, grids_.contains(tap.value) ? grids_.at(tap.value).step : filled_like(errors, tap.step),
                  std::divides{}));
      in_8_bits += 1;
      exact += steps.max - steps.min <= kSpreadOfLastRounding ? 1 : 0;
    }
    if (rooms_.empty()) rooms_ = {1, 2};
    const auto floats = std::ranges::count_if(taps_, [](const Tap& tap) { return is_float(tap.got.dtype()); });
    return in_8_bits > 0 && 2 * in_8_bits >= floats && (context_.dump->has_fitted_scales() || 2 * exact < in_8_bits);
  }

  TappedRun judge(engines::TapSource& source) {
    const Progress progress("simulating the quantisation");
    const bool is_by_channel = are_weights_rounded_so();
    has_one_scale_ = !is_by_channel;
    const bool is_known = is_by_channel || are_weights_rounded_so();
    // Where neither is seen, the finer is tried first.
    has_one_scale_ &= is_known;
    simulate();
    const auto fails = [](const Tap& tap) { return numerics::beyond_noise(tap.expected, tap.got).has_value(); };
    if (!is_known && std::ranges::any_of(taps_, fails)) {
      has_one_scale_ = true;
      simulate();
    }

    TappedRun result{.is_proven = false};
    std::unordered_set<const Node*> recorded;
    const auto record = [&](const Tap& tap, const auto& judge_group) {
      const Group group = nodes_behind(
          std::array{tap.value}, [&](const Value& value) { return &value != tap.value && places_.contains(&value); });
      const auto [state, reason] = judge_group(group);
      for (const Node* node : group) evidence_.record(*node, state, {reason});
      recorded.insert_range(group);
      result.has_fault |= state == State::kWrong;
      if (context_.is_output(*tap.value)) result.outputs[tap.value->name] = tap.got;
    };
    for (const Tap& tap : taps_) record(tap, [&](const Group& group) { return judge(tap, group); });
    // The source tells a tensor in an unknown form, of which it warns, from one of a wrong shape or type.
    for (const Tap& tap : misfits_) {
      const Tensor got = source.take(*tap.value, tap.expected).tensor;
      if (!got || source.is_guessing()) continue;
      record(tap, [&](const Group& group) { return blame(tap, group, {.has_wrong_type = true}); });
    }
    // The nodes within an If or a Loop are among those that no tensor shows.
    for (const Node* node : with_inner_nodes(graph_.nodes())) {
      if (node->is("Constant")) evidence_.record(*node, State::kRight);
      if (node->is("Constant") || recorded.contains(node)) continue;
      evidence_.record(*node, State::kNotJudged, {"the engine gave no tensor that shows its work clearly"});
    }
    warn();
    return result;
  }

 private:
  // With `random` the results are quantised too. `see` may change a result before later nodes read it.
  void run(bool rounds_weights, Random* random, const interp::Observer& see) const {
    interp::Frame frame(graph_, feeds_);
    for (const Value* input : random != nullptr ? graph_.required_inputs() : decltype(graph_.required_inputs())())
      frame.set(*input, quantized(frame.get(*input), *random));
    for (const Node* node : graph_.nodes()) {
      const auto axis = rounds_weights ? channel_axis_of(*node) : std::nullopt;
      if (const Tensor* weights = axis ? node->inputs()[1]->constant() : nullptr;
          weights != nullptr && axis && is_float(weights->dtype()))
        frame.set(*node->inputs()[1], Estimate(with_8_bits(*weights, *axis, has_one_scale_, random)));
      std::vector<Estimate> outputs = interp::evaluate_if_possible(*node, frame, context_.model, feeds_);
      for (auto [value, own] : std::views::zip(node->outputs(), outputs)) {
        if (value == nullptr || !own.values.is_array() || is_constant(*value)) continue;
        if (random != nullptr && !places_.contains(value) && !interp::only_moves(*node, context_.model))
          own = quantized(own, *random);
        see(*value, own);
      }
      frame.finish(*node, std::move(outputs));
    }
  }

  // The range is as much wider or narrower than the values as that of one of the dump's tensors.
  [[nodiscard]] Estimate quantized(Estimate own, Random& random) const {
    if (!own.values.is_array() || !is_float(own.dtype) || own.values.size() < 2) return own;
    const Statistics seen = statistics_of(own.values);
    const double room = rooms_[random.next() % rooms_.size()] * (1 + random.uniform() / 8);
    const double low = std::min(seen.min, 0.0) * room;
    const double high = std::max(seen.max, 0.0) * room;
    const double step = (high - low) / kSteps;
    if (!(step > 0) || seen.finite < own.values.size()) return own;
    own.values = combine(own.values, own.values,
                         [&](const Vec& y, const Vec&) { return round(min(max(y, low), high) / step) * step; });
    return own;
  }

  void take(const Value& value, Estimate& own) {
    const Type type = Type::tensor(own.dtype, shape_of(own.dims()));
    const engines::Recorded recorded = context_.dump->read(value.name, type);
    if (!recorded.tensor) return;
    if (Type::of(recorded.tensor) != type) return misfits_.push_back({&value, recorded.tensor, own});
    if (!is_numeric(own.dtype) || own.values.size() == 0) return;
    Tap tap{&value, recorded.tensor, own};
    if (const std::optional<engines::QuantGrid>& grid = recorded.grid) {
      const double step = kernels::root_mean_square(grid->step);
      const double range = kernels::mean_of(grid->high) - kernels::mean_of(grid->low);
      if (range < 2 * kSteps * step) tap.step = step;
      if (range_of(own.values) > 0) tap.room = std::clamp(range / range_of(own.values), 0.25, 16.0);
      tap.expected.values = clipped(own.values, *grid);
      grids_[&value] = *grid;
    } else if (is_float(own.dtype) && !numerics::step_of(own.rounded())) {
      tap.step = numerics::step_of(tap.got).value_or(0);
      if (tap.step > 0) tap.room = std::clamp(kSteps * tap.step / range_of(own.values), 0.25, 16.0);
      if (tap.step > 0 && tap.room < 1) {
        const Statistics seen = statistics_of(tap.got);
        grids_[&value] = {filled_like(tap.got, tap.step), filled_like(tap.got, seen.min),
                          filled_like(tap.got, seen.max)};
        tap.expected.values = clipped(own.values, grids_[&value]);
      }
    }
    // A quantiser stands in for the Relu or Clip after it.
    const auto clamps = [](const Use& use) { return use.node->is("Relu") || use.node->is("Clip"); };
    if (grids_.contains(&value) && (context_.is_output(value) || !std::ranges::all_of(value.uses(), clamps))) {
      const double least = numerics::kLargestNoiseRatio * std::max(tap.step, range_of(tap.got) / kSteps);
      tap.cut_off = kernels::mean_of(combine(
          own.values, tap.expected.values, [&](const Vec& y, const Vec& kept) { return less(least, abs(y - kept)); }));
    }
    places_[&value] = taps_.size();
    taps_.push_back(std::move(tap));
    own = Estimate(recorded.tensor);
  }

  // To the nearest integer, with the largest weight at 127, as most quantisers do.
  [[nodiscard]] bool are_weights_rounded_so() const {
    double moved = 0;
    double nearer = 0;
    run(true, nullptr, [&](const Value& value, Estimate& own) {
      const auto place = places_.find(&value);
      if (place == places_.end()) return;
      const Tap& tap = taps_[place->second];
      if (own.dims() == tap.got.dims()) {
        const Tensor values = grids_.contains(&value) ? clipped(own.values, grids_.at(&value)) : own.values;
        const double before = relative_distance(tap.got, tap.expected.values);
        const double after = relative_distance(tap.got, values);
        moved += after != before ? 1 : 0;
        nearer += after < before ? 1 : 0;
      }
      own = Estimate(tap.got);
    });
    return nearer > kShareOfSameRounding * moved;
  }

  // Gives each tap the variance of a chip that goes on from the dump's tensors before it.
  void simulate() {
    for (Tap& tap : taps_) {
      // One that was saved as floats may have been rounded all the same.
      const double step =
          tap.step > 0 || !is_float(tap.got.dtype()) ? tap.step : range_of(tap.expected.values) / kSteps;
      tap.expected.variance = filled_like(tap.got, step * step / 12);
    }
    Random random(0);
    for (int round = 0; round < kSimulations; ++round) {
      run(true, &random, [&](const Value& value, Estimate& own) {
        const auto place = places_.find(&value);
        if (place == places_.end()) return;
        Tap& tap = taps_[place->second];
        if (own.dims() == tap.got.dims()) {
          const Tensor values = grids_.contains(&value) ? clipped(own.values, grids_.at(&value)) : own.values;
          tap.expected.variance =
              combine(tap.expected.variance, combine(values, tap.expected.values, std::minus{}),
                      [](const Vec& sum, const Vec& error) { return add_square(sum, 1.0 / kSimulations, error); });
        }
        own = tap.step > 0 ? with_finer_values(tap, random) : quantized(Estimate(tap.got), random);
        // A scale is only as sure as the fit that it came from.
        if (tap.step == 0 || !context_.dump->has_fitted_scales()) return;
        const double doubt = std::clamp(relative_distance(tap.expected.values, tap.got) / 2, kLargestDoubtOfScale / 4,
                                        kLargestDoubtOfScale);
        own.values =
            combine(own.values, own.values,
                    [gain = 1 + (round % 2 == 0 ? doubt : -doubt)](const Vec& y, const Vec&) { return y * gain; });
      });
    }
  }

  std::pair<State, std::string> judge(const Tap& tap, const Group& group) {
    const double noise = std::sqrt(kernels::mean_of(tap.expected.variance));
    const double size = statistics_of(tap.expected.values).deviation;
    const std::optional<Explanation> fault = numerics::beyond_noise(tap.expected, tap.got);
    const auto gives_floats = [&](const Node* node) {
      return std::ranges::any_of(node->outputs(), [&](const Value* value) {
        return value != nullptr && is_float(context_.declared_type(*value).dtype);
      });
    };
    if (!fault && !is_float(tap.got.dtype()) && std::ranges::any_of(group, gives_floats))
      return {State::kVacuous, "the next tensor of the dump holds only decisions, which a wrong result may not turn"};
    if (!fault && (is_float(tap.got.dtype()) || noise > 0) && !(numerics::kLargestNoiseRatio * noise < size))
      return {State::kVacuous, "the noise of quantisation is so large here that a wrong result could pass"};
    if (!fault && tap.cut_off > kLargestShareCutOff) {
      return {State::kVacuous, text("the range of its integers cuts off {:.0f}% of the values of \"{}\"",
                                    100 * tap.cut_off, tap.value->name)};
    }
    if (size > 0) shares_.push_back(noise / size);
    return fault ? blame(tap, group, {.pooled = fault}) : std::pair(State::kRight, std::string());
  }

  std::pair<State, std::string> blame(const Tap& tap, const Group& group, const numerics::Comparison& comparison) {
    TensorMap known = feeds_;
    for (const Node* node : group) {
      for (const Value* value : node->dependencies()) {
        if (const auto place = places_.find(value); place != places_.end())
          known[value->name] = taps_[place->second].got;
      }
    }
    const bool follows_fault = after_wreck_.contains(tap.value);
    if (context_.dump->has_fitted_scales() && !comparison.has_wrong_type &&
        (numerics::noise_ratio(tap.expected, tap.got) > numerics::kLargestNoiseRatio ||
         relative_distance(tap.got, tap.expected.values) > kDistanceOfWreck))
      after_wreck_.merge(values_after(graph_, [&](const Node& node) { return &node == tap.value->producer(); }));
    if (std::ranges::any_of(group, [&](const Node* node) { return evidence_.standing.nodes.contains(node); }))
      return {State::kWrong, ""};
    if (follows_fault) return {State::kNotJudged, "it follows a wrong tensor, whose scale could not be estimated"};
    known[tap.value->name] = tap.got;
    const std::optional<Part> part = make_part(context_, group, {tap.value}, known);
    if (!part) return {State::kNotJudged, "neither the engine nor the reference gave its input"};
    evidence_.add(context_, WrongResult{WrongResult::Scope::kNodes, {*part, 0, tap.expected, tap.got, comparison}});
    return {State::kWrong, ""};
  }

  void warn() {
    Finding finding{
        .rule = Rule::kQuantizedDump,
        .severity = Severity::kWarning,
        .message = "the dump is of a chip that computes in 8 bits, so it was judged against the noise of that",
        .details = {text("its weights seem to have a scale for each {}", has_one_scale_ ? "tensor" : "channel")},
        .help = "to see smaller faults, give assay the quantised model that the chip runs"};
    if (!shares_.empty()) {
      finding.details.push_back(text(
          "that noise is {:.1f}% of a typical tensor, and up to {:.1f}%; a fault under {:.0f} times that goes unseen",
          100 * median_of(shares_), 100 * std::ranges::max(shares_), numerics::kLargestNoiseRatio));
    }
    if (context_.dump->has_fitted_scales())
      finding.details.emplace_back(
          "the scales were estimated, so a gain or an offset in a whole tensor goes unseen too");
    evidence_.add("", std::move(finding));
  }

  const VerifyContext& context_;
  Evidence& evidence_;
  const Graph& graph_;
  const TensorMap& feeds_;
  std::vector<Tap> taps_;
  std::vector<Tap> misfits_;                         // saved tensors that lack the shape or the type of the model's
  std::unordered_map<const Value*, size_t> places_;  // among the taps
  std::unordered_map<const Value*, engines::QuantGrid> grids_;
  std::vector<double> rooms_;
  bool has_one_scale_ = false;
  std::vector<double> shares_;  // of each tap's deviation, its noise

  // Each scale is estimated from those before it, so the error in that of a badly wrong tensor is passed on.
  std::unordered_set<const Value*> after_wreck_;
};

}  // namespace

std::optional<TappedRun> judge_quantized_dump(const VerifyContext& context, Evidence& evidence, const TensorMap& feeds,
                                              engines::TapSource& taps) {
  const Graph& graph = *context.model.graph;
  if (context.dump == nullptr || context.dump->has_declared_precision() || has_quantizers(graph)) return std::nullopt;
  QuantizedDumpJudge judge(context, evidence, feeds);
  if (!judge.is_quantized()) return std::nullopt;
  for (const Value* input : graph.required_inputs()) taps.input(*input, feeds.at(input->name));
  TappedRun result = judge.judge(taps);
  taps.finish();
  return result;
}

}  // namespace assay::verify
