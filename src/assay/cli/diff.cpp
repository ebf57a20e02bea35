#include "assay/diff/diff.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/cli/json.h"
#include "assay/cli/report_files.h"
#include "assay/cli/terminal.h"
#include "assay/view/page.h"

namespace assay::cli {
namespace {

using diff::Change;

constexpr size_t kMostChangesShown = 10;

Datum compared_model_record(const Path& model, int64_t nodes) {
  return record("ComparedModel", "One of the two models.",
                {{"model", model, "The file"}, digest_key(), {"nodes", nodes, "How many it has"}});
}

Datum diff_report(const diff::Report& report) {
  return record(
      "DiffReport", "",
      {{"a", compared_model_record(report.a, report.nodes_a), "The first model"},
       {"b", compared_model_record(report.b, report.nodes_b), "The second"},
       {"samples", report.samples, "Those that ran: none after the first with a difference that is not accepted"},
       {"verdict", sameness_word(report.verdict), "Whether they compute the same"},
       {"identical", report.is_identical, "Whether the graphs differ only in names"},
       {"findings", finding_list(report.findings), "With nodes named as in A"},
       {"changes", diff::change_list(report.changes), "What differs in structure"},
       {"seconds", report.seconds, "How long it took"}});
}

void print_changes(Terminal& out, const std::vector<Change>& changes) {
  out.line(changes.empty() ? "structure: no change" : "structure, from A to B:", Style::kBold);
  std::map<std::pair<Change::Kind, std::string>, std::vector<std::string>> grouped;
  size_t changed = 0;
  for (const Change& change : changes) {
    if (change.kind == Change::Kind::kChanged) {
      if (++changed <= kMostChangesShown) out.line(text("  changed  {} ({}): {}", change.a, change.op, change.text));
    } else if (!change.text.empty()) {
      out.line("  " + change.text);
    } else if (change.kind == Change::Kind::kRenamed) {
      grouped[{change.kind, ""}].push_back(text("{} to {}", change.a, change.b));
    } else {
      grouped[{change.kind, change.op}].push_back(change.a + change.b);
    }
  }
  if (changed > kMostChangesShown) out.line(text("  changed  {} more; --json lists all", changed - kMostChangesShown));
  for (const auto& [key, names] : grouped) {
    out.line(text("  {:8} {}: {}", diff::name_of(key.first),
                  key.second.empty() ? counted(std::ssize(names), "node") : text("{} {}", names.size(), key.second),
                  abridge(names, 3)));
  }
  out.line();
}

std::string diff_summary(const diff::Report& report) {
  if (report.verdict == Verdict::kWrong) return text("different: {}", count_errors(report.findings));
  if (report.is_excused) return "incomplete: not all was compared, which is accepted";
  if (report.verdict == Verdict::kIncomplete) return "incomplete: no difference was found, but not all was compared";
  if (std::ranges::any_of(report.findings, &Finding::is_accepted)) return "same: but for what is accepted";
  if (report.is_identical) return "same: the graphs are identical, names aside";
  return text("same: on {} the outputs agree to within rounding", counted(std::ssize(report.samples), "sample"));
}

}  // namespace

Command diff_command() {
  struct State {
    diff::Options options;
    ReportFiles files;
  };
  const auto state = std::make_shared<State>();
  diff::Options& options = state->options;
  Command command{
      .name = "diff",
      .summary = "Say whether two models compute the same, and if not, where they first part",
      .examples = "assay diff model.onnx optimized.onnx\nassay diff model.onnx optimized.onnx --inputs sample.npz",
      .arguments = {{"a", "A", "An ONNX file, whose names the findings use", &options.a, Role::kModel},
                    {"b", "B", "The ONNX file to compare with it", &options.b, Role::kModel}}};
  command.arguments.append_range(input_arguments(options.inputs));
  command.arguments.push_back(reproducers_argument(options.reproducers));
  command.arguments.append_range(report_arguments(state->files, options.accepted));
  command.arguments.push_back(html_argument(state->files.html));

  command.reports = [] { return std::vector{diff_report({})}; };
  command.run = [state](const Output& output) {
    const diff::Report report = diff::diff(state->options);
    const std::vector<Section> sections{
        {report.b.string(), report.verdict, diff_summary(report), report.findings, report.seconds, report.is_excused}};
    output.show(diff_report(report).json(), [&] {
      Terminal out(stdout);
      out.line(text("A: {}, {}", report.a.string(), counted(report.nodes_a, "node")));
      out.line(text("B: {}, {}", report.b.string(), counted(report.nodes_b, "node"))).line();
      print_changes(out, report.changes);
      out.print(report.findings);
      out.print_verdict(report.verdict, sections[0].summary);
    });
    state->files.write(text("assay diff {} {}", report.a.string(), report.b.string()), sections);
    if (!state->files.html.empty())
      view::write_report(state->files.html, {report.a, report.b}, state->options.inputs.shapes,
                         diff_report(report).json());
    return status_of(sections);
  };
  return command;
}

}  // namespace assay::cli
