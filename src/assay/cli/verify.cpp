#include "assay/verify/verify.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"
#include "assay/ops/estimate.h"

namespace assay::cli {
namespace {

using verify::Verdict;

constexpr std::array kVerdicts{"ok", "incomplete", "wrong"};
constexpr std::array kDeployed{"same-as-tapped", "within-rounding", "not-judged", "wrong"};
constexpr uint64_t kMebibyte = 1 << 20;

Json unjudged_json(const std::vector<verify::Unjudged>& list) {
  Json json = Json::array();
  for (const auto& [name, reason] : list) json.push_back({{"name", name}, {"reason", reason}});
  return json;
}

Json report_json(const verify::Report& report) {
  Json json{{"model", report.model.string()},
            {"nodes", report.nodes},
            {"samples", report.samples},
            {"inputs", Json::array()},
            {"runs", Json::array()}};
  for (const auto& [name, type] : report.inputs) json["inputs"].push_back(to_json(name, type));
  for (const verify::Run& run : report.runs) {
    const Json closest{{"node", run.closest_node}, {"score", run.closest_score}};
    json["runs"].push_back({{"engine", to_json(run.engine)},
                            {"spec", run.spelling},
                            {"verdict", kVerdicts.at(std::to_underlying(run.verdict))},
                            {"findings", to_json(run.findings)},
                            {"nodes_judged", run.nodes_judged},
                            {"unjudged_nodes", unjudged_json(run.unjudged_nodes)},
                            {"closest", run.closest_node.empty() ? Json() : closest},
                            {"deployed", kDeployed.at(std::to_underlying(run.deployed))},
                            {"unjudged_outputs", unjudged_json(run.unjudged_outputs)},
                            {"seconds", run.seconds}});
  }
  return json;
}

std::string inputs_line(const verify::Report& report, bool is_generated) {
  std::vector<std::string> inputs;
  for (const auto& [name, type] : report.inputs) inputs.push_back(text("{} {}", name, type.to_text()));
  const std::string source =
      report.samples.size() > 1 ? counted(std::ssize(report.samples), "sample") : report.samples[0];
  if (inputs.empty()) return "inputs: none";
  return text("inputs: {}, {}from {}", abridge(inputs), is_generated ? "generated " : "", source);
}

void print_verdict(Terminal& out, const verify::Run& run) {
  if (run.verdict == Verdict::kWrong) {
    const auto errors = std::ranges::count(run.findings, Severity::kError, &Finding::severity);
    out.put("wrong", Style::kBad).line(text(": {}", counted(errors, "error")));
  } else if (run.verdict == Verdict::kIncomplete) {
    out.put("incomplete", Style::kWary);
    out.line(run.nodes_judged > 0 ? ": nothing was found wrong, but not all was judged" : ": nothing was judged");
  } else {
    const auto warnings = std::ranges::count(run.findings, Severity::kWarning, &Finding::severity);
    out.put("ok", Style::kGood);
    out.line(warnings > 0
                 ? text(": the engine computes the model as it is written, with {}", counted(warnings, "warning"))
                 : ": every node is right, and so are the outputs of the model as deployed");
    if (run.closest_node.empty()) return;
    out.line(text("    closest to the bar of {}σ: {} at {:.1f}σ", kBar, run.closest_node, run.closest_score));
  }
}

void print_report(const verify::Report& report, bool is_generated) {
  Terminal out(stdout);
  out.line(inputs_line(report, is_generated));
  for (const verify::Run& run : report.runs) {
    if (report.runs.size() > 1) out.line().line("--engine " + run.spelling);
    const std::string share = run.nodes_judged == report.nodes ? "" : text("{} of ", run.nodes_judged);
    out.put(title_of(run.engine), Style::kBold);
    out.line(text("   {}{} judged   {:.1f} s", share, counted(report.nodes, "node"), run.seconds)).line();
    for (const Finding& finding : run.findings) {
      out.print(finding);
      out.line();
    }
    print_verdict(out, run);
  }
}

}  // namespace

Command verify_command() {
  struct State {
    verify::Options options;
    uint64_t tap_mebibytes = options.tap_budget / kMebibyte;
  };
  const auto state = std::make_shared<State>();
  verify::Options& options = state->options;
  Command command{
      .name = "verify",
      .summary = "Say whether an engine computes a model correctly, and if not, at which node",
      .examples =
          "assay verify model.onnx\n"
          "assay verify model.onnx --inputs sample.npz --engine ort:provider=cuda",
      .arguments = {{"model", "MODEL", "An ONNX file", &options.model},
                    {"--engine", "SPEC", "NAME[:key=value,...]; see `assay engines`. Repeatable", &options.engines}}};
  command.arguments.append_range(input_arguments(options.inputs));
  command.arguments.append_range(limit_arguments(options.limits));
  command.arguments.push_back({"--reproducers", "DIR",
                               "Where a model that shows each wrong result is written; \"\" for none",
                               &options.reproducers});
  command.arguments.push_back({"--tap-budget", "MIB",
                               "How much of the model's tensors and weights the engine holds at once",
                               &state->tap_mebibytes});

  command.run = [state](bool as_json) {
    state->options.tap_budget = std::min(state->tap_mebibytes, UINT64_MAX / kMebibyte) * kMebibyte;
    const verify::Report report = verify::verify(state->options);
    if (as_json) {
      print_json(report_json(report));
    } else {
      print_report(report, state->options.inputs.path.empty());
    }
    constexpr std::array kStatuses{kAllWell, kUnfinished, kFound};
    return kStatuses.at(std::to_underlying(std::ranges::max(report.runs, {}, &verify::Run::verdict).verdict));
  };
  return command;
}

}  // namespace assay::cli
