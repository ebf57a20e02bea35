#include "assay/repair/trials.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/engines/descriptor.h"
#include "assay/probe/probe.h"
#include "assay/verify/group_tester.h"
#include "assay/verify/localize/tracing.h"

namespace assay::repair {
namespace {

constexpr size_t kRestartsForTrials = 500;

// As for a setting that `verify` offers against a race.
constexpr size_t kFewestRepeats = 32;
constexpr size_t kMostRepeats = 400;
constexpr double kSecondsOfRepeats = 2;

}  // namespace

TrialEngine::TrialEngine(const std::string& spec_string, const engines::TimeLimits& limits)
    : runner_([=] { return probe::open_measured(engines::Spec::parse(spec_string), limits, engines::Need::kBuilding); },
              {.restarts = kRestartsForTrials}) {}

TrialEngine::Result TrialEngine::judge(const Model& meant, const TensorMap& inputs,
                                       const std::vector<Tensor>& results) {
  const verify::VerifyContext context(meant, meant, runner_, {});
  const verify::Part part{.nodes = verify::working_nodes(*meant.graph),
                          .outputs = {std::from_range, meant.graph->outputs},
                          .inputs = inputs,
                          .model = std::make_shared<const Model>(meant)};
  const TensorMap no_taps;
  const verify::Outcome outcome = verify::GroupTester(context, no_taps, false).judge(part, results);
  if (outcome.mismatch) return Result::kWrong;
  return outcome.is_judged || verify::values_by_reference(meant, inputs) ? Result::kRight : Result::kInvalid;
}

TrialEngine::Result TrialEngine::test(const Model& model, const Model& meant, const TensorMap& inputs) {
  const engines::RunResult result = runner_.run(model, inputs);
  if (result) return judge(meant, inputs, result->tensors);
  return verify::values_by_reference(meant, inputs) ? Result::kWrong : Result::kInvalid;
}

bool TrialEngine::mends(const Model& model, const Fault& fault) {
  if (!fault.is_unsteady) return test(model, *fault.model, fault.inputs) == Result::kRight;
  const auto is_earlier = [&](size_t run) { return !fault.earlier.empty() && run % 2 == 0; };
  const Stopwatch stopwatch;
  std::vector<Tensor> right;
  bool is_right = true;
  const auto goes_on = [&](size_t run, std::vector<Tensor> results) {
    if (!is_earlier(run) && results != right) {
      is_right = judge(*fault.model, fault.inputs, results) == Result::kRight;
      right = std::move(results);
    }
    return is_right && run < kMostRepeats && (run < kFewestRepeats || stopwatch.seconds() < kSecondsOfRepeats);
  };
  const auto feeds_of = [&](size_t run) -> const TensorMap& { return is_earlier(run) ? fault.earlier : fault.inputs; };
  return runner_.run_in_turn(model, feeds_of, goes_on) && is_right;
}

bool TrialEngine::runs(const Model& model, const TensorMap& inputs) { return runner_.run(model, inputs).has_value(); }

// Other work on the machine only ever adds time, so each model counts with its best round.
std::vector<double> TrialEngine::time(std::span<const Model> models, const TensorMap& inputs, double seconds_each,
                                      int rounds) {
  std::vector<double> seconds(models.size());
  if (!runner_.info().why_nothing_runs.empty()) return seconds;
  const verify::Part trivial = verify::trivial_part(models[0]);
  if (runner_.take_fatal_failure()) std::ignore = runs(*trivial.model, trivial.inputs);  // It starts the engine anew.
  const std::shared_ptr<engines::Engine> engine = runner_.last_engine();
  try {
    std::vector<std::unique_ptr<engines::Session>> sessions(models.size());
    for (int round = 0; round < rounds; ++round) {
      for (auto [model, session, best] : std::views::zip(models, sessions, seconds)) {
        // A session's threads spin for a while after a run, unless it ends.
        const bool is_last = round + 1 == rounds;
        if (!session) session = engine->load_to_time(model);
        std::vector<double> all = session->time(inputs, {.span = seconds_each / rounds, .settles = !is_last}).latencies;
        if (is_last) session.reset();
        std::ranges::sort(all);
        if (!all.empty() && (best == 0 || all[(all.size() - 1) / 2] < best)) best = all[(all.size() - 1) / 2];
      }
    }
  } catch (const Error&) {
    std::ranges::fill(seconds, 0);
  }
  return seconds;
}

}  // namespace assay::repair
