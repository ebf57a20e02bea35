#include "assay/repair/repair.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/cli/report_files.h"
#include "assay/cli/terminal.h"
#include "assay/cli/verify.h"
#include "assay/evaluate/restore.h"
#include "assay/view/page.h"

namespace assay::cli {
namespace {

Datum repair_record(const repair::Repair& repair) {
  return record("Repair", "One change to the model.",
                {{"rules", repair.rules, "The repair rules, in the order in which they were applied"},
                 {"engine", repair.engine, "The engine or the target that needed it, as it was given"},
                 {"nodes", repair.nodes, "The nodes of each place; none if the whole model got another version"},
                 {"places", repair.places, "How many places have it"},
                 {"spared", repair.spared,
                  "How many other layers have the same operators, and were found right on inputs of assay's own"},
                 {"text", repair.text, "What was changed"},
                 {"reason", repair.reason, "What was wrong"}});
}

Datum cost_record(const repair::Cost& cost) {
  return record(
      "RepairCost", "The time of one run of the whole model.",
      {{"engine", cost.engine, "As it was given"},
       {"before_ms", positive_or_null(1e3 * cost.before), "Of the original; null if the engine failed on it"},
       {"after_ms", positive_or_null(1e3 * cost.after), "Of the result; null if the engine cannot be timed"}});
}

Datum check_record(const verify::Run& run) {
  return record("RepairCheck", "What `verify` says of the result on one engine.",
                {{"engine", engine_record(run.engine), "What was judged"},
                 {"spec", run.spec_string, "The engine, as it was given"},
                 {"verdict", verdict_word(run.verdict), "Whether it computes the result correctly"},
                 {"nodes_judged", run.nodes_judged, "How many were judged"}});
}

Datum restoration_record(const repair::Restoration& result) {
  const metrics::Figure& after = result.after.main;
  return record("Restoration", "What a copy loses against its original. Shares are fractions.",
                {{"metric", metrics::kMetrics.at(std::to_underlying(after.metric)), "What the drops are measured in"},
                 {"samples", result.after.samples, "How many they were measured on"},
                 {"held_out", result.is_held_out, "Whether these samples did not steer the search"},
                 {"drop_before", finite_or_null(result.before.main.drop), "What the copy lost"},
                 {"drop", finite_or_null(after.drop), "What the result loses"},
                 {"interval", list_of(std::array{after.low(), after.high()}, finite_or_null),
                  "The ends of that drop's 95% interval"},
                 {"budget", after.budget, "What may be lost"}});
}

std::string restoration_summary(const repair::Report& report, const repair::Restoration& result) {
  const metrics::Figure& after = result.after.main;
  const std::string drop =
      text("{}{} on {}, within the budget of {}", drop_sentence(after),
           after.head.empty() ? text(" in {}", metrics::kMetrics.at(std::to_underlying(after.metric))) : "",
           counted(result.after.samples, result.is_held_out ? "held-out sample" : "sample"),
           drop_text(after.budget, after.metric));
  if (report.repairs.empty()) return text("ok: the copy has {}, so it was written as it is", drop);
  return text("{}: with {} restored there is {}; the copy had {}", name_of(report.verdict),
              counted(std::ssize(report.repairs), "layer"), drop,
              drop_sentence(result.before.main.load(1) > 1 ? result.before.main : result.before.worst()));
}

std::string repair_summary(const repair::Report& report) {
  const bool is_written = !report.result.written.empty();
  if (report.restoration && is_written) return restoration_summary(report, *report.restoration);
  if (report.verdict == Verdict::kWrong)
    return text("wrong: {}; {}", count_errors(report.result.findings),
                is_written ? "the file has only the other repairs" : "nothing was written");
  if (report.verdict == Verdict::kIncomplete)
    return is_written ? "incomplete: nothing was found wrong with the result, but not all was judged"
                      : "incomplete: nothing was written";
  if (report.repairs.empty()) return "ok: there was nothing to repair, so the model was written as it is";
  if (report.runs.empty())
    return "ok: the result computes the same, and the table has all its nodes; it ran on no engine";
  const auto only_builds = [](const verify::Run& run) { return !run.engine.why_nothing_runs.empty(); };
  if (std::ranges::all_of(report.runs, only_builds))
    return "ok: the result computes the same, and the target builds it; it ran on no engine";
  if (std::ranges::any_of(report.runs, only_builds))
    return "ok: the result computes the same, the target builds it, and it is right on each engine that ran it";
  return text("ok: the result computes the same as the original, and is right on {}",
              report.runs.size() > 1 ? "each engine" : "the engine");
}

Datum repair_report(const repair::Report& report) {
  const std::optional<diff::Report>& compared = report.result.compared;
  return record(
      "RepairReport", "",
      {{"model", report.model, "The file"},
       digest_key(),
       {"verdict", verdict_word(report.verdict), "Whether the result is right on each engine, and computes the same"},
       {"summary", repair_summary(report), "The report's last line"},
       {"repairs", list_of(report.repairs, repair_record), "What was changed, and why"},
       {"checks", list_of(report.runs, check_record), "One for each `--engine`"},
       {"other_sample", or_null(!report.other_sample.empty(), report.other_sample),
        "The sample of those checks that steered no repair"},
       {"compared", or_null(compared.has_value(), sameness_word(compared ? compared->verdict : Verdict::kOk)),
        "The verdict of `diff` on the two models; null if they were not compared"},
       {"costs", list_of(report.costs, cost_record), "One for each `--engine`, if the model was repaired"},
       {"quality", or_null(report.restoration, restoration_record), "Null without `--like`"},
       {"written", report.result.written, "The files that were written"},
       {"findings", finding_list(report.result.findings), "Those on the result, and on what was not repaired"},
       {"seconds", report.seconds, "How long it took"}});
}

std::string cost_text(const repair::Cost& cost) {
  if (cost.after == 0) return "not measured, since the engine cannot be timed";
  if (cost.before == 0) return text("{:.3g} ms a run; the engine did not run the original", 1e3 * cost.after);
  return text("{:.3g} ms a run, and {:.3g} ms before ({:+.0f}%)", 1e3 * cost.after, 1e3 * cost.before,
              100 * (cost.after / cost.before - 1));
}

void print_repairs(const repair::Report& report) {
  Terminal out(stdout);
  const bool has_several = report.runs.size() + report.targets.size() > 1;
  for (const repair::Repair& repair : report.repairs) {
    out.put(text("repair[{}]", join(repair.rules, ", ")), Style::kGood).line(": " + repair.text);
    const bool names_engine =
        has_several && std::ranges::contains(report.runs, repair.engine, &verify::Run::spec_string);
    out.line(text("  why:    {}{}", names_engine ? text("on {}, ", repair.engine) : "", repair.reason));
    if (!repair.nodes.empty())
      out.line(text("  where:  {}{}", abridge(repair.nodes),
                    repair.places > 1 ? text(" (in {} places)", repair.places) : ""));
    if (repair.spared > 0)
      out.line(text("  spared: {} with the same operators, found right on random and on extreme inputs",
                    counted(repair.spared, "other layer")));
    out.line();
  }
  out.print(report.result.findings);
  for (const verify::Run& run : report.runs) {
    if (run.nodes_judged == 0) continue;
    out.line(text("verify: {} on {}{}", name_of(run.verdict), title_of(run.engine),
                  report.other_sample.empty() ? "" : ", also on " + report.other_sample));
  }
  if (report.result.compared) out.line(text("diff:   {}", sameness_of(report.result.compared->verdict)));
  for (const repair::Cost& cost : report.costs)
    out.line(text("time:   {}{}", has_several ? text("on {}, ", cost.engine) : "", cost_text(cost)));
  for (const Path& path : report.result.written) out.line("wrote " + path.string());
  out.print_verdict(report.verdict, repair_summary(report));
}

}  // namespace

Command repair_command() {
  const auto options = std::make_shared<repair::Options>();
  const auto like = std::make_shared<Path>();
  const auto quality = std::make_shared<metrics::QualityOptions>();
  const auto html = std::make_shared<Path>();
  Command command{
      .name = "repair",
      .summary = "Write an equivalent model that an engine computes correctly",
      .examples =
          "assay repair model.onnx -o fixed.onnx\n"
          "assay repair model.onnx --engine ort --engine openvino --inputs sample.npz\n"
          "assay repair model.onnx --target tensorrt:8.6\n"
          "assay repair half.onnx --engine sim\n"
          "assay repair model.int8.onnx --like model.onnx --data val/",
      .arguments = {
          {"model", "MODEL", "An ONNX file", &options->model, Role::kModel},
          {"--engine", "SPEC", "NAME[:key=value,...], by default ort; see `assay engines`. Repeatable",
           &options->engines, Role::kEngine},
          {"-o,--output", "PATH", "By default NAME.repaired.onnx, in this folder", &options->output, Role::kResult},
          {"--target", "ENGINE", "Write only what its table of operators has, such as tensorrt:8.6. Repeatable",
           &options->targets},
          {"--partial", "", "Write the model even if some faults could not be repaired", &options->writes_partial},
          {"--trust", "NAME", "An operator, a domain or a node whose results are taken as right. Repeatable",
           &options->trusted},
          {"--like", "MODEL", "The original of a quantised or 16-bit copy, whose layers restore its quality",
           like.get(), Role::kModel},
          {"--data", "PATH", "With --like: the samples to measure on", &quality->data.inputs.path, Role::kTensors},
          {"--max-drop", "PERCENT", "With --like: what may be lost, as for quantize", &quality->max_drop},
          html_argument(*html),
          python_metric_argument(quality->metric)}};
  command.arguments.append_range(task_arguments(*quality));
  command.arguments.append_range(input_arguments(options->inputs));
  command.arguments.append_range(limit_arguments(options->limits));
  command.reports = [] { return std::vector{repair_report({})}; };
  command.run = [options, like, quality, html](const Output& output) {
    if (like->empty() && (!quality->data.inputs.path.empty() || !quality->max_drop.empty()))
      throw Error(Cause::kBadInput, "--data and --max-drop need --like", "an engine's faults are repaired on --inputs");
    const repair::Report report =
        like->empty() ? repair::repair(*options) : evaluate::restore(*options, *like, *quality);
    output.show(repair_report(report).json(), [&] { print_repairs(report); });
    if (!html->empty()) {
      std::vector<Path> models{report.model};
      if (!report.result.written.empty()) models.emplace_back(report.result.written[0]);
      view::write_report(*html, models, options->inputs.shapes, repair_report(report).json());
    }
    return status_of(report.verdict);
  };
  return command;
}

}  // namespace assay::cli
