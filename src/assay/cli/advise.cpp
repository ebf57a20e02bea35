#include "assay/advise/advise.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/cli/bench.h"
#include "assay/cli/command.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

using advise::Choice;

Datum choice_record(const Choice& choice) {
  return record("Choice", "An engine with its settings.",
                {{"engine", choice.spec.empty() ? "" : engines::Spec::parse(choice.spec).name, "The engine's name"},
                 {"spec", choice.spec, "The value for `--engine`"},
                 {"repaired_for", or_null(!choice.repaired_for.empty(), choice.repaired_for),
                  "If it is set, this choice needs the model that `repair` writes for that `--engine`"},
                 {"reasons", choice.reasons, "Why it is ranked so, or was dropped"},
                 {"run", or_null(choice.row, timed_run_record), "Null if it was not measured"}});
}

Datum advise_report(const advise::Report& report) {
  const std::span ranked(report.ranked);
  const Datum goal = record("Goal", "What was asked for. The rest is null.",
                            {{"p99_ms", positive_or_null(report.goal.p99_ms), "From `--p99`"},
                             {"throughput", positive_or_null(report.goal.throughput), "From `--throughput`"},
                             {"memory_bytes", positive_or_null(report.goal.memory_bytes), "From `--memory`"}});
  return record("AdviseReport", "",
                {{"model", report.model, "The file"},
                 digest_key(),
                 {"kind", report.kind, "`transformer`, `convolutional`, `recurrent`, `classical` or `other`"},
                 {"goal", goal, "What was asked for"},
                 {"measured", report.hardware.empty(), "False if the advice follows from rules of thumb"},
                 {"hardware", report.hardware, "From `--hardware`"},
                 {"machine", or_null(report.machine, machine_record), "Where it was measured"},
                 {"meets_goal", or_null(report.meets_goal.has_value(), report.meets_goal == true),
                  "Null if nothing was measured"},
                 {"best", or_null(!ranked.empty(), choice_record(ranked.empty() ? Choice() : ranked[0])),
                  "Null if no engine can be advised"},
                 {"runners_up", list_of(ranked.subspan(ranked.empty() ? 0 : 1), choice_record), "The next best first"},
                 {"dropped", list_of(report.dropped, choice_record), "Those that were ruled out"},
                 {"defaults", list_of(report.defaults, timed_run_record), "The run of each engine with its defaults"},
                 {"code", report.code, "Python that runs the model with the best choice"},
                 {"serving", report.serving, "How to serve it"},
                 {"suggestions", report.suggestions, "What else to try"},
                 {"findings", finding_list(report.findings), "Those on no one run"},
                 {"tried", report.tried, "How many settings were timed"},
                 {"seconds", report.seconds, "How long the search took"}});
}

void print_choices(Terminal& out, std::string_view title, std::span<const Choice> choices) {
  if (choices.empty()) return;
  out.line(title, Style::kBold);
  for (const Choice& choice : choices) out.line(text("  {}: {}", choice.spec, join(choice.reasons, "; ")));
  out.line();
}

void print_report(const advise::Report& report) {
  Terminal out(stdout);
  out.line(text("{}: {}; the goal is {}", report.model.string(),
                report.kind == "other" ? "of no kind that assay knows" : "a " + report.kind + " model",
                report.goal.to_text()));
  if (report.machine) {
    out.line(describe(*report.machine))
        .line(text("{} timed in {:.0f} s", counted(report.tried, "setting"), report.seconds));
  } else {
    out.line(text("not measured: this follows from rules of thumb for {}", report.hardware), Style::kWary);
  }
  out.line();
  out.print(report.findings);
  std::vector<bench::Row> rows;
  for (const Choice& choice : report.ranked) {
    if (choice.row) rows.push_back(*choice.row);
  }
  if (!rows.empty()) print_table(out, speed_table(rows));
  if (rows.empty() && !report.ranked.empty()) print_choices(out, "runners-up:", std::span(report.ranked).subspan(1));
  print_choices(out, "dropped:", report.dropped);
  if (report.ranked.empty()) {
    out.line("no engine can be advised", Style::kBad);
  } else {
    if (report.meets_goal == false) out.line("nothing meets the goal", Style::kBad);
    out.put(report.meets_goal == false ? "nearest" : "best", report.meets_goal == false ? Style::kWary : Style::kGood)
        .line(": " + report.ranked[0].spec, Style::kBold);
    for (const std::string& reason : report.ranked[0].reasons) out.line("  " + reason);
    out.line("  to serve it: " + report.serving);
  }
  if (!report.suggestions.empty()) out.line().line("to try:", Style::kBold);
  for (const std::string& suggestion : report.suggestions) out.line("  " + suggestion);
  if (report.code.empty()) return;
  out.line().line("in Python:", Style::kBold);
  for (const std::string& line : split(trim(report.code), '\n')) out.line(line.empty() ? "" : "  " + line);
}

}  // namespace

Command advise_command() {
  const auto options = std::make_shared<advise::Options>();
  Command command{
      .name = "advise",
      .summary = "Say which engine and settings to ship, for a goal",
      .examples =
          "assay advise model.onnx --p99 10ms\nassay advise model.onnx --throughput 500 --memory 1GB --budget 5m\n"
          "assay advise model.onnx --p99 5ms --hardware jetson",
      .arguments = {{"model", "MODEL", "An ONNX file", &options->model, Role::kModel},
                    {"--p99", "TIME", "What 99% of requests may take: 10ms", &options->p99},
                    {"--throughput", "N", "The samples that it must do in a second", &options->throughput},
                    {"--memory", "SIZE", "What the engine's process may take: 500MB", &options->memory},
                    {"--budget", "TIME", "How long to search", &options->budget},
                    {"--engine", "SPEC", "Search only this one, with these options kept. Repeatable", &options->engines,
                     Role::kEngine},
                    {"--keep-precision", "", "Advise nothing that computes float32 in less", &options->keeps_precision},
                    {"--data", "PATH", "Samples on which a lower precision must keep within --max-drop",
                     &options->quality.data.inputs.path, Role::kTensors},
                    {"--max-drop", "PERCENT", "What a lower precision may lose on --data, as for quantize",
                     &options->quality.max_drop},
                    python_metric_argument(options->quality.metric),
                    {"--hardware", "nvidia-gpu|intel-cpu|arm|jetson|mixed",
                     "Measure nothing, and reason about such hardware", &options->hardware},
                    {"--fleet", "", "It will be served on many machines", &options->is_for_fleet}}};
  command.arguments.append_range(task_arguments(options->quality));
  command.arguments.append_range(sample_arguments(options->inputs));
  command.reports = [] { return std::vector{advise_report({})}; };
  command.run = [options](const Output& output) {
    if (options->inputs.path.empty() && options->inputs.image.is_given())
      options->inputs.path = options->quality.data.inputs.path;
    const advise::Report report = advise::advise(*options);
    output.show(advise_report(report).json(), [&] { print_report(report); });
    const auto is_wrong = [](const Choice& choice) { return choice.row && choice.row->check == bench::Check::kWrong; };
    if (report.ranked.empty())
      return !report.machine || std::ranges::any_of(report.dropped, is_wrong) ? kFound : kUnfinished;
    if (report.meets_goal == false) return kFound;
    const std::optional<bench::Row>& best = report.ranked[0].row;
    return best && best->check != bench::Check::kOk ? kUnfinished : kAllWell;
  };
  return command;
}

}  // namespace assay::cli
