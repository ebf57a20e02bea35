#include <algorithm>

#include "assay/bench/checker.h"
#include "assay/bench/machine.h"
#include "assay/bench/measure.h"
#include "assay/package/parts.h"
#include "assay/serve/batching.h"

namespace assay::package {
namespace {

using bench::Metric;

constexpr double kServerBytes = 64e6;

// Returns nothing, and adds a warning, if the engine or its provider is not installed here.
std::optional<bench::StartedEngine> started_here(const bench::Setup& setup, const bench::Plan& plan, Report& report) {
  try {
    return bench::StartedEngine(setup, plan);
  } catch (const engines::EngineFailure& failure) {
    if (failure.kind() != engines::EngineFailure::Kind::kMissing &&
        failure.kind() != engines::EngineFailure::Kind::kMissingProvider)
      throw;
    report.findings.push_back(
        {.rule = Rule::kEngineNotTried,
         .severity = Severity::kWarning,
         .message = text("{} does not run here, so it was neither verified nor measured", report.spec),
         .details = {failure.what(),
                     text("the resources are those of {} on this CPU", engines::default_engine().title)},
         .help = "run the smoke test where it is served, or make the package on such a machine"});
    return std::nullopt;
  }
}

}  // namespace

std::vector<Tensor> run_trial(const Options& options, const std::shared_ptr<const bench::Workload>& work,
                              Report& report) {
  const bench::Plan plan{.seconds = 1, .rounds = 2, .limits = options.limits};
  bench::Row row{{work, report.spec}};
  {
    std::optional<bench::StartedEngine> started = started_here(row, plan, report);
    report.needs.is_measured = started.has_value();
    if (started) report.engine = started->engine->info();
    if (!started) row.spec = engines::default_engine().name;
    const bench::StartedEngine& used = started ? *started : started.emplace(row, plan);
    const std::unique_ptr<engines::Session> session = used.engine->load(used.model);
    row.outputs = session->run(work->feeds);
    if (report.max_batch > 1)
      report.why_unbatched = serve::decide_batching(*work, used, *session, !is_for_triton(options)).why_not;
    if (!report.why_unbatched.empty()) report.max_batch = 1;
  }

  // Memory is measured on a full batch. That would take long to verify, so `row` keeps the small sample.
  bench::Row full{bench::Setup(row)};
  if (report.max_batch > 1 && work->inputs.path.empty())
    full.work = bench::workload_of(work->path, work->model, work->inputs, report.max_batch);
  bench::measure({&full, 1}, plan);
  if (!full.is_timed()) {
    const Finding& last = full.findings.back();
    throw Error(Cause::kUnavailable, last.message, last.help);
  }
  const auto instances = static_cast<double>(report.instances);
  const auto usable = static_cast<double>(bench::machine_of(bench::read_own_system).usable_cores());
  const double each = figure_of(full, Metric::kCpu).value;
  report.needs.cores = engines::Spec::parse(row.spec).options.contains("threads")
                           ? each * instances
                           : std::min(each * instances, std::max(usable, instances));
  report.needs.memory_bytes = kServerBytes + (instances * figure_of(full, Metric::kMemory).high);
  report.needs.start_seconds =
      instances * (figure_of(full, Metric::kLoad).high + figure_of(full, Metric::kFirst).high) / 1e3;

  if (report.needs.is_measured && !options.skips_verify) {
    row.rounds = full.rounds;
    bench::Checker(options.limits).check(row);
    report.check = std::max(row.check, full.check == bench::Check::kWrong ? full.check : row.check);
    report.findings.append_range(row.findings);
    if (full.check == bench::Check::kWrong) report.findings.append_range(full.findings);
  }
  return row.outputs;
}

}  // namespace assay::package
