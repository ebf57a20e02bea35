#include "assay/cli/bench.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/base/files.h"
#include "assay/cli/command.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

void print_report(const bench::Report& report) {
  Terminal out(stdout);
  for (const std::string& line : heading_of(report)) out.line(line);
  out.line();
  out.print(findings_of(report.rows));
  out.print(report.findings);
  for (const auto& [row, label] : std::views::zip(report.rows, labels_of(report.rows))) {
    if (row.steps.empty()) continue;
    out.line(text("profile of {}:", label));
    print_table(out, profile_table(row));
  }
  if (const Table costs = cost_table(report.rows); costs.size() > 1) print_table(out, costs);
  print_table(out, speed_table(report.rows));
  for (const std::string& line : conclusions_of(report)) out.line(line);
}

}  // namespace

Command bench_command() {
  struct State {
    bench::Options options;
    uint64_t rounds = options.plan.rounds;
    Path csv, markdown, html, trace;
  };
  const auto state = std::make_shared<State>();
  bench::Options& options = state->options;
  Command command{
      .name = "bench",
      .summary = "Time engines on a model in turns, and verify what they compute",
      .examples =
          "assay bench model.onnx --engine ort --engine openvino\n"
          "assay bench model.onnx --batch 1,8,32 --threads 1,4 --scenario offline --html report.html\n"
          "assay bench model.onnx --rate 50,100 --streams 2\nassay bench model.onnx --profile --trace trace.json\n"
          "assay bench model.onnx --baseline old.json",
      .arguments = {
          {"model", "MODEL", "An ONNX file", &options.model, Role::kModel},
          compiled_argument(options.compiled),
          {"--engine", "SPEC", "NAME[:key=value,...], by default ort; see `assay engines`. Repeatable",
           &options.engines, Role::kEngine},
          {"--scenario", "single|offline|server", "How requests arrive. The last goes with --rate", &options.scenario},
          {"--rate", "LIST", "Requests a second, which arrive at random: 50,100", &options.rates},
          {"--batch", "LIST", "Sizes of the inputs' first axis: 1,8,32", &options.batches},
          {"--threads", "LIST", "The engines' threads: 1,2,4", &options.threads},
          {"--streams", "LIST", "Requests that run at once: 1,2", &options.streams},
          {"--sweep", "SPEC", "Sizes of another axis or an input: seq=16,128. Repeatable", &options.sweeps},
          {"--with", "MODEL", "Also time it while this model runs beside it. Repeatable", &options.companions,
           Role::kModel},
          {"--seconds", "SECONDS", "How long each row is timed", &options.plan.seconds},
          {"--rounds", "N", "The turns that this time is cut into", &state->rounds},
          {"--no-verify", "", "Do not judge the engines' results", &options.skips_verify},
          {"--profile", "", "Also give the time of each node, from the engine's profiler", &options.profiles},
          {"--trace", "PATH", "Write that as a Chrome trace", &state->trace, Role::kReport},
          {"--baseline", "PATH", "An earlier JSON report; fail if a row is surely worse than there", &options.baseline},
          {"--max-slowdown", "PERCENT", "What passes against the baseline", &options.most_slowdown},
          {"--csv", "PATH", "Also write the rows as CSV", &state->csv, Role::kReport},
          {"--markdown", "PATH", "Also write the report as Markdown", &state->markdown, Role::kReport},
          {"--html", "PATH", "Also write it as a page, with a plot of latency against throughput", &state->html,
           Role::kReport}}};
  command.arguments.append_range(sample_arguments(options.inputs));
  command.arguments.append_range(limit_arguments(options.plan.limits));
  command.reports = [] { return std::vector{bench_report({})}; };
  command.run = [state](const Output& output) {
    using Writer = std::string (*)(const bench::Report&);
    std::vector<std::pair<Path, Writer>> files{
        {state->csv, in_csv}, {state->markdown, in_markdown}, {state->html, in_html}, {state->trace, in_chrome_trace}};
    std::erase_if(files, [](const auto& file) { return file.first.empty(); });
    state->options.plan.rounds = static_cast<int64_t>(std::min<uint64_t>(state->rounds, INT32_MAX));
    state->options.profiles |= !state->trace.empty();
    const bench::Report report = bench::bench(state->options);
    output.show(bench_report(report).json(), [&] { print_report(report); });
    for (const auto& [path, content_of] : files) write_file(path, content_of(report));
    if (std::ranges::any_of(report.rows, [](const bench::Row& row) { return has_errors(row.findings); })) return kFound;
    return report.is_complete ? kAllWell : kUnfinished;
  };
  return command;
}

}  // namespace assay::cli
