#include "assay/verify/steps/steps.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/ir/group.h"
#include "assay/tensor/float_format.h"
#include "assay/tensor/statistics.h"
#include "assay/verify/steps/divergence.h"
#include "assay/verify/steps/exact_form.h"

namespace assay::verify {
namespace {

using scenario::Decoder, scenario::Generation, scenario::Tokens, scenario::Transcript;

// What two orders of summation in float32 stay below, as a share of the result.
constexpr double kSameOnEngine = 2e-5;

// The reference rounds nothing but the cache, between two steps. The result may move by so many of those roundings.
constexpr double kRoundingsOfCache = 20;

Tokens tokens_up_to(const Transcript& transcript, size_t steps) {
  Tokens all = transcript.prompt.tokens;
  all.append_range(std::span(transcript.tokens).first(steps));
  return all;
}

Generation after_prefill(const Decoder& decoder, const Transcript& transcript, size_t steps, const scenario::Run& run) {
  Generation generation(decoder, transcript.prompt.others, decoder.least_batch());
  generation.read({tokens_up_to(transcript, steps)}, run);
  return generation;
}

double distance_between(const Tensor& step, const Tensor& prefill) {
  return distance_from_prefill(step, prefill, 0).value_or(INFINITY);
}

bool agrees_on_engine(const Decoder& decoder, const Transcript& transcript, const scenario::Run& run) {
  try {
    const Generation whole = after_prefill(decoder, transcript, transcript.tokens.size(), run);
    return std::ranges::all_of(std::views::enumerate(transcript.results | std::views::reverse), [&](const auto& entry) {
      const auto [back, step] = entry;
      const Tensor result = whole.result(0, back);
      return !result || (statistics_of(step).deviation > 0 && distance_between(step, result) < kSameOnEngine);
    });
  } catch (const Error&) {
    return false;
  }
}

Decoder exact_decoder(const Decoder& decoder) {
  const Model model = with_exact_activations(decoder.model);
  std::vector<scenario::State> states = decoder.states;
  for (scenario::State& state : states) state.input = &inputs::input_named(*model.graph, state.input->name);
  Decoder exact(model, states, decoder.types);
  if (exact.prefill_model) exact.prefill_model = with_exact_activations(*exact.prefill_model);
  return exact;
}

class StepComparer {
 public:
  StepComparer(const Decoder& decoder, const Transcript& transcript)
      : decoder_(exact_decoder(decoder)), transcript_(transcript) {
    for (const scenario::State& state : decoder_.states) {
      if (is_float(state.input->type.dtype))
        tolerance_ = std::max(tolerance_, kRoundingsOfCache * format_of(state.input->type.dtype).unit_roundoff());
    }
  }

  std::optional<Finding> run() {
    const size_t count = transcript_.tokens.size();
    const Generation whole = after_prefill(decoder_, transcript_, count, recording_run(prefill_));
    Generation steps = after_prefill(decoder_, transcript_, 0, recording_run(step_));
    for (size_t step = 1; step <= count; ++step) {
      before_ = std::move(step_);
      steps.read({{transcript_.tokens[step - 1]}}, recording_run(step_));
      Tensor expected = whole.result(0, static_cast<int64_t>(count - step));
      if (!expected) expected = after_prefill(decoder_, transcript_, step, recording_run(prefill_)).result();
      if (statistics_of(expected).nans > 0) unsupported("its result holds NaN");
      if (const double distance = distance_between(steps.result(), expected); !(distance <= tolerance_))
        return finding_at(step, distance, steps.last().feeds);
    }
    return std::nullopt;
  }

 private:
  StepDivergence trace(size_t step, size_t output, const RunValues& values) {
    const int64_t tokens = std::ssize(tokens_up_to(transcript_, step));
    after_prefill(decoder_, transcript_, step, recording_run(prefill_));
    return trace_divergence(decoder_, *decoder_.model.graph->outputs[output], values, prefill_, tokens, tolerance_ / 4);
  }

  Finding finding_at(size_t step, double distance, const TensorMap& feeds) {
    if (const Node* quantizer = remaining_quantizer(decoder_.model))
      unsupported("they differ by {:.3g}%, which the rounding of {} may explain", 100 * distance, quantizer->label);
    StepDivergence found = trace(step, decoder_.result, step_);
    size_t begins = step;
    // The step before may have given the right result, and a wrong cache.
    const TensorMap right = after_prefill(decoder_, transcript_, step - 1, recording_run(prefill_))
                                .feeds_to_read({{transcript_.tokens[step - 1]}});
    for (const scenario::State& state : decoder_.states) {
      const std::string& name = state.input->name;
      if (step == 1 || !state.output || !std::ranges::contains(found.states, state.input) ||
          feeds.at(name) == right.at(name) || distance_between(feeds.at(name), right.at(name)) <= tolerance_)
        continue;
      if (const StepDivergence earlier = trace(step - 1, *state.output, before_); earlier.first != nullptr)
        std::tie(found, begins) = std::pair(earlier, step - 1);
      break;
    }
    const std::string size =
        std::isfinite(distance) ? text("is off by {:.3g}%", 100 * distance) : "has another shape, or is not finite";
    Finding finding{
        .rule = Rule::kStepsDiffer,
        .message = "steps over the cache do not give what one prefill gives",
        .details = {text("after a prefill of {}, \"{}\" {} in step {}",
                         counted(std::ssize(transcript_.prompt.tokens), "token"),
                         decoder_.model.graph->outputs[decoder_.result]->name, size, step)},
        .help = "the model is at fault, whatever the engine: check its positions, masks and cache, and export it again",
        .impact = distance};
    if (found.first == nullptr) return finding;
    finding.message = text("{} is the first node that differs between a step over the cache and one prefill",
                           subject_of({found.nodes[0]}));
    finding.tensor = found.first->name;
    for (const Node* node : found.nodes) finding.nodes.push_back(node->label);
    finding.details.push_back(text("\"{}\" differs from step {} on", found.first->name, begins));
    if (!found.detail.empty()) finding.details.push_back(found.detail);
    return finding;
  }

  const Decoder decoder_;
  const Transcript& transcript_;
  double tolerance_ = 1e-5;
  RunValues prefill_, step_, before_;
};

}  // namespace

std::optional<Finding> compare_steps_with_prefill(const Decoder& decoder, const Transcript& transcript,
                                                  const scenario::Run& run) {
  if (decoder.states.empty() || transcript.failure || transcript.tokens.empty()) return std::nullopt;
  if (!decoder.can_prefill()) {
    return Finding{.rule = Rule::kScenario,
                   .severity = Severity::kNote,
                   .message = "the model reads one token in each run, so its steps were not compared with a prefill"};
  }
  const Progress progress("comparing the steps with a prefill");
  if (agrees_on_engine(decoder, transcript, run)) return std::nullopt;
  try {
    return StepComparer(decoder, transcript).run();
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return Finding{.rule = Rule::kStepsNotCompared,
                   .severity = Severity::kWarning,
                   .message = "the steps over the cache could not be compared with a prefill",
                   .details = {error.what()},
                   .help = "verify the float model that this one was made from"};
  }
}

}  // namespace assay::verify
