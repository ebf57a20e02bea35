#include "assay/lint/lint.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/base/progress.h"
#include "assay/cli/json.h"
#include "assay/cli/report_files.h"
#include "assay/cli/rules.h"
#include "assay/cli/terminal.h"
#include "assay/view/page.h"

namespace assay::cli {
namespace {

Verdict verdict_of(const lint::Report& report) {
  if (has_errors(report.findings)) return Verdict::kWrong;
  return report.is_complete ? Verdict::kOk : Verdict::kIncomplete;
}

std::string lint_summary(const lint::Report& report) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    const auto count = std::ranges::count(report.findings, severity, &Finding::severity);
    if (count > 0) counts.push_back(counted(count, assay::name_of(severity)));
  }
  return text("{}: {}", name_of(verdict_of(report)), counts.empty() ? "nothing was found" : join(counts, ", "));
}

Datum target_record(const lint::Target& target) {
  const bool is_known = target.table != nullptr;
  const lint::Table::Release release = is_known ? target.release() : lint::Table::Release();
  const auto limit = [](int64_t value) { return or_null(value > 0, value); };
  return record("Target", "An engine that the model was checked for.",
                {{"name", target.name, "As in `--target`"},
                 {"version", target.version, "As asked for, or as installed, or else the newest that a table has"},
                 {"asked", target.engine != nullptr, "Whether the installed engine answered, and no table"},
                 {"source", is_known ? target.source() : "", "What the answers rest on"},
                 {"oldest_opset", limit(release.oldest_opset), "Null for no limit"},
                 {"newest_opset", limit(release.newest_opset), "Null for no limit"},
                 {"ir_version", limit(release.ir_version), "The newest that it reads; null for no limit"}});
}

Datum lint_report(const lint::Report& report) {
  return record("LintReport", "",
                {{"model", report.model, "The file"},
                 digest_key(),
                 {"nodes", report.nodes, "How many it has"},
                 {"opset", report.opset, "The opset of ONNX's own operators"},
                 {"verdict", verdict_word(verdict_of(report)), "`incomplete` if a target could not be had"},
                 {"targets", list_of(report.targets, target_record), "One for each `--target`"},
                 {"findings", finding_list(report.findings), "The worst first"},
                 {"fixed", finding_list(report.fixed), "The findings that `--fix` has repaired"},
                 {"fixable", report.fixable, "The rules among the findings that have a repair"},
                 {"written", report.written, "The repaired model, or empty"}});
}

void print_report(const lint::Report& report) {
  Terminal out(stdout);
  if (report.opset > 0)
    out.line(text("{}: {}, opset {}", report.model.string(), counted(report.nodes, "node"), report.opset));
  for (const lint::Target& target : report.targets) {
    const int64_t opset = target.release().newest_opset;
    out.line(text("target: {}{}, by {}", target.title(), opset > 0 ? text(" (up to opset {})", opset) : "",
                  target.source()));
  }
  if (report.model.empty()) return out.print(report.findings);
  if (report.opset > 0 || !report.targets.empty()) out.line();
  for (const Finding& finding : report.fixed)
    out.put(text("fixed[{}]", finding.rule), Style::kGood).line(": " + finding.message);
  if (!report.written.empty()) out.line("wrote " + report.written.string()).line();
  out.print(report.findings);
  out.print_verdict(verdict_of(report), lint_summary(report));
  if (!report.fixable.empty() && report.written.empty())
    out.line(text("    --fix repairs {}", join(report.fixable, ", ")));
  const auto is_lack = [](const Finding& finding) {
    constexpr std::array kLacks{Rule::kUnsupportedOpset, Rule::kUnsupportedOperator, Rule::kUnsupportedType,
                                Rule::kUnsupportedForm};
    return finding.severity == Severity::kError && std::ranges::contains(kLacks, finding.rule);
  };
  if (std::ranges::any_of(report.findings, is_lack))
    out.line("    `assay repair`, with the same model and --target, writes what the target lacks with what it has");
}

}  // namespace

Command lint_command() {
  struct State {
    lint::Options options;
    ReportFiles files;
    bool lists_rules = false;
    std::string explained;
  };
  const auto state = std::make_shared<State>();
  lint::Options& options = state->options;
  Command command{
      .name = "lint",
      .summary = "Say what is wrong with a model, before any engine sees it",
      .examples =
          "assay lint model.onnx\nassay lint model.onnx --target tensorrt:8.6\n"
          "assay lint model.onnx --fix -o repaired.onnx\nassay lint --explain lost-dynamic-axis",
      .arguments = {
          {"model?", "MODEL", "An ONNX file", &options.model, Role::kModel},
          {"--target", "ENGINE",
           "Also check that ort, openvino or tensorrt takes it, perhaps in a version: tensorrt:8.6. Repeatable",
           &options.targets},
          {"--select", "RULES", "Report only these, joined by commas. Repeatable", &options.selected},
          {"--ignore", "RULES", "Do not report these", &options.ignored},
          {"--shape", "SPEC", "Check it with these sizes of dynamic axes: batch=4, or x:1x3x224x224. Repeatable",
           &options.shapes, Role::kShapes},
          {"--fix", "", "Apply the repairs that cannot change a result, in place or to -o", &options.fixes},
          {"-o,--output", "PATH", "Where the repaired model goes", &options.output, Role::kResult},
          {"--rules", "", "List lint's rules", &state->lists_rules, Role::kShellOnly},
          {"--explain", "RULE", "Say what a rule of any command finds, and why it matters", &state->explained,
           Role::kShellOnly}}};
  command.arguments.append_range(report_arguments(state->files, options.accepted));
  command.arguments.push_back(html_argument(state->files.html));

  command.reports = [] { return std::vector{lint_report({}), rules_report({})}; };
  command.run = [state](const Output& output) {
    if (state->lists_rules || !state->explained.empty()) {
      state->explained.empty() ? list_lint_rules(output) : explain_rule(state->explained, output);
      return kAllWell;
    }
    if (state->options.model.empty() && state->options.targets.empty())
      throw Error(Cause::kBadInput, "model is required", "see `assay lint --help`");
    const Stopwatch stopwatch;
    const lint::Report report = lint::lint(state->options);
    output.show(lint_report(report).json(), [&] { print_report(report); });
    const std::vector<Section> sections{
        {report.model.string(), verdict_of(report), lint_summary(report), report.findings, stopwatch.seconds()}};
    state->files.write("assay lint " + report.model.string(), sections);
    if (!state->files.html.empty())
      view::write_report(state->files.html, {report.written.empty() ? report.model : report.written},
                         state->options.shapes, lint_report(report).json());
    return status_of(sections);
  };
  return command;
}

}  // namespace assay::cli
