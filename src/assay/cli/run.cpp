#include "assay/run/run.h"

#include <nlohmann/json.hpp>

#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

using running::RunReport;

Datum output_record(const RunReport::Output& output) {
  const Statistics& s = output.statistics;
  return extended(tensor_record(output.name, output.type), "OutputSummary",
                  "An output. Its figures are null if it has no finite value.",
                  {{"min", or_null(s.finite > 0, s.min), "The least finite value"},
                   {"max", or_null(s.finite > 0, s.max), "The greatest finite value"},
                   {"mean", or_null(s.finite > 0, s.mean), "Of the finite values"},
                   {"nans", s.nans, "How many values are NaN"},
                   {"infinities", s.infinities, "How many are infinite"}});
}

Datum sample_record(const RunReport::Sample& sample) {
  return record("Sample", "One run of the model. Of a scenario, it is the last step.",
                {{"name", sample.name, "Where its inputs come from"},
                 {"outputs", list_of(sample.outputs, output_record), "In the model's order"},
                 {"saved_to", or_null(!sample.saved_to.empty(), sample.saved_to), "The file or folder that has them"},
                 {"prompt", only_if(!sample.prompt.empty(), sample.prompt), "Of a decoder: the tokens of its prefill"},
                 {"tokens", only_if(!sample.prompt.empty(), sample.tokens),
                  "The best token after the prefill, and after each step"},
                 {"text", only_if(!sample.prompt.empty(), sample.text),
                  "Both as text, up to the end of the text. Empty with no tokeniser"}});
}

Datum run_report(const RunReport& report) {
  return record("RunReport", "",
                {{"engine", engine_record(report.engine), "What ran the model"},
                 {"samples", list_of(report.samples, sample_record), "Those that ran"},
                 {"findings", finding_list(report.findings), "Those on the inputs and on the engine"}});
}

void print_output(Terminal& out, const RunReport::Output& output) {
  const Statistics& s = output.statistics;
  out.put(output.name, Style::kBold).put(" " + output.type.to_text());
  if (s.finite > 0) out.put(text("   min {:.6g}   max {:.6g}   mean {:.6g}", s.min, s.max, s.mean));
  if (s.nans > 0) out.put(text("   {} NaN", s.nans), Style::kWary);
  if (s.infinities > 0) out.put(text("   {} infinite", s.infinities), Style::kWary);
  out.line();
  if (output.first_values.empty()) return;
  const bool has_more = count_of(output.type.dims().value_or(Dims{})) > std::ssize(output.first_values);
  out.line(text("  {}{}", join(output.first_values, " "), has_more ? " ..." : ""));
}

void print_report(const RunReport& report) {
  Terminal out(stdout);
  if (!report.samples.empty()) out.line(title_of(report.engine), Style::kBold);
  for (const RunReport::Sample& sample : report.samples) {
    out.line().line("inputs from " + sample.name);
    std::vector<std::string> states;
    const bool has_many = std::ranges::count_if(sample.outputs, &RunReport::Output::is_state) > 2;
    for (const RunReport::Output& output : sample.outputs) {
      const bool is_quiet = has_many && output.is_state && output.statistics.nans + output.statistics.infinities == 0;
      is_quiet ? states.push_back(output.name) : print_output(out, output);
    }
    if (!states.empty())
      out.line(text("{} for the next step: {}", counted(std::ssize(states), "output"), abridge(states, 2)));
    if (!sample.text.empty()) out.put("text", Style::kBold).line(" " + sample.text);
    if (sample.text.empty() && !sample.tokens.empty())
      out.put("tokens", Style::kBold).line(" " + to_text(sample.tokens));
    const std::string what = sample.tensors_saved > 0 ? counted(sample.tensors_saved, "tensor") + " " : "";
    if (!sample.saved_to.empty()) out.line(text("saved {}to {}", what, sample.saved_to.string()));
  }
  // The outputs are this command's result, and what went wrong is not.
  std::fflush(stdout);
  for (const Finding& finding : report.findings) Terminal(stderr).print(finding);
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<running::RunOptions>();
  Command command{
      .name = "run",
      .summary = "Run a model, and show or save its outputs",
      .examples =
          "assay run model.onnx --inputs sample.npz -o outputs.npz\n"
          "assay run model.onnx --engine reference --shape batch=4\n"
          "assay run model.onnx --engine sim:precision=fp16 --all-tensors -o golden --format bin",
      .arguments = {
          {"model", "MODEL", "An ONNX file", &options->model, Role::kModel},
          compiled_argument(options->compiled),
          {"--engine", "SPEC", "NAME[:key=value,...], by default ort; see `assay engines`", &options->engine,
           Role::kEngine},
          {"-o,--output", "PATH",
           "An .npz or .safetensors file, .npy or .pb for one output, or a folder for several samples",
           &options->output, Role::kResult},
          {"--all-tensors", "",
           "Save every tensor and the inputs, as golden vectors: to an .npz or .safetensors file, or a folder",
           &options->all_tensors},
          {"--format", "npy|bin", "The files in that folder. The second has raw elements", &options->format},
          {"--mapping", "PATH", "A TOML file that gives their names, layouts and types, as for the engine dump",
           &options->mapping}}};
  command.arguments.append_range(input_arguments(options->inputs));
  command.arguments.append_range(limit_arguments(options->limits));

  command.reports = [] { return std::vector{run_report({})}; };
  command.run = [options](const Output& output) {
    const RunReport report = running::run(*options);
    output.show(run_report(report).json(), [&] { print_report(report); });
    if (has_errors(report.findings)) return kFound;
    return report.is_complete ? kAllWell : kUnfinished;
  };
  return command;
}

}  // namespace assay::cli
