#include <nlohmann/json.hpp>

#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"
#include "assay/diff/exported.h"

namespace assay::cli {
namespace {

diff::Trace read_trace(const Path& path) {
  diff::Trace trace{.tensors = Path(path).replace_extension(".npz")};
  for (const Json& record : Json::parse(Bytes::map(path).view())) {
    trace.records.push_back(
        {.source = {.module = record.at("module"), .file = record.at("file"), .line = record.at("line")},
         .kind = record.at("kind"),
         .callee = record.at("callee"),
         .parents = record.at("parents"),
         .outputs = record.at("outputs")});
  }
  return trace;
}

}  // namespace

Command check_export_command() {
  struct State {
    diff::ExportOptions options;
    Path trace;
  };
  const auto state = std::make_shared<State>();
  return {.name = "check-export",
          .summary = "For assay.export: compare a model with the tensors that PyTorch computed",
          .arguments = {{"model", "MODEL", "An ONNX file", &state->options.model},
                        {"--inputs", "PATH", "What PyTorch was given", &state->options.inputs},
                        {"--outputs", "PATH", "What it gave", &state->options.outputs},
                        {"--trace", "PATH", "A JSON list of its modules' tensors, beside their .npz", &state->trace}},
          .run =
              [state](const Output& output) {
                if (!state->trace.empty()) state->options.trace = read_trace(state->trace);
                const diff::ExportReport report = diff::check_export(state->options);
                output.show({{"verdict", sameness_of(report.verdict)},
                             {"largest_error", report.largest_error},
                             {"findings", to_json(report.findings)}},
                            [&] { Terminal(stdout).print(report.findings); });
                return has_errors(report.findings) ? kFound : kAllWell;
              },
          .is_hidden = true};
}

}  // namespace assay::cli
