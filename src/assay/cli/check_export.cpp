#include <nlohmann/json.hpp>

#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"
#include "assay/diff/exported.h"
#include "assay/io/outputs.h"

namespace assay::cli {
namespace {

diff::Trace read_trace(const Path& path) {
  diff::Trace trace{.tensors = Path(path).replace_extension(".npz")};
  for (const Json& entry : Json::parse(Bytes::map(path).view())) {
    trace.records.push_back(
        {.source = {.module = entry.at("module"), .file = entry.at("file"), .line = entry.at("line")},
         .kind = entry.at("kind"),
         .callee = entry.at("callee"),
         .parents = entry.at("parents"),
         .outputs = entry.at("outputs")});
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
          .arguments = {{"model", "MODEL", "An ONNX file", &state->options.model, Role::kModel},
                        {"--inputs", "PATH", "What PyTorch was given", &state->options.inputs},
                        {"--outputs", "PATH", "What it gave", &state->options.outputs},
                        {"--trace", "PATH", "A JSON list of its modules' tensors, beside their .npz", &state->trace}},
          .run =
              [state](const Output& output) {
                if (!state->trace.empty()) state->options.trace = read_trace(state->trace);
                const diff::ExportReport report = diff::check_export(state->options);
                output.show({{"verdict", sameness_of(report.verdict)},
                             {"largest_error", report.largest_error},
                             {"findings", finding_list(report.findings).json()}},
                            [&] { Terminal(stdout).print(report.findings); });
                return has_errors(report.findings) ? kFound : kAllWell;
              },
          .is_hidden = true};
}

Command claim_model_command() {
  struct State {
    Path model;
    std::vector<std::string> side_files;
  };
  const auto state = std::make_shared<State>();
  return {.name = "claim-model",
          .summary = "For assay.export: refuse a place for a model that would harm another",
          .arguments = {{"model", "MODEL", "The file that will be written", &state->model, Role::kResult},
                        {"side?", "FILE", "Those that will hold its weights", &state->side_files, Role::kResult}},
          .run =
              [state](const Output& output) {
                io::claim_model(state->model, io::NamedBy::kUser);
                for (const std::string& file : state->side_files) io::claim_side_file(file, state->model);
                output.show(Json::object(), [] {});
                return kAllWell;
              },
          .is_hidden = true};
}

}  // namespace assay::cli
