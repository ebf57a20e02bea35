#include "assay/convert/convert.h"

#include <nlohmann/json.hpp>

#include "assay/cli/json.h"
#include "assay/cli/rewritten.h"
#include "assay/cli/terminal.h"
#include "assay/cli/verify.h"
#include "assay/convert/onnx.h"

namespace assay::cli {
namespace {

Json report_json(const conversion::Report& report) {
  Json written = Json::array();
  for (const Path& path : report.written) written.push_back(path.string());
  return {{"engine", to_json(report.engine)},
          {"written", written},
          {"findings", to_json(report.findings)},
          {"verify", report.verified ? to_json(*report.verified) : Json()}};
}

void print_report(const conversion::Report& report) {
  Terminal out(stdout);
  out.print(report.findings);
  for (const Path& path : report.written) out.line("wrote " + path.string());
  if (!report.verified) return;
  out.line();
  print(*report.verified);
}

Json report_json(const conversion::OnnxReport& report) {
  Json json = to_json(report.result);
  json["verify"] = json["precision"] = Json();
  if (!report.narrowed) return json;
  const conversion::Narrowed& narrowed = *report.narrowed;
  Json kept = Json::array();
  for (const auto& [node, reason] : narrowed.kept) kept.push_back({{"name", node}, {"reason", reason}});
  json["precision"] = {{"dtype", assay::name_of(narrowed.half)},
                       {"nodes", narrowed.nodes},
                       {"kept", kept},
                       {"limited", narrowed.limited},
                       {"error", narrowed.error},
                       {"budget", narrowed.budget},
                       {"samples", narrowed.samples}};
  return json;
}

void print_report(const conversion::OnnxReport& report) {
  print(report.result);
  if (!report.narrowed || report.result.written.empty()) return;
  const conversion::Narrowed& narrowed = *report.narrowed;
  Terminal out(stdout);
  out.print_verdict(Verdict::kOk,
                    text("ok: with {} in {}, the outputs are off by {:.2g}% on {}, within the budget of {:g}%",
                         counted(narrowed.nodes, "node"), narrowed.half, 100 * narrowed.error,
                         abridge(narrowed.samples, 2), 100 * narrowed.budget));
  std::map<std::string, std::vector<std::string>> kept;
  for (const auto& [node, reason] : narrowed.kept) kept[reason].push_back(node);
  for (const auto& [reason, nodes] : kept) out.line(text("    kept in float32 for {}: {}", reason, abridge(nodes, 4)));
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
      .arguments = {{"model", "MODEL", "An ONNX file", &options->model},
                    {"--to", "fp16|bf16|onnx|text|openvino|plan|mlir-torch|mlir-linalg|mlir-tosa|relax",
                     "By default what the output's ending says. A plan is TensorRT's", &options->to},
                    {"-o,--output", "PATH", "By default the model's name with the target's ending, in this folder",
                     &options->output, Writes::kResult},
                    {"--opset", "N", "The new opset, from 11 on; 0 keeps the model's", &options->opset},
                    {"--budget", "PERCENT",
                     "How far 16 bits may move an output: 1% for fp16 and 5% for bf16 by default", budget.get()},
                    {"--external-data", "", "Put the weights in a file of their own", &options->external_data},
                    {"--one-file", "", "Put them in the model's file", &options->one_file},
                    {"--engine", "SPEC", "The target's engine, with options", &options->engine},
                    {"--no-verify", "", "Do not check the whole result", &options->skips_verify}}};
  command.arguments.append_range(input_arguments(options->inputs));
  command.arguments.append_range(limit_arguments(options->limits));

  command.run = [options, budget](const Output& output) {
    if (!budget->empty()) {
      options->budget = parse_number(budget->substr(0, budget->rfind('%'))).value_or(0);
      if (!(options->budget > 0)) bad_input("--budget must be a percentage above 0, such as 0.5%");
    }
    if (conversion::gives_onnx(*options)) {
      const conversion::OnnxReport report = conversion::convert_onnx(*options);
      output.show(report_json(report), [&] { print_report(report); });
      return status_of(report.result);
    }
    const conversion::Report report = conversion::convert(*options);
    output.show(report_json(report), [&] { print_report(report); });
    if (has_errors(report.findings)) return kFound;
    if (report.written.empty()) return kUnfinished;
    return report.verified ? status_of(sections_of(*report.verified)) : kAllWell;
  };
  return command;
}

}  // namespace assay::cli
