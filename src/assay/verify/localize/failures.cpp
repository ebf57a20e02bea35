#include "assay/verify/localize/failures.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/inputs/bodies.h"
#include "assay/verify/group_tester.h"
#include "assay/verify/localize/shrink.h"
#include "assay/verify/localize/tracing.h"

namespace assay::verify {
namespace {

using engines::EngineFailure;

constexpr int kMostCauses = 8;
constexpr size_t kRestartsForTracing = 500;

// A larger group is shrunk further even if the engine's words change, since some of those depend on the whole graph.
constexpr size_t kLargestCause = 16;

// Each test that hangs takes the whole time limit, so the search works with a shorter one.
engines::TimeLimits shortened(const engines::TimeLimits& limits) {
  const auto shorter = [](double seconds, double least) { return std::min(seconds, std::max(seconds / 20, least)); };
  return {.load = shorter(limits.load, 20), .run = shorter(limits.run, 5)};
}

class FailureTracer {
 public:
  // The tests go to `runner`. A hang is confirmed on `patient`, which has the user's time limits.
  FailureTracer(Evidence& evidence, engines::Runner& runner, engines::Runner& patient, EngineFailure::Kind kind)
      : evidence_(evidence), runner_(runner), patient_(patient), kind_(kind) {}

  // Whether a cause was found.
  bool trace(const VerifyContext& context, const TensorMap& feeds) {
    const std::optional<TensorMap> values = values_by_reference(context.model, feeds);
    if (!values) return false;
    const GroupTester cutter(context, *values, false);
    Group rest = working_nodes(*context.model.graph);
    bool has_found = false;
    while (causes_ < kMostCauses) {
      const std::optional<EngineFailure> failure = failure_of(cutter, rest);
      const std::optional<Part> part = failure ? cutter.part_of(smallest(cutter, rest, *failure)) : std::nullopt;
      if (!part) break;
      const engines::RunResult confirmed = (is_hang() ? patient_ : runner_).run(*part->model, part->inputs);
      if (confirmed) break;
      has_found = true;
      ++causes_;
      if (!is_in_body(context, *part, *values, confirmed.error().failure)) {
        TracedFailure traced = describe(cutter, *part, confirmed.error().failure, rest);
        if (context.setup.explains) traced.remedy = remedy_for(*part);
        evidence_.add(context, traced);
      }
      std::erase_if(rest, [&](const Node* node) { return evidence_.failing.contains(node->label); });
    }
    return has_found;
  }

 private:
  [[nodiscard]] bool is_hang() const { return kind_ == EngineFailure::Kind::kHang; }

  std::optional<EngineFailure> failure_of(const GroupTester& cutter, const Group& group) {
    const std::optional<Part> part = cutter.part_of(group);
    if (!part || runner_.final_failure()) return std::nullopt;
    const engines::RunResult result = runner_.run(*part->model, part->inputs);
    return !result && result.error().failure.kind() == kind_ ? std::optional(result.error().failure) : std::nullopt;
  }

  // A node that is cut out may be refused for a reason of its own, such as an input that is no longer constant. So the
  // engine's words must stay the same.
  Group smallest(const GroupTester& cutter, Group nodes, const EngineFailure& first) {
    for (const bool keeps_words : {true, false}) {
      if (!keeps_words && nodes.size() <= kLargestCause) break;
      nodes = shrink(nodes, {}, [&](const Group& group) -> std::optional<Group> {
        const std::optional<EngineFailure> failure = failure_of(cutter, group);
        const bool is_same = failure && (!keeps_words || std::string_view(failure->what()) == first.what());
        return is_same ? std::optional(group) : std::nullopt;
      });
    }
    return nodes;
  }

  // Where the part is one If or Loop, nodes inside it may fail without it.
  bool is_in_body(const VerifyContext& context, const Part& part, const TensorMap& values,
                  const EngineFailure& failure) {
    const Node& owner = *part.nodes[0];
    if (part.nodes.size() > 1 || owner.subgraphs().empty()) return false;
    const auto is_cause = [&](const inputs::BodyRun& run) {
      const VerifyContext& inner = context.body(owner, *run.body);
      return trace(inner, inner.own_feeds(run.feeds));
    };
    const bool is_fixed = context.fixed_condition(owner).has_value();
    if (!std::ranges::any_of(inputs::run_bodies(context.model, owner, values).own, is_cause) &&
        !std::ranges::any_of(inputs::run_untaken(context.model, owner, values, is_fixed).runs.own, is_cause)) {
      return false;
    }
    evidence_.failing.insert(owner.label);
    evidence_.failing_alone[owner.label] = failure.what();
    return true;
  }

  TracedFailure describe(const GroupTester& cutter, const Part& part, const EngineFailure& failure, const Group& rest) {
    TracedFailure traced{.failure = failure, .part = part};
    const auto runs_alone = [&](const Node* node) { return !failure_of(cutter, {node}); };
    if (part.nodes.size() > 1) {
      traced.runs_one_by_one = std::ranges::all_of(part.nodes, runs_alone);
      return traced;
    }
    for (const Node* node : rest) {
      if (node != part.nodes[0] && node->op_name() == part.nodes[0]->op_name() && node->subgraphs().empty() &&
          !runs_alone(node))
        traced.alike.push_back(node);
    }
    return traced;
  }

  // An engine that fails cannot tell which of its optimisers it has applied, so each is tried. That takes too long for
  // a hang.
  Remedy remedy_for(const Part& part) {
    Remedy remedy;
    const auto variants = runner_.variants_of({}, *trivial_part(*part.model).model, !is_hang());
    for (const engines::Variant& variant : variants.value_or(std::vector<engines::Variant>())) {
      const bool has_setting = !remedy.setting.option.empty();
      if ((variant.meaning && !runner_.info().converts) || (variant.optimizer.empty() && has_setting)) continue;
      if (!runner_.run(*part.model, part.inputs, {.variant = variant})) continue;
      if (!has_setting) remedy.setting = variant;
      if (!variant.optimizer.empty()) remedy.optimizers.push_back(variant.optimizer);
    }
    return remedy;
  }

  Evidence& evidence_;
  engines::Runner& runner_;
  engines::Runner& patient_;
  EngineFailure::Kind kind_;
  int causes_ = 0;
};

}  // namespace

bool trace_failure(const VerifyContext& context, Evidence& evidence, const engines::FailedRun& failed) {
  const EngineFailure::Kind kind = failed.failure.kind();
  const bool is_hang = kind == EngineFailure::Kind::kHang;
  const bool is_about_model = is_hang || kind == EngineFailure::Kind::kCrash || kind == EngineFailure::Kind::kRefusal;
  bool can_go_on = false;
  bool is_traced = false;
  if (is_about_model && context.can_cut() && context.setup.reopen) {
    const Progress progress("tracing the engine's failure");
    const engines::TimeLimits limits = is_hang ? shortened(context.setup.limits) : context.setup.limits;
    engines::Runner runner([&] { return context.setup.reopen(limits); }, {.restarts = kRestartsForTracing});
    const Part trivial = trivial_part(failed.model, context.engine().converts);
    if (runner.run(*trivial.model, trivial.inputs)) {
      const VerifyContext own(failed.model, failed.model, runner,
                              {.spec = context.setup.spec, .explains = context.setup.explains});
      is_traced = FailureTracer(evidence, runner, context.runner, kind).trace(own, failed.feeds);
      can_go_on = is_traced || kind == EngineFailure::Kind::kCrash ||
                  (!is_hang && !values_by_reference(failed.model, failed.feeds));
    }
  }
  if (!is_traced) evidence.add(context, failed);
  return can_go_on;
}

}  // namespace assay::verify
