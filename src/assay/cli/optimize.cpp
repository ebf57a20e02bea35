#include "assay/rewrite/optimize.h"

#include <nlohmann/json.hpp>

#include "assay/cli/rewritten.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

void show_passes(const Output& output) {
  Json list = Json::array();
  for (const rewrite::Pass& rule : rewrite::all_passes()) list.push_back({{"name", rule.name}, {"summary", rule.doc}});
  output.show({{"passes", list}}, [] {
    Terminal out(stdout);
    for (const rewrite::Pass& rule : rewrite::all_passes())
      out.put(text("{:24}", rule.name), Style::kBold).line(rule.doc);
  });
}

}  // namespace

Command optimize_command() {
  struct State {
    rewrite::Options options;
    std::optional<double> fold_limit;
    bool lists = false;
  };
  const auto state = std::make_shared<State>();
  rewrite::Options& options = state->options;
  Command command{
      .name = "optimize",
      .summary = "Make a model simpler, checking each rewrite and then the whole",
      .examples =
          "assay optimize model.onnx -o small.onnx\nassay optimize model.onnx --shape batch=1 --target "
          "tensorrt:8.6\nassay optimize --list",
      .arguments = {
          {"model?", "MODEL", "An ONNX file", &options.model},
          {"-o,--output", "PATH", "By default NAME.optimized.onnx, in this folder", &options.output, Writes::kResult},
          {"--target", "ENGINE", "Write only operators that it has: ort, openvino or tensorrt:8.6. Repeatable",
           &options.targets},
          {"--only", "PASSES", "Run just these, joined by commas. Repeatable", &options.only},
          {"--skip", "PASSES", "Run all but these", &options.skipped},
          {"--list", "", "List the passes", &state->lists},
          {"--fold-limit", "MIB", "By how much folding one node may enlarge the file; 1 by default",
           &state->fold_limit},
          {"--no-verify", "", "Check each rewrite, and not the whole model afterwards", &options.skips_verify}}};
  command.arguments.append_range(input_arguments(options.inputs));
  command.run = [state](const Output& output) {
    if (state->lists) {
      show_passes(output);
      return kAllWell;
    }
    if (state->options.model.empty()) throw Error(Cause::kBadInput, "model is required", "see `assay optimize --help`");
    state->options.fold_limit = state->fold_limit.value_or(state->options.fold_limit);
    const rewrite::Result result = rewrite::optimize(state->options);
    output.show(to_json(result), [&] { print(result); });
    return status_of(result);
  };
  return command;
}

}  // namespace assay::cli
