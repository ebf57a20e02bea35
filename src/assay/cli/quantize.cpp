#include "assay/quantize/quantize.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "assay/base/files.h"
#include "assay/cli/command.h"
#include "assay/cli/quantize.h"
#include "assay/cli/table.h"
#include "assay/cli/terminal.h"
#include "assay/view/page.h"

namespace assay::cli {
namespace {

constexpr size_t kMostShown = 8;

std::string metric_name(metrics::Metric metric) { return metrics::kMetrics.at(std::to_underlying(metric)); }

Table sensitivity_table(const quantize::Report& report) {
  Table table{{"most sensitive", "operator", "moves the outputs by", ""}};
  for (const auto& [node, op, distortion] : report.sensitive | std::views::take(kMostShown))
    table.push_back({node, op, text("{:.2g}%", 100 * distortion),
                     std::ranges::contains(report.quantized, node) ? "" : "kept in float"});
  for (std::vector<std::string>& row : table)
    row.back() = std::ranges::contains(report.with_8_bits, row[0]) ? "8 bits" : row.back();
  return table;
}

Table comparison_table(const quantize::Report& report) {
  const metrics::Accuracy& accuracy = report.accuracy;
  const auto score = [&](double value) {
    return report.metric == metrics::Metric::kTop1
               ? text("{:.2f}%", 100 * value)
               : text("{:.4f}", report.metric == metrics::Metric::kDivergence ? std::abs(value) : value);
  };
  constexpr std::array kNames{"top-1", "cosine", "divergence", "agreement", "your metric"};
  const std::string name =
      report.metric_name.empty() ? kNames.at(std::to_underlying(report.metric)) : report.metric_name;
  const auto drop_of = [&](const metrics::Figure& figure) {
    const auto amount = [&](double drop) { return drop_text(drop, figure.metric); };
    if (!std::isfinite(figure.error) || !report.is_held_out) return "a drop of " + amount(figure.drop);
    return text("a drop of {} (95% sure: {} to {})", amount(figure.drop), amount(figure.low()), amount(figure.high()));
  };
  Table table{{"", "float", "quantised", ""},
              {name, score(accuracy.before), score(accuracy.after), drop_of(accuracy.main)}};
  std::vector<metrics::Figure> heads = accuracy.heads;
  if (heads.size() == 1 && !accuracy.main.head.empty()) heads.clear();
  std::ranges::stable_sort(heads, std::greater{}, [](const metrics::Figure& head) { return head.load(); });
  for (const metrics::Figure& head : heads | std::views::take(kMostShown)) {
    table.push_back({"  " + head.head, "", "",
                     text("{} by the {}, of {} allowed", drop_text(head.drop, head.metric), metric_name(head.metric),
                          drop_text(head.budget, head.metric))});
  }
  const auto before = static_cast<double>(report.bytes_before);
  const auto after = static_cast<double>(report.bytes_after);
  table.push_back({"weights", in_short(before, "B"), in_short(after, "B"),
                   before > after ? text("{:.1f}× smaller", before / after) : "no smaller"});
  if (report.timed.empty()) {
    table.push_back({"p50", "", "", "not measured"});
  } else {
    const double was = p50_of(report.timed[0]);
    const double is = p50_of(report.timed[1]);
    table.push_back({"p50", figure_text(was) + " ms", figure_text(is) + " ms", text("{:.2f}× as fast", was / is)});
  }
  return table;
}

Verdict overall_verdict(const quantize::Report& report) {
  if (has_errors(report.findings)) return Verdict::kWrong;
  return std::ranges::contains(report.findings, Rule::kNoGain, &Finding::rule) ? Verdict::kIncomplete
                                                                               : report.verdict.value_or(Verdict::kOk);
}

void print_report(const quantize::Report& report) {
  Terminal out(stdout);
  out.line(text("{}: {} for {}, measured on {} with {}", report.model.string(),
                quantize::kModes.at(std::to_underlying(report.mode)), report.target,
                counted(report.accuracy.samples, report.is_held_out ? "held-out sample" : "sample"),
                title_of(report.engine)));
  if (report.is_own_text)
    out.line(
        "the model wrote those samples itself; on other text the divergence can be twice as large, so give --data");
  if (report.search_samples > 0 && report.is_held_out)
    out.line(text("the nodes that stay in float were chosen on {}", counted(report.search_samples, "other sample")));
  if (report.method) {
    out.line(text("ranges by {}, from {}{}", quantize::kMethods.at(std::to_underlying(*report.method)),
                  counted(report.calibration_samples, "sample"), report.is_table_reused ? " of an earlier run" : ""));
  }
  if (report.has_seven_bits)
    out.line("weights have 7 bits, since x86 without VNNI overflows with 8; see --reduce-range");
  out.line();
  out.print(report.findings);
  if (!report.sensitive.empty()) print_table(out, sensitivity_table(report));
  if (report.written.empty()) return out.print_verdict(Verdict::kWrong, "failed: nothing was written");
  print_table(out, comparison_table(report));

  const Verdict verdict = overall_verdict(report);
  out.print_verdict(verdict, text("{}: wrote {}, with {} quantised, within the budget of {}", name_of(verdict),
                                  report.written[0].string(), counted(std::ssize(report.quantized), "node"),
                                  drop_text(report.budget, report.metric)));
  const std::map<std::string, std::string> leads{
      {"accuracy", "kept in float, or there would be " + metrics::drop_sentence(report.plain.worst())},
      {"excluded", "excluded"},
      {"engine", "left in float by the engine"}};
  std::map<std::string, std::vector<std::string>> kept;
  for (const auto& [node, op, reason, why] : report.kept)
    kept[why.empty() ? leads.at(reason) : "in float, since " + why].push_back(node);
  for (const auto& [lead, nodes] : kept) out.line(text("    {}: {}", lead, abridge(nodes, 3)));
  if (!report.with_8_bits.empty())
    out.line(text("    with 8 bits, or there would be {}: {}", metrics::drop_sentence(report.plain.worst()),
                  abridge(report.with_8_bits, 3)));
  out.line(report.verdict ? text("    verified on {}: {}", report.spec, name_of(*report.verdict)) : "    not verified");
}

}  // namespace

Command quantize_command() {
  const auto options = std::make_shared<quantize::Options>();
  const auto html = std::make_shared<Path>();
  metrics::DataOptions& data = options->quality.data;
  Command command{
      .name = "quantize",
      .summary = "Make the fastest INT8 model that keeps its accuracy",
      .examples =
          "assay quantize model.onnx --data samples/ -o small.onnx\n"
          "assay quantize model.onnx --data val/ --resize 256 --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225\n"
          "assay quantize model.onnx --data x.npy --labels y.npy --target tensorrt --max-drop 0.5%",
      .arguments = {
          {"model", "MODEL", "An ONNX file in float32", &options->model, Role::kModel},
          {"--data", "PATH", "A folder of tensor files or of images, perhaps by class; or one file with many samples",
           &data.inputs.path, Role::kTensors},
          {"--target", "ENGINE", "ort, openvino or tensorrt[:VERSION]", &options->target},
          {"-o,--output", "PATH", "By default NAME.int8.onnx in this folder", &options->output, Role::kResult},
          {"--max-drop", "PERCENT",
           "What may be lost: by default 1% of top-1, of mAP or of the cosine, a divergence of 0.02, or 5% of "
           "agreement",
           &options->quality.max_drop},
          {"--metric", "auto|top1|cosine|divergence|agreement", "What the drop is measured in",
           &options->quality.metric},
          {"--holdout", "PATH", "The samples to measure on; by default a part of --data", &data.holdout,
           Role::kTensors},
          {"--samples", "N", "How many calibrate; 0 for 500, or half if there are under 1,000", &data.samples},
          {"--holdout-samples", "N", "The most to measure on", &data.holdout_samples},
          {"--exclude", "NODES", "Keep in float: a name, a pattern such as head.*, or an operator. Repeatable",
           &options->excluded},
          {"--mode", "auto|static|dynamic|int8-weights|int4-weights", "What becomes integers, and when it is scaled",
           &options->mode},
          {"--block-size", "N", "How many 4-bit weights share a scale: 16, 32, 64, 128 or 256; 0 for the target's",
           &options->block},
          {"--method", "auto|minmax|percentile|entropy|mse", "How ranges are chosen", &options->method},
          {"--percentile", "N", "For --method percentile", &options->percentile},
          {"--reduce-range", "auto|on|off",
           "Whether weights have 7 bits, which x86 without VNNI needs; auto is on for any CPU",
           &options->reduces_range},
          {"--no-equalize", "", "Do not even out the channels' ranges", &options->skips_equalizing},
          {"--no-bias-correction", "", "Leave the biases as they are", &options->skips_bias_correction},
          {"--sensitivity", "", "Rank the nodes even if all can be quantised", &options->ranks},
          {"--calibration", "PATH", "A file that keeps what calibration found, for the next run", &options->table,
           Role::kUpdate},
          {"--tensorrt-cache", "PATH", "Also write a calibration cache of the float model, for TensorRT 8 to 10",
           &options->tensorrt_cache, Role::kReport},
          {"--engine", "SPEC", "What measures, with its options; by default the target, or for tensorrt ort",
           &options->engine, Role::kEngine},
          {"--no-verify", "", "Do not time and verify the result", &options->skips_checks},
          html_argument(*html)}};
  command.arguments.append_range(task_arguments(options->quality));
  command.arguments.append_range(preparing_arguments(data.inputs));
  command.arguments.append_range(limit_arguments(options->limits));
  command.reports = [] { return std::vector{quantize_report({})}; };
  command.run = [options, html](const Output& output) {
    options->ranks |= !html->empty();
    const quantize::Report report = quantize::quantize(*options);
    output.show(quantize_report(report).json(), [&] { print_report(report); });
    if (!html->empty())
      view::write_report(*html, {report.model}, options->quality.data.inputs.shapes, quantize_report(report).json());
    if (has_errors(report.findings)) return kFound;
    return overall_verdict(report) == Verdict::kIncomplete ? kUnfinished : kAllWell;
  };
  return command;
}

}  // namespace assay::cli
