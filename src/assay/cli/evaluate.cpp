#include "assay/evaluate/evaluate.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/base/files.h"
#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/ray_job.h"
#include "assay/cli/table.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

constexpr size_t kMostLayersPrinted = 6, kMostSamplesPrinted = 3;

Datum interval_datum(const evaluate::Score& score, const metrics::Estimated& figure) {
  return list_of(std::array{figure.value - score.margin(figure), figure.value + score.margin(figure)}, finite_or_null);
}

template <class Declare>
Datum by_metric(const std::vector<evaluate::Score>& scores, const Declare& declare) {
  std::vector<std::pair<std::string, Datum>> entries;
  entries.reserve(scores.size());
  for (const evaluate::Score& score : scores) entries.emplace_back(score.metric.name, declare(score));
  return io::map_like(declare(evaluate::Score()), entries);
}

Datum damage_record(const evaluate::Damage& damage) {
  const evaluate::Diagnosis why = damage.diagnosis.value_or(evaluate::Diagnosis());
  return record(
      "Damage", "What one layer of a copy does to the outputs, when it alone is put into the model.",
      {{"nodes", damage.nodes, "The layer's nodes, as the model calls them"},
       {"op", damage.op, "The operator of the first"},
       {"share", damage.share, "Its share of the damage of all layers"},
       {"cause", or_null(damage.diagnosis.has_value(), one_of("DamageCause", evaluate::kDamageCauses, why.cause)),
        "Null for all but the worst 16"},
       {"text", why.text, "The cause in words, or empty"}});
}

Datum worst_sample_record(const evaluate::WorstSample& sample) {
  return record(
      "WorstSample", "A sample that suffers. The answers are in a few words, or empty.",
      {{"name", sample.name, "Its file, and its row there"},
       {"harm", finite_or_null(sample.harm), "What it loses against the first model, or for that against its label"},
       {"label", sample.label, "The right answer"},
       {"original", sample.original, "The first model's answer"},
       {"answer", sample.got, "This model's answer"}});
}

Datum continuation_record(const evaluate::Continuation& made) {
  return record("Continuation", "What a language model writes after one prompt, with the best token each time.",
                {{"prompt", made.prompt, "Empty with no tokeniser"},
                 {"text", made.text, "What it writes. That of a copy ends a few tokens after it differs"},
                 {"tokens", made.tokens, "How many the first model wrote"},
                 {"first_difference", or_null(made.first_difference.has_value(), made.first_difference.value_or(0)),
                  "The first token that is not the first model's, counted from 1"}});
}

void print_continuations(Terminal& out, const evaluate::Report& report) {
  for (const evaluate::Result& result : report.results) {
    if (!result.continuation) return;
    const evaluate::Continuation& made = *result.continuation;
    std::string what = text("writes the same {}", counted(made.tokens, "token"));
    if (made.first_difference) what = text("differs from token {} of {} on", *made.first_difference, made.tokens);
    if (&result == report.results.data()) what = "continues the first sample";
    const bool shows = !made.text.empty() && (made.first_difference || &result == report.results.data());
    out.line(text("{} on {} {}{}", result.path.string(), result.spec, what, shows ? ": " + made.text : ""));
  }
  out.line();
}

Datum evaluated_record(const evaluate::Result& result) {
  using evaluate::Score;
  const std::vector<Score> compared =
      result.scores.empty() || result.scores[0].drop ? result.scores : std::vector<Score>();
  const auto drop_of = [](const Score& score) { return score.drop.value_or(metrics::Estimated()); };
  return record(
      "EvaluatedModel",
      "One model on one engine. Figures are by the metric's name, the main one first. Shares are fractions.",
      {{"path", result.path, "The file"},
       digest_key(),
       {"spec", result.spec, "The engine, as for `--engine`"},
       {"engine", engine_record(result.engine), "What computed its answers"},
       {"metrics", by_metric(result.scores, [](const Score& score) { return finite_or_null(score.value.value); }),
        "Its scores"},
       {"intervals", by_metric(result.scores, [](const Score& score) { return interval_datum(score, score.value); }),
        "The ends of their 95% intervals"},
       {"drops", by_metric(compared, [&](const Score& score) { return finite_or_null(drop_of(score).value); }),
        "By how much each is worse than the first model's"},
       {"drop_intervals",
        by_metric(compared, [&](const Score& score) { return interval_datum(score, drop_of(score)); }),
        "The ends of the drops' 95% intervals"},
       {"bytes", result.bytes, "The size of its files"},
       {"p50_ms", positive_or_null(result.p50_ms), "The median time of a run; null if it was not timed"},
       {"worst_samples", list_of(result.worst, worst_sample_record), "The worst first"},
       {"damage", list_of(result.damage, damage_record), "For a copy, its layers, the worst first"},
       {"continuation", or_null(result.continuation, continuation_record), "Null unless the model is a decoder"},
       {"damage_seconds", result.damage_seconds, "How long it took to rank them"}});
}

Datum evaluate_report(const evaluate::Report& report) {
  const std::vector<evaluate::Score> scores =
      report.results.empty() ? std::vector<evaluate::Score>() : report.results[0].scores;
  return record(
      "EvaluateReport", "",
      {{"task", one_of("Task", metrics::kTasks, report.task ? report.task->kind : metrics::TaskKind{}),
        "What the model was taken to do"},
       {"reading", report.task ? report.task->reading : "", "How its outputs were read"},
       {"samples", report.samples, "How many were measured"},
       {"labelled", report.task && report.task->has_labels,
        "Whether they have labels. If not, the first model's answers stand in"},
       {"instability", by_metric(scores, [](const evaluate::Score& score) { return Datum(score.instability); }),
        "How far each score of the first model moves when its inputs change in their last bits"},
       {"models", list_of(report.results, evaluated_record), "Each model on each engine, in the order given"},
       {"findings", finding_list(report.findings), "Those on the data and on the copies"},
       {"quality_seconds", report.quality_seconds, "How long it took to measure the quality"},
       {"seconds", report.seconds, "How long all took"}});
}

void print_evaluation(const evaluate::Report& report, const std::string& max_drop) {
  Terminal out(stdout);
  out.line(text("{}, on {}", metrics::kTasks.at(std::to_underlying(report.task->kind)), heading_of(report)));
  out.line(report.task->reading).line();
  print_table(out, quality_table(report));
  print_continuations(out, report);
  if (const evaluate::Score& main = report.results[0].scores[0]; main.instability > 1e-3)
    out.line(text("the model's own {} moves by {:.2g} from run to run, so no interval is narrower", main.metric.name,
                  main.instability))
        .line();
  for (const evaluate::Result& result : report.results) {
    const bool is_copy = &result != report.results.data();
    if ((result.damage.empty() && result.worst.empty()) || (!is_copy && report.results.size() > 1)) continue;
    out.line(text("{} on {}", result.path.string(), result.spec), Style::kBold);
    if (!result.damage.empty()) print_table(out, damage_table(result, kMostLayersPrinted));
    Table samples{{"suffers most", report.task->has_labels ? "label" : "", "model", is_copy ? "copy" : ""}};
    for (const evaluate::WorstSample& sample : result.worst | std::views::take(kMostSamplesPrinted))
      samples.push_back({sample.name, sample.label, sample.original, is_copy ? sample.got : ""});
    if (samples.size() > 1 && samples[1][2].empty()) samples[0] = {samples[0][0], "", "", ""};
    if (samples.size() > 1) print_table(out, samples);
  }
  out.print(report.findings);
  if (has_errors(report.findings)) return out.print_verdict(Verdict::kWrong, "wrong: " + count_errors(report.findings));
  if (!max_drop.empty()) out.print_verdict(Verdict::kOk, "ok: each drop is within " + max_drop);
}

// Those that a task on Ray needs too.
std::vector<Argument> measuring_arguments(evaluate::Options& options) {
  std::vector<Argument> arguments{
      {"model", "MODEL", "An ONNX file", &options.model, Role::kModel},
      {"copies?", "COPY", "Other forms of it, such as quantised ones", &options.copies, Role::kModel},
      {"--data", "PATH", "A folder of images or tensor files, perhaps by class; or one file with many samples",
       &options.quality.data.inputs.path, Role::kTensors},
      {"--engine", "SPEC", "By default ort, and sim for a 16-bit model. Repeatable", &options.engines, Role::kEngine}};
  arguments.append_range(task_arguments(options.quality));
  arguments.append_range(preparing_arguments(options.quality.data.inputs));
  arguments.append_range(limit_arguments(options.limits));
  return arguments;
}

}  // namespace

Command evaluate_command() {
  const auto options = std::make_shared<evaluate::Options>();
  const auto html = std::make_shared<Path>();
  options->job_for = [](evaluate::Options sent) { return job_of("evaluate-share", measuring_arguments(sent)); };
  Command command{
      .name = "evaluate",
      .summary = "Say how good models are at their task, and which layers of a copy lose the quality",
      .examples =
          "assay evaluate model.onnx model.int8.onnx --data val/\n"
          "assay evaluate yolo.onnx yolo.int8.onnx --data val2017/ --labels instances.json --html report.html\n"
          "assay evaluate model.onnx --data val/ --engine ort --engine openvino --max-drop 0.5%",
      .arguments = measuring_arguments(*options)};
  const std::vector<Argument> own{
      {"--samples", "N", "The most to measure on, drawn by --seed; 0 for all", &options->samples},
      {"--max-drop", "PERCENT", "Fail if a copy loses more of the main metric", &options->quality.max_drop},
      python_metric_argument(options->quality.metric),
      {"--worst", "N", "How many of the samples that suffer most are listed", &options->worst},
      {"--no-damage", "", "Do not rank the layers of the copies", &options->skips_damage},
      {"--no-timing", "", "Do not time the models", &options->skips_timing},
      {"--html", "PATH", "Also write a page that shows the worst samples, with their boxes or masks", html.get(),
       Role::kReport}};
  command.arguments.insert_range(command.arguments.begin() + 4, own);
  command.arguments.append_range(ray_arguments(options->ray));
  command.reports = [] { return std::vector{evaluate_report({})}; };
  command.run = [options, html](const Output& output) {
    options->keeps_pictures = !html->empty();
    if (!options->quality.max_drop.empty() && options->copies.empty() && options->engines.size() < 2)
      bad_input("--max-drop needs a copy or a second engine to compare");
    const evaluate::Report report = evaluate::evaluate(*options);
    output.show(evaluate_report(report).json(), [&] { print_evaluation(report, options->quality.max_drop); });
    if (!html->empty()) write_file(*html, page_of(report));
    return has_errors(report.findings) ? kFound : kAllWell;
  };
  return command;
}

Command evaluate_share_command() {
  const auto options = std::make_shared<evaluate::Options>();
  const auto plan = std::make_shared<Path>();
  Command command{.name = "evaluate-share",
                  .summary = "Measure some samples of an evaluation, as a task on Ray",
                  .arguments = measuring_arguments(*options),
                  .is_hidden = true};
  command.arguments.push_back({"--plan", "PATH", "The samples", plan.get()});
  command.run = [options, plan](const Output& output) {
    output.show(evaluate::measure_share(*options, *plan), [] {});
    return kAllWell;
  };
  return command;
}

}  // namespace assay::cli
