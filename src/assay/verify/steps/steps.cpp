#include "assay/verify/steps/steps.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/ir/group.h"
#include "assay/scenario/scripts.h"
#include "assay/scenario/text_scenario.h"
#include "assay/tensor/statistics.h"
#include "assay/verify/steps/divergence.h"
#include "assay/verify/steps/exact_form.h"

namespace assay::verify {
namespace {

using scenario::Decoder, scenario::Generation, scenario::Script, scenario::Transcript;

// What two orders of summation in float32 stay below, as a share of the result.
constexpr double kSameOnEngine = 2e-5;

// The reference rounds nothing, not even the cache between two steps.
constexpr double kSameOnReference = 1e-5;

Generation after_prefill(const Decoder& decoder, const Script& script, size_t steps, const scenario::Run& run) {
  Generation generation(decoder, script.others, script.rows(decoder));
  generation.read(script.texts_after(steps), run);
  return generation;
}

double distance_between(const Tensor& step, const Tensor& prefill) {
  return distance_from_prefill(step, prefill, 0).value_or(INFINITY);
}

// Scores may all lie near one large number, which means nothing. They are then measured by how far they spread.
double distance_of_results(const Tensor& step, const Tensor& prefill) {
  constexpr double kUsualOffset = 4;
  const Statistics s = statistics_of(prefill);
  const double offset = s.deviation > 0 ? std::hypot(s.mean, s.deviation) / s.deviation : 1;
  return distance_between(step, prefill) * std::max(1.0, offset / kUsualOffset);
}

// Calls `compare` with the two results for each token of the last step, which the prefill has `later` tokens after.
void for_each_result(const Script& script, const Generation& steps, const Generation& whole, int64_t later,
                     const std::function<void(const Tensor&, const Tensor&)>& compare) {
  for (int64_t row = 0; row < std::ssize(script.prompts); ++row) {
    for (int64_t back = 0; back < std::ssize(script.steps[0][0]); ++back) {
      const Tensor own = steps.result(row, back);
      if (const Tensor expected = whole.result(row, later + back); own && expected) compare(own, expected);
    }
  }
}

// `results` are those of the prefill and of each step, if the script has been run already.
bool agrees_on_engine(const Decoder& decoder, const Script& script, std::span<const Tensor> results,
                      const scenario::Run& run) {
  bool agrees = true;
  const auto compare = [&](const Tensor& step, const Tensor& prefill) {
    agrees &= !prefill || (statistics_of(step).deviation > 0 && distance_of_results(step, prefill) < kSameOnEngine);
  };
  try {
    const Generation whole = after_prefill(decoder, script, script.steps.size(), run);
    for (const auto [back, step] : std::views::enumerate(results | std::views::reverse))
      compare(step, whole.result(0, back));
    if (!results.empty()) return agrees;
    Generation steps = after_prefill(decoder, script, 0, run);
    for (const std::vector<scenario::Tokens>& step : script.steps) steps.read(step, run);
    for_each_result(script, steps, whole, 0, compare);
    return agrees;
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
  StepComparer(const Decoder& decoder, const Script& script) : decoder_(exact_decoder(decoder)), script_(script) {}

  std::optional<Finding> run() {
    const size_t count = script_.steps.size();
    const Generation whole = after_prefill(decoder_, script_, count, recording_run(prefill_));
    Generation steps = after_prefill(decoder_, script_, 0, recording_run(step_));
    for (size_t step = 1; step <= count; ++step) {
      before_ = std::move(step_);
      steps.read(script_.steps[step - 1], recording_run(step_));
      double distance = 0;
      const auto compare = [&](const Tensor& own, const Tensor& expected) {
        if (statistics_of(expected).nans > 0) unsupported("its result holds NaN");
        const double each = distance_of_results(own, expected);
        distance = std::isnan(each) ? INFINITY : std::max(distance, each);
      };
      // A model may give the result of its last token alone.
      if (const auto later = static_cast<int64_t>(count - step); whole.result(0, later)) {
        for_each_result(script_, steps, whole, later, compare);
      } else {
        for_each_result(script_, steps, after_prefill(decoder_, script_, step, recording_run(prefill_)), 0, compare);
      }
      if (!(distance <= kSameOnReference)) return finding_at(step, distance, steps.last().feeds);
    }
    return std::nullopt;
  }

 private:
  StepDivergence trace(size_t step, size_t output, const RunValues& values) {
    const int64_t tokens = std::ssize(script_.texts_after(step)[0]);
    after_prefill(decoder_, script_, step, recording_run(prefill_));
    return trace_divergence(decoder_, *decoder_.model.graph->outputs[output], values, prefill_, tokens,
                            kSameOnReference / 4);
  }

  Finding finding_at(size_t step, double distance, const TensorMap& feeds) {
    if (const Node* quantizer = remaining_quantizer(decoder_.model))
      unsupported("they differ by {:.3g}%, which the rounding of {} may explain", 100 * distance, quantizer->label);
    StepDivergence found = trace(step, decoder_.result, step_);
    size_t begins = step;
    // The step before may have given the right result, and a wrong cache.
    const TensorMap right =
        after_prefill(decoder_, script_, step - 1, recording_run(prefill_)).feeds_to_read(script_.steps[step - 1]);
    for (const scenario::State& state : decoder_.states) {
      const std::string& name = state.input->name;
      if (step == 1 || !state.output || !std::ranges::contains(found.states, state.input) ||
          feeds.at(name) == right.at(name) || distance_between(feeds.at(name), right.at(name)) <= kSameOnReference)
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
                         counted(std::ssize(script_.prompts[0]), "token"),
                         decoder_.model.graph->outputs[decoder_.result]->name, size, step)},
        .help = "the model is at fault, whatever the engine: check its positions, masks and cache, and export it again",
        .impact = distance};
    if (!script_.name.empty()) finding.details.push_back("first seen on " + script_.name);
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
  const Script& script_;
  RunValues prefill_, step_, before_;
};

std::optional<Finding> compare_on(const Decoder& decoder, const Script& script, std::span<const Tensor> results,
                                  const scenario::Run& run) {
  if (agrees_on_engine(decoder, script, results, run)) return std::nullopt;
  try {
    return StepComparer(decoder, script).run();
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    if (!script.name.empty()) {
      // The user's application may never run it in this way.
      return Finding{.rule = Rule::kScenario,
                     .severity = Severity::kNote,
                     .message = text("for {}, the steps could not be compared with a prefill", script.name),
                     .details = {error.what()}};
    }
    return Finding{.rule = Rule::kStepsNotCompared,
                   .severity = Severity::kWarning,
                   .message = "the steps over the cache could not be compared with a prefill",
                   .details = {error.what()},
                   .help = "verify the float model that this one was made from"};
  }
}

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
  std::optional<Finding> finding = compare_on(decoder, scenario::script_of(transcript), transcript.results, run);
  if (const auto longer =
          finding ? std::nullopt : scenario::play_past_window(decoder, decoder.window(), transcript, run);
      longer && !longer->failure && !longer->tokens.empty())
    finding = compare_on(decoder, scenario::script_of(*longer), longer->results, run);
  for (const std::optional<Script>& script :
       {scenario::batch_script(decoder, transcript), scenario::chunk_script(decoder, transcript)}) {
    if (!script || (finding && finding->severity != Severity::kNote)) continue;
    if (std::optional<Finding> own = compare_on(decoder, *script, {}, run)) finding = std::move(own);
  }
  return finding;
}

std::optional<Finding> compare_steps_with_prefill(const Model& model, const inputs::Options& options,
                                                  const scenario::Run& run) {
  std::vector<Finding> notes;
  const std::shared_ptr<const scenario::Scenario> steps = scenario::Scenario::of(model, options, notes);
  if (!steps || steps->decoder() == nullptr) return std::nullopt;
  return compare_steps_with_prefill(*steps->decoder(), steps->play(0, run), run);
}

}  // namespace assay::verify
