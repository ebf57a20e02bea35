#include "assay/rewrite/optimize.h"

#include <nlohmann/json.hpp>

#include "assay/cli/rewritten.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

Datum optimize_report(const rewrite::Result& result) {
  Keys keys = rewrite_keys(result);
  keys.push_back({"written", result.written, "The files that were written"});
  keys.push_back({"findings", finding_list(result.findings), "Those on the rewrites and on the comparison"});
  return record("OptimizeReport", "", keys);
}

Datum pass_record(const rewrite::Pass& pass) {
  return record("Pass", "A family of rewrites.",
                {{"name", pass.name, "As for `--only` and `--skip`"}, {"summary", pass.doc, "What it does"}});
}

Datum passes_report() {
  return record("PassesReport", "What `--list` prints.",
                {{"passes", list_of(rewrite::all_passes(), pass_record), "All the passes"}});
}

void show_passes(const Output& output) {
  output.show(passes_report().json(), [] {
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
          {"model?", "MODEL", "An ONNX file", &options.model, Role::kModel},
          {"-o,--output", "PATH", "By default NAME.optimized.onnx, in this folder", &options.output, Role::kResult},
          {"--constant", "INPUT=VALUE",
           "Fix an input, so that what depends on it folds: use_cache=false, size=224,224 or mask=mask.npy. Repeatable",
           &options.constants},
          {"--target", "ENGINE", "Write only operators that it has: ort, openvino or tensorrt:8.6. Repeatable",
           &options.targets},
          {"--only", "PASSES", "Run just these, joined by commas. Repeatable", &options.only},
          {"--skip", "PASSES", "Run all but these", &options.skipped},
          {"--list", "", "List the passes", &state->lists, Role::kShellOnly},
          {"--fold-limit", "MIB", "By how much folding one node may enlarge the file; 1 by default",
           &state->fold_limit},
          {"--no-verify", "", "Check each rewrite, and not the whole model afterwards", &options.skips_verify}}};
  command.arguments.append_range(input_arguments(options.inputs));
  command.reports = [] { return std::vector{optimize_report({}), passes_report()}; };
  command.run = [state](const Output& output) {
    if (state->lists) {
      show_passes(output);
      return kAllWell;
    }
    if (state->options.model.empty()) throw Error(Cause::kBadInput, "model is required", "see `assay optimize --help`");
    state->options.fold_limit = state->fold_limit.value_or(state->options.fold_limit);
    const rewrite::Result result = rewrite::optimize(state->options);
    output.show(optimize_report(result).json(), [&] { print(result); });
    return status_of(result);
  };
  return command;
}

}  // namespace assay::cli
