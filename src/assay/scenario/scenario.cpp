#include "assay/scenario/scenario.h"

#include <algorithm>
#include <ranges>

#include "assay/inputs/listing.h"
#include "assay/io/image_file.h"
#include "assay/scenario/media.h"
#include "assay/scenario/stream.h"
#include "assay/scenario/text_scenario.h"

namespace assay::scenario {
namespace {

constexpr uint64_t kMostSteps = 100'000;

bool shapes_single_runs(const inputs::Options& options) {
  return !options.shapes.empty() || !options.ranges.empty() || !options.min_shapes.empty() ||
         !options.opt_shapes.empty() || !options.max_shapes.empty() || options.samples > 1;
}

// Whether the user's files hold all that one run needs.
bool holds_whole_runs(const Model& model, const inputs::Options& options, std::span<const State> states) {
  if (!text_files(options.path).empty() || !sound_files(options.path).empty()) return false;
  const inputs::Listing listing = inputs::list_samples(*model.graph, options.path);
  if (listing.samples.empty()) return true;
  if (io::is_image_file(listing.samples[0].path)) return false;
  const io::TensorSet given = inputs::find_samples(model, options)[0].read();
  return given.size() >= model.graph->required_inputs().size() || std::ranges::any_of(states, [&](const State& state) {
           return std::ranges::contains(given, state.input->name, &NamedTensor::name);
         });
}

std::vector<inputs::Sample> with_notes(std::vector<inputs::Sample> samples, const std::vector<Finding>& notes) {
  for (const Finding& note : notes) samples[0] = inputs::with_finding(samples[0], note);
  return samples;
}

}  // namespace

std::shared_ptr<Scenario> Scenario::of(const Model& model, const inputs::Options& options,
                                       std::vector<Finding>& notes) {
  const inputs::ScenarioOptions& asked = options.scenario;
  if (options.given) return nullptr;
  if (!asked.prompt.empty() && !options.path.empty()) bad_input("give --prompt or a file of inputs, and not both");
  if (asked.steps > kMostSteps) bad_input("--steps is at most {}", kMostSteps);
  if (asked.is_off() && asked.steps > 0) bad_input("with --carry none there are no --steps");
  const std::vector<State> states = find_states(*model.graph, asked);
  const bool is_decoder = !asked.is_off() && Decoder::fits(model, states);
  if (states.empty() && !is_decoder) {
    if (asked.steps == 0) return nullptr;
    throw Error(Cause::kBadInput, "--steps is for a model with a cache or a state, and assay sees none",
                "name the output that is an input of the next step, with --carry OUTPUT=INPUT");
  }
  if (!options.path.empty() && holds_whole_runs(model, options, states)) {
    if (!asked.asks_for_steps()) return nullptr;
    if (!states.empty()) bad_input("steps begin with an empty state, so leave that out of {}", options.path.string());
  }
  const bool is_asked = asked.asks_for_steps() || !asked.prompt.empty() || !options.path.empty();
  if (!is_asked && (shapes_single_runs(options) || (!is_decoder && !is_recurrent(states)))) return nullptr;
  try {
    return is_decoder ? text_scenario(model, states, options, notes) : stream_scenario(model, states, options);
  } catch (const Error& error) {
    if (is_asked || error.cause() == Cause::kUnavailable) throw;
    notes.push_back({.rule = Rule::kScenario,
                     .severity = Severity::kWarning,
                     .message = "the model keeps a state, but ran only once, on generated inputs",
                     .details = {error.what()},
                     .help = error.help().empty() ? "--carry none asks for just that" : error.help()});
    return nullptr;
  }
}

std::vector<inputs::Sample> samples_of(const std::shared_ptr<const Scenario>& scenario, const Run& run,
                                       const std::function<void(size_t, const Transcript&)>& watch) {
  // One transcript is held at a time.
  const auto transcript =
      [=, held = std::make_shared<std::pair<size_t, Transcript>>(SIZE_MAX, Transcript())](size_t index) {
        if (held->first == index) return held->second;
        *held = {index, scenario->play(index, run)};
        if (watch) watch(index, held->second);
        return held->second;
      };
  const Decoder* decoder = scenario->decoder();
  const bool has_prefill = decoder != nullptr && !decoder->prefill_model && decoder->can_prefill();
  std::vector<inputs::Sample> samples;
  for (const auto& [index, name] : std::views::enumerate(scenario->names)) {
    samples.push_back({text("{}, {}", name, has_prefill ? "prefill" : "first step"),
                       [transcript, index](std::vector<Finding>&) { return transcript(index).first; }});
    samples.push_back(
        {name + ", last step", [transcript, index](std::vector<Finding>&) { return transcript(index).last; }});
  }
  return samples;
}

std::vector<inputs::Sample> single_runs(const Model& model, const inputs::Options& options) {
  const std::vector<inputs::Sample> media =
      options.given ? std::vector<inputs::Sample>() : media_samples(model, options);
  return media.empty() ? inputs::find_samples(model, options) : media;
}

std::vector<inputs::Sample> find_samples(const Model& model, const inputs::Options& options) {
  std::vector<Finding> notes;
  const std::shared_ptr<const Scenario> scenario = Scenario::of(model, options, notes);
  return with_notes(scenario ? samples_of(scenario, usual_run()) : single_runs(model, options), notes);
}

std::vector<inputs::Sample> further_samples(const Model& model, const inputs::Options& options) {
  std::vector<Finding> notes;
  const std::shared_ptr<const Scenario> scenario = Scenario::of(model, options, notes);
  if (!scenario)
    return options.scenario.prompt.empty() ? inputs::further_samples(model, options) : std::vector<inputs::Sample>();
  const Run run = usual_run();
  return scenario->further(scenario->play(0, run), run);
}

std::vector<inputs::Sample> further_samples(const Model& a, const Model& b, const inputs::Options& options) {
  std::vector<Finding> notes;
  const std::shared_ptr<const Scenario> first = Scenario::of(a, options, notes);
  if (!first || first->decoder() == nullptr) return scenario::further_samples(a, options);
  const Run run = usual_run();
  const Transcript transcript = first->play(0, run);
  std::vector<inputs::Sample> samples = first->further(transcript, run);
  samples.append_range(first->unusual(transcript, run));
  if (const int64_t window = window_of(b); window > 0 && window != first->decoder()->window())
    samples.append_range(first->past_window(window, transcript, run));
  return samples;
}

std::optional<inputs::Sample> other_sample(const Model& model, const inputs::Options& options, uint64_t number) {
  std::vector<Finding> notes;
  const bool is_scenario = Scenario::of(model, options, notes) != nullptr;
  inputs::Options other = options;
  if (is_scenario || !media_samples(model, options).empty()) {
    other.path.clear();
    other.scenario.prompt.clear();
  }
  if (!is_scenario) return inputs::other_sample(model, other, number);
  other.seed += number;
  return scenario::find_samples(model, other).back();
}

inputs::Sample first_sample(const Model& model, const inputs::Options& options) {
  std::vector<Finding> notes;
  const std::shared_ptr<const Scenario> scenario = Scenario::of(model, options, notes);
  if (scenario) return with_notes(samples_of(scenario, usual_run()), notes)[0];
  return inputs::first_of(with_notes(single_runs(model, options), notes), options);
}

std::vector<inputs::Sample> data_samples(const Model& model, inputs::Options options, int64_t count) {
  std::vector<Finding> notes;
  if (const std::shared_ptr<const Scenario> scenario = Scenario::of(model, options, notes))
    return with_notes(scenario->data(count), notes);
  if (options.path.empty()) options.samples = count;
  return with_notes(single_runs(model, options), notes);
}

}  // namespace assay::scenario
