#include "assay/convert/convert.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/cli/json.h"
#include "assay/cli/rewritten.h"
#include "assay/cli/terminal.h"
#include "assay/cli/verify.h"
#include "assay/convert/onnx.h"
#include "assay/engines/compiled.h"

namespace assay::cli {
namespace {

Datum kept_node_record(const conversion::Narrowed::Kept& kept) {
  return record(
      "KeptNode", "A node that stays in float32.",
      {{"name", kept.node, "The node"},
       {"reason", kept.reason, "`decoding`, `positions`, `overflow`, `accuracy`, or `untried` if no sample ran it"}});
}

Datum precision_record(const conversion::Narrowed& narrowed) {
  return record("Precision", "How a model was brought to 16 bits.",
                {{"dtype", assay::name_of(narrowed.half), "The 16-bit type"},
                 {"nodes", narrowed.nodes, "How many are in that type"},
                 {"kept", list_of(narrowed.kept, kept_node_record), "The nodes that are not"},
                 {"limited", narrowed.limited, "The constants that were brought into its range"},
                 {"error", finite_or_null(narrowed.error), "How far the worst output moves, as a fraction"},
                 {"budget", narrowed.budget, "How far it may move, as a fraction"},
                 {"samples", narrowed.samples, "Those that this was measured on"}});
}

// Only one of the two is filled in, and `is_onnx` says which.
Datum convert_report(bool is_onnx, const conversion::OnnxReport& onnx, const conversion::Report& other) {
  Keys keys{{"written", is_onnx ? onnx.result.written : other.written, "The files that were written"},
            {"findings", finding_list(is_onnx ? onnx.result.findings : other.findings), "Those on the conversion"},
            {"verify", or_null(other.verified, verify_report), "The report on an engine's own file"},
            {"engine", only_if(!is_onnx, engine_record(other.engine)), "What wrote a result that is not ONNX"}};
  keys.append_range(only_if(is_onnx, rewrite_keys(onnx.result)));
  keys.push_back({"precision", only_if(is_onnx, or_null(onnx.narrowed, precision_record)),
                  "Null unless the model went to 16 bits"});
  return record("ConvertReport", "The keys from `before` on are there if the result is ONNX.", keys);
}

void print_report(const conversion::Report& report) {
  Terminal out(stdout);
  out.print(report.findings);
  for (const Path& path : report.written) out.line("wrote " + path.string());
  if (!report.verified) return;
  out.line();
  print(*report.verified);
}

bool has_no_gain(const conversion::OnnxReport& report) {
  return std::ranges::contains(report.result.findings, Rule::kNoGain, &Finding::rule);
}

void print_report(const conversion::OnnxReport& report) {
  print(report.result);
  if (!report.narrowed || report.result.written.empty()) return;
  const conversion::Narrowed& narrowed = *report.narrowed;
  Terminal out(stdout);
  const Verdict verdict = has_no_gain(report) ? Verdict::kIncomplete : Verdict::kOk;
  out.print_verdict(verdict, text("{}: with {} in {}, the outputs are off by {:.2g}% on {}, within the budget of {:g}%",
                                  name_of(verdict), counted(narrowed.nodes, "node"), narrowed.half,
                                  100 * narrowed.error, abridge(narrowed.samples, 2), 100 * narrowed.budget));
  std::map<std::string, std::vector<std::string>> kept;
  for (const auto& [node, reason] : narrowed.kept) kept[reason].push_back(node);
  for (const auto& [reason, nodes] : kept) {
    const std::string why = reason == "untried" ? "since no sample runs them" : "for " + reason;
    out.line(text("    kept in float32 {}: {}", why, abridge(nodes, 4)));
  }
  if (!narrowed.limited.empty()) out.line(text("    brought into its range: {}", abridge(narrowed.limited, 4)));
}

}  // namespace

Command convert_command() {
  const auto options = std::make_shared<conversion::Options>();
  const auto budget = std::make_shared<std::string>();
  Command command{
      .name = "convert",
      .summary = "Give a model another opset, precision or format, and check the result",
      .examples =
          "assay convert model.onnx --opset 13\n"
          "assay convert model.onnx --to fp16 --inputs samples/\n"
          "assay convert model.onnx --to openvino\n"
          "assay convert model.onnx --to plan --min-shape batch=1 --max-shape batch=8",
      .arguments = {{"model", "MODEL", "An ONNX file", &options->model, Role::kModel},
                    {"--to", "fp16|bf16|onnx|text|" + join(engines::conversion_targets(), "|"),
                     "By default what the output's ending says. A plan is TensorRT's", &options->to},
                    {"-o,--output", "PATH", "By default the model's name with the target's ending, in this folder",
                     &options->output, Role::kResult},
                    {"--opset", "N", "The new opset, from 11 on; 0 keeps the model's", &options->opset},
                    {"--budget", "PERCENT",
                     "How far 16 bits may move an output: 1% for fp16 and 5% for bf16 by default", budget.get()},
                    python_metric_argument(options->metric),
                    {"--half-cache", "", "Put the cache or the state in 16 bits too, among the inputs and the outputs",
                     &options->halves_states},
                    {"--external-data", "", "Put the weights in a file of their own", &options->external_data},
                    {"--one-file", "", "Put them in the model's file", &options->one_file},
                    {"--engine", "SPEC", "The target's engine, with options", &options->engine, Role::kEngine},
                    {"--no-verify", "", "Do not check the whole result", &options->skips_verify}}};
  command.arguments.append_range(input_arguments(options->inputs));
  command.arguments.append_range(limit_arguments(options->limits));

  command.reports = [] { return std::vector{convert_report(true, {}, {})}; };
  command.run = [options, budget](const Output& output) {
    if (!budget->empty()) {
      options->budget = parse_number(budget->substr(0, budget->rfind('%'))).value_or(0);
      if (!(options->budget > 0)) bad_input("--budget must be a percentage above 0, such as 0.5%");
    }
    if (conversion::gives_onnx(*options)) {
      const conversion::OnnxReport report = conversion::convert_onnx(*options);
      output.show(convert_report(true, report, {}).json(), [&] { print_report(report); });
      return has_no_gain(report) ? kUnfinished : status_of(report.result);
    }
    const conversion::Report report = conversion::convert(*options);
    output.show(convert_report(false, {}, report).json(), [&] { print_report(report); });
    if (has_errors(report.findings)) return kFound;
    if (report.written.empty()) return kUnfinished;
    return report.verified ? status_of(sections_of(*report.verified)) : kAllWell;
  };
  return command;
}

}  // namespace assay::cli
