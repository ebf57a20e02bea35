#include "assay/conform/conform.h"

#include <nlohmann/json.hpp>

#include "assay/base/files.h"
#include "assay/cli/json.h"
#include "assay/cli/matrix.h"
#include "assay/cli/ray_job.h"
#include "assay/cli/report_files.h"
#include "assay/conform/shares.h"

namespace assay::cli {
namespace {

Datum cell_record(const conform::Cell& cell) {
  std::vector<std::pair<std::string, int64_t>> cases;
  for (size_t i = 0; i < cell.cases.size(); ++i) cases.emplace_back(conform::kStatusNames.at(i), cell.cases.at(i));
  return record("Cell", "One operator in one type.",
                {{"op", cell.op, "The operator"},
                 {"type", name_of(cell.type), "The element type"},
                 {"status", one_of("CellStatus", conform::kStatusNames, cell.status()),
                  "The last of these that any of its cases has"},
                 {"cases", map_of(cases), "A count for each status"},
                 {"findings", cell.faults, "Indices into the report's findings"},
                 {"refusal", cell.refusal, "The engine's first refusal, or empty"},
                 {"open", cell.open, "Why a case that differs is no fault, or empty"}});
}

Datum conform_report(const conform::Report& report) {
  return record(
      "ConformReport", "The counts and the time are since the first call, if the run was resumed.",
      {{"engine", engine_record(report.engine), "What was tested"},
       {"spec", report.spec_string, "The engine, as it was given"},
       {"verdict", verdict_word(report.verdict), "`wrong` if there is a fault"},
       {"seed", report.seed, "The seed of the cases"},
       {"cases", report.cases(), "How many were tried"},
       {"rounds", report.cells.empty() ? 0 : report.steps / report.cells.size(), "The whole rounds over all cells"},
       {"seconds", report.seconds, "How long it took"},
       {"findings", finding_list(report.findings()), "One for each fault, and then those on the engine itself"},
       {"cells", list_of(report.cells, cell_record), "The matrix"},
       {"without_cases", report.without_cases, "The operators for which no cases are generated"}});
}

void print_report(const conform::Report& report) {
  Terminal out(stdout);
  out.put(title_of(report.engine), Style::kBold);
  out.line(text("   {} from seed {}   {:.1f} s", counted(report.cases(), "case"), report.seed, report.seconds)).line();
  print_matrix(out, report);
  out.print(report.findings());
  out.print_verdict(report.verdict, summary_of(report));
}

struct State {
  conform::Options options;
  Path junit, html;
  uint64_t share = 0, shares = 1;
};

Command command_with(const std::shared_ptr<State>& state) {
  conform::Options& options = state->options;
  Command command{
      .name = "conform",
      .summary = "Say which operators an engine gets right, in each type",
      .examples =
          "assay conform --engine openvino --budget 600 --html conform.html\n"
          "assay conform --engine plugin:lib=libchip.so --rounds 50 --junit conform.xml\n"
          "assay conform --engine tvm --op Conv,Resize --type float32 --state tvm.json\n"
          "assay conform --engine iree --rounds 100 --ray auto",
      .arguments = {
          {"--engine", "SPEC", "NAME[:key=value,...]; see `assay engines`", &options.engine, Role::kEngine},
          {"--op", "NAME", "Only these operators; `fusions` for the graphs. Repeatable, or with commas",
           &options.operators},
          {"--type", "TYPE", "Only these types: float32, int64, ... Repeatable, or with commas", &options.types},
          {"--like", "MODEL", "Make the cases from this model's own nodes, shapes and fusions", &options.like,
           Role::kModel},
          {"--inputs", "PATH", "Inputs that give that model its shapes", &options.inputs.path, Role::kTensors},
          {"--shape", "SPEC", "Sizes of its dynamic axes: batch=4, or x:1x3x224x224. Repeatable",
           &options.inputs.shapes, Role::kShapes},
          {"--opset", "N", "The newest opset that the engine should have; 0 for the newest that it takes",
           &options.newest_opset},
          {"--budget", "SECONDS", "When to stop. Without this or --rounds, after 60 and at least one round",
           &options.budget},
          {"--rounds", "N", "Stop when each cell has had this many rounds; 0 for no limit", &options.rounds},
          {"--seed", "N", "The seed of the cases", &options.seed},
          {"--state", "PATH", "A file that the run is saved in as it goes, and goes on from if it is there",
           &options.state, Role::kUpdate},
          {"--junit", "PATH", "Also write the matrix as JUnit XML", &state->junit, Role::kReport},
          {"--html", "PATH", "Also write the matrix and the faults as a page", &state->html, Role::kReport},
          reproducers_argument(options.reproducers)}};
  command.arguments.append_range(limit_arguments(options.limits));
  command.arguments.append_range(ray_arguments(options.ray));
  return command;
}

}  // namespace

Command conform_share_command() {
  const auto state = std::make_shared<State>();
  Command command = command_with(state);
  command.name = "conform-share";
  command.is_hidden = true;
  command.arguments.push_back({"share", "N", "", &state->share});
  command.arguments.push_back({"shares", "N", "", &state->shares});
  command.run = [state](const Output& output) {
    output.show(to_json(conform::conform_share(state->options, state->share, state->shares)), [] {});
    return kAllWell;
  };
  return command;
}

Command conform_command() {
  const auto state = std::make_shared<State>();
  Command command = command_with(state);
  command.reports = [] { return std::vector{conform_report({})}; };
  command.run = [state, arguments = command.arguments](const Output& output) {
    state->options.ray_job = [&] { return job_of("conform-share", arguments); };
    const conform::Report report = conform::conform(state->options);
    output.show(conform_report(report).json(), [&] { print_report(report); });
    if (!state->junit.empty()) write_file(state->junit, in_junit(report));
    if (!state->html.empty()) write_file(state->html, in_html(report));
    return status_of(report.verdict);
  };
  return command;
}

}  // namespace assay::cli
