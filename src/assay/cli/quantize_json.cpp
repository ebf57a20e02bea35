#include "assay/cli/quantize.h"

namespace assay::cli {
namespace {

Datum metric_word(metrics::Metric metric) { return one_of("Metric", metrics::kMetrics, metric); }

Datum method_word(quantize::Method method) { return one_of("Method", quantize::kMethods, method); }

io::Key interval_key(const metrics::Figure& figure) {
  return {"interval", list_of(std::array{figure.low(), figure.high()}, finite_or_null),
          "The ends of the drop's 95% interval"};
}

Datum output_drop_record(const metrics::Figure& head) {
  return record("OutputDrop", "What one output, or a part of one, has lost.",
                {{"name", head.head, "The output"},
                 {"metric", metric_word(head.metric), "What its drop is measured in"},
                 {"drop", finite_or_null(head.drop), "What was lost"},
                 interval_key(head),
                 {"budget", head.budget, "What may be lost"}});
}

Datum accuracy_record(const quantize::Report& report) {
  const metrics::Accuracy& accuracy = report.accuracy;
  // Scores are kept so that more is better, and a divergence is reported as it is. Adding 0 turns -0 into 0.
  const double sign = report.metric == metrics::Metric::kDivergence ? -1 : 1;
  return record(
      "Accuracy", "Shares are fractions.",
      {{"metric", metric_word(report.metric), "What the drop is measured in"},
       {"samples", accuracy.samples, "How many it was measured on"},
       {"before", finite_or_null((sign * accuracy.before) + 0.0), "The float model's score"},
       {"after", finite_or_null(sign * accuracy.after), "The quantised model's score"},
       {"drop", finite_or_null(accuracy.main.drop), "What was lost"},
       interval_key(accuracy.main),
       {"budget", report.budget, "What may be lost"},
       {"plain_drop", finite_or_null(report.plain.main.drop), "The drop with nothing kept in float for accuracy"},
       {"held_out", report.is_held_out, "Whether these samples neither calibrated nor steered the search"},
       {"search_samples", report.search_samples, "How many steered the search"},
       {"outputs", list_of(accuracy.heads, output_drop_record), "Empty with a Python function as the metric"}});
}

Datum in_float_record(const quantize::Kept& kept) {
  return record("InFloat", "A node that stays in float.",
                {{"node", kept.node, "Its name"},
                 {"op", kept.op, "Its operator"},
                 {"reason", kept.reason, "`accuracy`, `excluded`, `engine` or `unsupported`"},
                 {"why", kept.why, "What is unsupported, or empty"}});
}

Datum sensitive_record(const quantize::Sensitive& sensitive) {
  return record(
      "Sensitive", "What quantising one node costs.",
      {{"node", sensitive.node, "Its name"},
       {"op", sensitive.op, "Its operator"},
       {"error", finite_or_null(sensitive.distortion), "The outputs' relative error when it alone is quantised"}});
}

}  // namespace

Datum quantize_report(const quantize::Report& report) {
  const bool is_timed = !report.timed.empty();
  const Datum calibration = record("Calibration", "How the ranges were found.",
                                   {{"samples", report.calibration_samples, "How many they rest on"},
                                    {"reused", report.is_table_reused, "Whether they came from `--calibration`"},
                                    {"seconds", report.calibration_seconds, "How long it took"}});
  const Datum weights = record(
      "WeightBytes", "The size of the weights.",
      {{"before", report.bytes_before, "In the float model"}, {"after", report.bytes_after, "In the quantised one"}});
  const Datum latency = record("MedianLatency", "The p50 of a run, in milliseconds.",
                               {{"before", is_timed ? p50_of(report.timed[0]) : 0, "Of the float model"},
                                {"after", is_timed ? p50_of(report.timed[1]) : 0, "Of the quantised one"}});
  return record("QuantizeReport", "",
                {{"model", report.model, "The float model"},
                 digest_key(),
                 {"target", report.target, "From `--target`"},
                 {"engine", engine_record(report.engine), "What measured"},
                 {"spec", report.spec, "That engine, as for `--engine`"},
                 {"mode", one_of("Mode", quantize::kModes, report.mode), "As it was chosen"},
                 {"method", or_null(report.method, method_word), "As it was chosen. Only `static` has one"},
                 {"reduced_range", report.has_seven_bits, "Whether the weights have 7 bits"},
                 {"calibration", calibration, "How the ranges were found"},
                 {"meets_budget", report.meets_budget, "Whether each drop is within its budget"},
                 {"accuracy", accuracy_record(report), "What was lost"},
                 {"weight_bytes", or_null(!report.written.empty(), weights), "Null if nothing was written"},
                 {"latency_ms", or_null(is_timed, latency), "Null if the models were not timed"},
                 {"verdict", or_null(report.verdict, verdict_word), "That of `verify` on the result, if it ran"},
                 {"quantized", report.quantized, "The nodes that were quantised"},
                 {"eight_bits", report.with_8_bits, "With `int4-weights`, those of them that have 8 bits for accuracy"},
                 {"equalized", report.equalized, "The nodes whose channels were evened out"},
                 {"in_float", list_of(report.kept, in_float_record), "The nodes that stay in float"},
                 {"sensitivity", list_of(report.sensitive, sensitive_record),
                  "The most sensitive first. Empty unless the nodes were ranked"},
                 {"written", report.written, "The files that were written, the model first"},
                 {"findings", finding_list(report.findings), "Those on the data, the accuracy and the result"},
                 {"seconds", report.seconds, "How long it took"}});
}

}  // namespace assay::cli
