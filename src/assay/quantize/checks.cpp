#include <algorithm>
#include <ranges>
#include <set>

#include "assay/bench/profile.h"
#include "assay/io/model_file.h"
#include "assay/lint/lint.h"
#include "assay/quantize/quantize.h"
#include "assay/verify/steps/steps.h"
#include "assay/verify/verify.h"

namespace assay::quantize {
namespace {

// Whether the engine that measured only imitates the target, so that its speed says nothing.
bool is_target_simulated(const Report& report) {
  const std::optional<Target>& target = engines::descriptor_of(report.target).quantization;
  return target && engines::Spec::parse(target->measuring_spec).name != report.target &&
         report.engine.name != report.target;
}

void find_unfused(const bench::Row& row, const Model& made, Report& report) {
  const std::optional<Target>& kernels = engines::descriptor_of(row.engine.name).quantization;
  if (!kernels || kernels->multiplies_floats == nullptr) return;
  const std::set<std::string> quantized(std::from_range, report.quantized);
  std::vector<std::string> unfused;
  for (const bench::Step& step : row.steps) {
    const auto is_ours = [&](const std::string& node) { return quantized.contains(node); };
    if (kernels->multiplies_floats(step.kernel)) std::ranges::copy_if(step.nodes, std::back_inserter(unfused), is_ours);
  }
  const std::set<std::string> in_float(std::from_range, unfused);
  for (const Node* node : all_nodes(*made.graph)) {
    if (in_float.contains(node->label)) report.kept.push_back({node->label, node->op_type, "engine"});
  }
  if (unfused.empty()) return;
  report.findings.push_back({.rule = Rule::kNotFused,
                             .severity = Severity::kWarning,
                             .nodes = unfused,
                             .message = text("{} computes {} in float, though quantised: {}", row.engine.title,
                                             counted(std::ssize(unfused), "node"), abridge(unfused, 4)),
                             .help = "they lose accuracy and gain no speed; --exclude them"});
}

void time_both(const Options& options, const Model& source, const TensorMap& feeds, Report& report) {
  const Model made = io::load_in_order(report.written[0]);
  for (const auto& [path, model] : {std::pair(options.model, source), {report.written[0], made}})
    report.timed.push_back({{std::make_shared<bench::Workload>(path, model, inputs::Options(), feeds), report.spec}});
  const bench::Plan plan{.seconds = 1.2, .rounds = 6, .limits = options.limits};
  bench::measure(report.timed, plan);
  if (!std::ranges::all_of(report.timed, &bench::Row::is_timed)) {
    for (const bench::Row& row : std::exchange(report.timed, {})) report.findings.append_range(row.findings);
    return;
  }
  if (report.mode == Mode::kInt8Weights || report.mode == Mode::kInt4Weights) return;
  bench::profile(report.timed[1], plan);
  find_unfused(report.timed[1], made, report);
  if (figure_of(report.timed[1], bench::Metric::kP50).value < figure_of(report.timed[0], bench::Metric::kP50).value)
    return;
  report.findings.push_back(
      {.rule = Rule::kNotFaster,
       .severity = Severity::kWarning,
       .message = "on this machine the quantised model is no faster than the float one",
       .help = "small and depthwise layers gain little, and a CPU without VNNI less; see `assay bench --profile`"});
}

}  // namespace

void check_result(const Options& options, const Model& source, const TensorMap& feeds, Report& report) {
  const auto add_serious = [&](const std::vector<Finding>& findings) {
    std::ranges::copy_if(findings, std::back_inserter(report.findings),
                         [](const Finding& each) { return each.severity != Severity::kNote; });
  };
  if (is_target_simulated(report)) {
    add_serious(lint::lint({.model = report.written[0], .targets = {options.target}}).findings);
  } else {
    time_both(options, source, feeds, report);
  }
  const verify::Run run = verify::verify({.model = report.written[0],
                                          .engines = {report.spec},
                                          .inputs = {.given = feeds},
                                          .limits = options.limits,
                                          .reproducers = ""})
                              .runs.at(0);
  report.verdict = run.verdict;
  add_serious(run.findings);
  // Neither the quality nor that sample has read a cache.
  if (const std::optional<Finding> finding = verify::compare_steps_with_prefill(
          io::load_in_order(report.written[0]), options.quality.data.inputs, scenario::usual_run())) {
    report.findings.push_back(*finding);
    if (finding->rule == Rule::kStepsNotCompared) report.verdict = std::max(run.verdict, Verdict::kIncomplete);
    if (finding->severity == Severity::kError) report.verdict = Verdict::kWrong;
  }
}

}  // namespace assay::quantize
