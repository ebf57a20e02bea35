#include "assay/convert/convert.h"

#include <nlohmann/json.hpp>

#include "assay/cli/json.h"
#include "assay/cli/terminal.h"
#include "assay/cli/verify.h"

namespace assay::cli {
namespace {

Json report_json(const convert::Report& report) {
  Json written = Json::array();
  for (const Path& path : report.written) written.push_back(path.string());
  return {{"engine", to_json(report.engine)},
          {"written", written},
          {"findings", to_json(report.findings)},
          {"verify", report.verified ? to_json(*report.verified) : Json()}};
}

void print_report(const convert::Report& report) {
  Terminal out(stdout);
  out.print(report.findings);
  for (const Path& path : report.written) out.line("wrote " + path.string());
  if (!report.verified) return;
  out.line();
  print(*report.verified);
}

}  // namespace

Command convert_command() {
  const auto options = std::make_shared<convert::Options>();
  Command command{
      .name = "convert",
      .summary = "Save a model as an engine's own file, and verify that file",
      .examples =
          "assay convert model.onnx --to openvino\n"
          "assay convert model.onnx -o model.blob --engine openvino:precision=f32\n"
          "assay convert model.onnx --to plan --min-shape batch=1 --max-shape batch=8",
      .arguments = {
          {"model", "MODEL", "An ONNX file", &options->model},
          {"--to", "TARGET", "openvino, or plan for TensorRT; by default what the output's ending says", &options->to},
          {"-o,--output", "PATH", "An .xml or .blob file for OpenVINO, or a .plan file", &options->output},
          {"--engine", "SPEC", "The target's engine, with options", &options->engine},
          {"--no-verify", "", "Only write the file", &options->skips_verify}}};
  command.arguments.append_range(input_arguments(options->inputs));
  command.arguments.append_range(limit_arguments(options->limits));

  command.run = [options](const Output& output) {
    const convert::Report report = convert::convert(*options);
    output.show(report_json(report), [&] { print_report(report); });
    if (has_errors(report.findings)) return kFound;
    if (report.written.empty()) return kUnfinished;
    return report.verified ? status_of(sections_of(*report.verified)) : kAllWell;
  };
  return command;
}

}  // namespace assay::cli
