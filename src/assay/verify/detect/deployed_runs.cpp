#include "assay/verify/detect/deployed_runs.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/inputs/made_up.h"
#include "assay/interp/evaluate.h"
#include "assay/verify/localize/tracing.h"
#include "assay/verify/localize/unsteady.h"

namespace assay::verify {
namespace {

constexpr size_t kMostResultsKept = 4;

struct RepeatLimit {
  int runs;
  double seconds;
};

constexpr RepeatLimit kUsualRepeats{16, 0.02};
constexpr RepeatLimit kRepeatsForSharedSums{400, 2};

// Threads that add into one place race unless the engine takes care, and such a race shows in few runs.
bool has_shared_sums(const Node* node) {
  return node->op_type.starts_with("Scatter") && node->attribute("reduction") != nullptr;
}

}  // namespace

std::expected<DeployedRuns, engines::FailedRun> run_deployed(const VerifyContext& context, const Model& deployed,
                                                             const TensorMap& feeds, const TensorMap* before,
                                                             bool stays_loaded) {
  const Progress progress("running the model as deployed");
  engines::Runner& runner = context.runner;
  const std::vector<Node*> nodes = all_nodes(*context.model.graph);
  // A trusted node may draw numbers too.
  const bool may_vary = !context.setup.trusted.empty() || std::ranges::any_of(nodes, [&](const Node* node) {
    return interp::is_random(*node, context.model);
  });
  const bool repeats = !may_vary && context.engine().may_keep_state;
  DeployedRuns runs;
  std::vector<Tensor> earlier_outputs;
  if (repeats) {
    runs.earlier = before != nullptr ? *before : inputs::with_values_moved(feeds);
    if (before == nullptr) {
      const engines::RunResult result = runner.run(deployed, runs.earlier, {.stays_loaded = true});
      if (result) earlier_outputs = result->tensors;
      // The moved values are assay's own, so a failure on them counts only if they are valid.
      if (!result && result.error().is_fatal()) {
        if (runs.earlier == feeds || values_by_reference(context.model, runs.earlier) || runner.final_failure())
          return std::unexpected(result.error());
        runner.take_fatal_failure();
      }
    }
  }
  const Stopwatch stopwatch;
  engines::RunResult result =
      runner.run(deployed, feeds, {.stays_loaded = stays_loaded || (repeats && !context.engine().is_emulated)});
  if (!result) return std::unexpected(result.error());
  runs.first = *result;
  if (!repeats) return runs;

  runs.seen = {result->tensors};
  runs.is_stale = earlier_outputs == result->tensors && runs.earlier != feeds;
  const RepeatLimit limit = std::ranges::any_of(nodes, has_shared_sums) ? kRepeatsForSharedSums : kUsualRepeats;
  // An emulator is slow, and its races are not the device's.
  bool is_last = context.engine().is_emulated;
  for (int run = 1; !is_last; ++run) {
    is_last = run == limit.runs || stopwatch.seconds() > limit.seconds || runs.seen.size() + 1 >= kMostResultsKept;
    result = runner.run(deployed, feeds, {.stays_loaded = stays_loaded || !is_last});
    if (!result) return std::unexpected(result.error());
    const auto is_alike = [&](const std::vector<Tensor>& each) { return are_alike(context, each, result->tensors); };
    if (std::ranges::none_of(runs.seen, is_alike)) runs.seen.push_back(result->tensors);
  }
  return runs;
}

}  // namespace assay::verify
