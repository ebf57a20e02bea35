#include "assay/lint/lint.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/base/progress.h"
#include "assay/cli/json.h"
#include "assay/cli/report_files.h"
#include "assay/cli/terminal.h"
#include "assay/lint/rule.h"
#include "assay/view/page.h"

namespace assay::cli {
namespace {

Verdict verdict_of(const lint::Report& report) {
  if (has_errors(report.findings)) return Verdict::kWrong;
  return report.is_complete ? Verdict::kOk : Verdict::kIncomplete;
}

std::string summary_of(const lint::Report& report) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    const auto count = std::ranges::count(report.findings, severity, &Finding::severity);
    if (count > 0) counts.push_back(counted(count, assay::name_of(severity)));
  }
  return text("{}: {}", name_of(verdict_of(report)), counts.empty() ? "nothing was found" : join(counts, ", "));
}

Json report_json(const lint::Report& report) {
  Json targets = Json::array();
  for (const lint::Target& target : report.targets) {
    const auto limit = [](int64_t value) { return value > 0 ? Json(value) : Json(); };
    targets.push_back({{"name", target.name},
                       {"version", target.version},
                       {"asked", target.engine != nullptr},
                       {"source", target.source()},
                       {"oldest_opset", limit(target.release().oldest_opset)},
                       {"newest_opset", limit(target.release().newest_opset)},
                       {"ir_version", limit(target.release().ir_version)}});
  }
  return {{"model", report.model.string()},         {"nodes", report.nodes},     {"opset", report.opset},
          {"verdict", name_of(verdict_of(report))}, {"targets", targets},        {"findings", to_json(report.findings)},
          {"fixed", to_json(report.fixed)},         {"fixable", report.fixable}, {"written", report.written.string()}};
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
  out.print_verdict(verdict_of(report), summary_of(report));
  if (!report.fixable.empty() && report.written.empty())
    out.line(text("    --fix repairs {}", join(report.fixable, ", ")));
}

void show_rules(const std::vector<Rule>& rules, bool explains, const Output& output) {
  Json list = Json::array();
  for (const Rule rule : rules) {
    list.push_back({{"name", name_of(rule)},
                    {"summary", info_of(rule).summary},
                    {"explanation", info_of(rule).explanation},
                    {"fixable", lint::is_fixable(rule)}});
  }
  output.show({{"rules", list}}, [&] {
    Terminal out(stdout);
    for (const Rule rule : rules) {
      const RuleInfo& info = info_of(rule);
      out.put(text("{:{}}", info.name, explains ? info.name.size() + 2 : 22), Style::kBold);
      out.line(text("{}{}", info.summary, lint::is_fixable(rule) ? " (--fix)" : ""));
      if (explains) out.line().paragraph(info.explanation);
    }
  });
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
          {"model?", "MODEL", "An ONNX file", &options.model},
          {"--target", "ENGINE",
           "Also check that ort, openvino or tensorrt takes it, perhaps in a version: tensorrt:8.6. Repeatable",
           &options.targets},
          {"--select", "RULES", "Report only these, joined by commas. Repeatable", &options.selected},
          {"--ignore", "RULES", "Do not report these", &options.ignored},
          {"--shape", "SPEC", "Check it with these sizes of dynamic axes: batch=4, or x:1x3x224x224. Repeatable",
           &options.shapes},
          {"--fix", "", "Apply the repairs that cannot change a result, in place or to -o", &options.fixes},
          {"-o,--output", "PATH", "Where the repaired model goes", &options.output, Writes::kResult},
          {"--rules", "", "List the rules", &state->lists_rules},
          {"--explain", "RULE", "Say what a rule finds, and why it matters", &state->explained}}};
  command.arguments.append_range(report_arguments(state->files, options.accepted));
  command.arguments.push_back(html_argument(state->files.html));

  command.run = [state](const Output& output) {
    if (state->lists_rules || !state->explained.empty()) {
      const bool explains = !state->explained.empty();
      show_rules(explains ? std::vector{lint::own_rule_named(state->explained)} : lint::own_rules(), explains, output);
      return kAllWell;
    }
    if (state->options.model.empty() && state->options.targets.empty())
      throw Error(Cause::kBadInput, "model is required", "see `assay lint --help`");
    const Stopwatch stopwatch;
    const lint::Report report = lint::lint(state->options);
    output.show(report_json(report), [&] { print_report(report); });
    const std::vector<Section> sections{
        {report.model.string(), verdict_of(report), summary_of(report), report.findings, stopwatch.seconds()}};
    state->files.write("assay lint " + report.model.string(), sections);
    if (!state->files.html.empty())
      view::write_report(state->files.html, {report.written.empty() ? report.model : report.written},
                         state->options.shapes, report_json(report));
    return status_of(sections);
  };
  return command;
}

}  // namespace assay::cli
