#include "assay/verify/verify.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/cli/ray_job.h"
#include "assay/cli/table.h"
#include "assay/cli/terminal.h"
#include "assay/cli/verify_many.h"
#include "assay/engines/compiled.h"
#include "assay/engines/descriptor.h"
#include "assay/ops/estimate.h"
#include "assay/repair/repair.h"
#include "assay/view/page.h"

namespace assay::cli {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;

std::string inputs_line(const verify::Report& report) {
  std::vector<std::string> inputs;
  for (const auto& [name, type] : report.inputs) {
    if (!std::ranges::contains(report.states, name)) inputs.push_back(text("{} {}", name, type.to_text()));
  }
  if (report.samples.empty()) return "inputs: none were made";
  if (!report.states.empty()) {
    return text("inputs: {}, and {} from step to step\nruns: {}", abridge(inputs),
                counted(std::ssize(report.states), "state"),
                report.samples.size() > 6 ? text("{}, from {} on", report.samples.size(), report.samples[0])
                                          : join(report.samples, "; "));
  }
  const std::string source = report.samples.size() > 1
                                 ? text("{} samples: {}", report.samples.size(), abridge(report.samples, 2))
                                 : report.samples[0];
  if (inputs.empty()) return "inputs: none";
  return text("inputs: {}, {}from {}", abridge(inputs), report.is_generated ? "generated " : "", source);
}

}  // namespace

std::string summary_of(const verify::Run& run) {
  if (run.verdict == Verdict::kWrong) return "wrong: " + count_errors(run.findings);
  if (run.verdict == Verdict::kIncomplete) {
    if (run.is_excused) return "incomplete: not all was judged, which is accepted";
    return run.nodes_judged > 0 ? "incomplete: nothing was found wrong, but not all was judged"
                                : "incomplete: nothing was judged";
  }
  if (const auto accepted = std::ranges::count_if(run.findings, &Finding::is_accepted); accepted > 0) {
    return text("ok: nothing is wrong but for {}", counted(accepted, "accepted finding"));
  }
  if (const auto warnings = std::ranges::count(run.findings, Severity::kWarning, &Finding::severity); warnings > 0) {
    return text("ok: the engine computes the model as it is written, with {}", counted(warnings, "warning"));
  }
  if (!run.exempt_nodes.empty()) return "ok: every node that was judged is within rounding error";
  if (const auto* engine = engines::find_descriptor(run.engine.name);
      engine != nullptr && engine->runs == engines::Runs::kNoModel)
    return "ok: every node is within rounding error";
  return run.deployed == verify::Deployed::kRightInParts
             ? "ok: every node, and each group of nodes that the engine may fuse, is within rounding error"
             : "ok: every node, and each output of the model as deployed, is within rounding error";
}

namespace {

// A column for each engine, and a row for each place at which one of them has a finding.
void print_side_by_side(Terminal& out, const verify::Report& report) {
  constexpr size_t kMostRows = 30;
  const size_t engines = report.runs.size();
  Table rows{{"engine"}, {"verdict"}, {"nodes judged"}};
  std::map<std::string, size_t> row_of;
  for (size_t i = 0; i < engines; ++i) {
    const verify::Run& run = report.runs[i];
    rows[0].emplace_back(trim(text("{}: {} {}", i + 1, run.engine.name, run.engine.version)));
    rows[1].emplace_back(name_of(run.verdict));
    rows[2].push_back(std::to_string(run.nodes_judged));
    for (const Finding& finding : run.findings) {
      const std::string place = abridge(finding.nodes, 2);
      if (finding.severity == Severity::kNote || place.empty()) continue;
      const auto [row, is_new] = row_of.try_emplace(place, rows.size());
      if (is_new) rows.emplace_back(engines + 1, "-").front() = place;
      rows[row->second][i + 1] = name_of(finding.rule);
    }
  }
  const size_t more = rows.size() - std::min(rows.size(), kMostRows);
  rows.resize(rows.size() - more);
  print_table(out.line(), rows);
  if (more > 0) out.line(text("and {} more", more));
}

}  // namespace

void print(const verify::Report& report) {
  Terminal out(stdout);
  for (const std::string& line : split(inputs_line(report), '\n')) out.line(line);
  for (size_t i = 0; i < report.runs.size(); ++i) {
    const verify::Run& run = report.runs[i];
    if (report.runs.size() > 1) out.line().line(text("{}: --engine {}", i + 1, run.spec_string));
    const std::string share = run.nodes_judged == report.nodes ? "" : text("{} of ", run.nodes_judged);
    out.put(title_of(run.engine), Style::kBold);
    out.line(text("   {}{} judged   {:.1f} s", share, counted(report.nodes, "node"), run.seconds)).line();
    out.print(run.findings);
    out.print_verdict(run.verdict, summary_of(run));
    if (repair::may_help(run))
      out.line("    `assay repair`, with the same model and flags, looks for an equivalent model without these faults");
    if (!run.exercised_nodes.empty()) {
      out.line(text("    the inputs left {} idle, which assay ran on values of its own",
                    counted(std::ssize(run.exercised_nodes), "node")));
    }
    if (run.verdict != Verdict::kOk || run.closest_node.empty()) continue;
    out.line(text("    largest error: {}, at {:.0f}% of what rounding allows", run.closest_node,
                  100 * run.closest_score / kBar));
  }
  if (report.runs.size() > 1) print_side_by_side(out, report);
  if (!report.notes.empty()) out.line().print(report.notes);
}

std::vector<Section> sections_of(const verify::Report& report) {
  std::vector<Section> sections;
  for (const verify::Run& run : report.runs)
    sections.push_back({run.spec_string, run.verdict, summary_of(run), run.findings, run.seconds, run.is_excused});
  return sections;
}

Command verify_command() {
  struct State {
    verify::Options options;
    std::vector<std::string> more;
    cluster::Options ray;
    ReportFiles files;
    uint64_t tap_mebibytes = options.tap_budget / kMebibyte;
  };
  const auto state = std::make_shared<State>();
  verify::Options& options = state->options;
  Command command{
      .name = "verify",
      .summary = "Say whether an engine computes a model correctly, and if not, at which node",
      .examples =
          "assay verify model.onnx\n"
          "assay verify model.onnx --inputs sample.npz --engine ort:provider=cuda\n"
          "assay verify models/*.onnx --ray auto\n"
          "assay verify model.onnx model.xml --engine openvino:precision=f32\n"
          "assay verify model.onnx --min-shape batch=1 --max-shape batch=8 --junit report.xml\n"
          "assay verify model.onnx --inputs sample.npz --engine dump:path=device/,profile=fp16",
      .arguments = {{"model", "MODEL", "An ONNX file", &options.model, Role::kModel},
                    {"more?", "FILE",
                     "More models; or the one as OpenVINO's .xml or .blob, or TensorRT's .plan, to run in its place",
                     &state->more, Role::kModel},
                    {"--engine", "SPEC", "NAME[:key=value,...], by default ort; see `assay engines`. Repeatable",
                     &options.engines, Role::kEngine},
                    {"--trust", "NAME", "An operator, a domain or a node whose results are taken as right. Repeatable",
                     &options.trusted}}};
  command.arguments.append_range(input_arguments(options.inputs));
  command.arguments.append_range(limit_arguments(options.limits));
  command.arguments.push_back(reproducers_argument(options.reproducers));
  command.arguments.append_range(report_arguments(state->files, options.accepted));
  command.arguments.push_back(html_argument(state->files.html));
  command.arguments.append_range(ray_arguments(state->ray));
  command.arguments.push_back({"--tap-budget", "MIB",
                               "How much of the model's tensors and weights the engine holds at once",
                               &state->tap_mebibytes});

  command.reports = [] { return std::vector{verify_report({}), many_report({}, Verdict::kOk)}; };
  command.run = [state, arguments = command.arguments](const Output& output) {
    state->options.tap_budget = std::min(state->tap_mebibytes, UINT64_MAX / kMebibyte) * kMebibyte;
    std::vector<Path> models{state->options.model};
    for (const std::string& file : state->more) {
      if (engines::engine_for_file(file).empty()) {
        models.emplace_back(file);
      } else if (state->more.size() == 1) {
        state->options.compiled = file;
      } else {
        bad_input("{} is a compiled file, which goes with one model alone", file);
      }
    }
    // A task gets this call's arguments, with the model and the folder of reproducers changed to its own.
    const auto job_for = [&](const verify::Options& call) {
      state->options = call;
      state->more = {call.compiled.string()};
      return job_of("verify", arguments);
    };
    if (models.size() > 1 || !state->ray.address.empty() || !state->ray.resources.empty())
      return verify_many(models, state->options, {state->ray, job_for}, state->files, output);
    const verify::Report report = verify::verify(state->options);
    output.show(verify_report(report).json(), [&] { print(report); });
    const std::vector<Section> sections = sections_of(report);
    state->files.write("assay verify " + report.model.string(), sections);
    if (!state->files.html.empty())
      view::write_report(state->files.html, {report.model}, state->options.inputs.shapes, verify_report(report).json());
    return status_of(sections);
  };
  return command;
}

}  // namespace assay::cli
