#include "assay/rewrite/result.h"

#include <algorithm>

#include "assay/io/checker.h"
#include "assay/io/model_file.h"
#include "assay/ir/functions.h"
#include "assay/ir/labels.h"

namespace assay::rewrite {
namespace {

std::string checker_error_of(const Model& model) {
  const io::CheckerErrors found = io::run_checker(model);
  return found.nodes.empty() ? found.other : text("{}: {}", describe(*found.nodes[0].first), found.nodes[0].second);
}

}  // namespace

Census Census::of(const Model& model) {
  const Model flat = inline_functions(model);
  Census census{.opset = opset_version(model.opsets, "")};
  for_each_graph(*flat.graph, [&](const Graph& graph) {
    for (const Value* weight : graph.weights)
      census.weight_bytes += static_cast<int64_t>(weight->weight.tensor.bytes().size());
    for (const Node* node : graph.nodes()) {
      ++census.nodes;
      ++census.operators[node->op_name()];
      const Tensor* held = node->is("Constant") && !node->outputs().empty() && node->outputs()[0] != nullptr
                               ? node->outputs()[0]->constant()
                               : nullptr;
      if (held != nullptr) census.weight_bytes += static_cast<int64_t>(held->bytes().size());
    }
  });
  return census;
}

bool is_hardly_smaller(const Result& result) {
  constexpr int64_t kLeastWeights = 100'000;
  return result.before.weight_bytes >= kLeastWeights && 10 * result.after.weight_bytes > 9 * result.before.weight_bytes;
}

void deliver(const Model& old, const Model& made, const inputs::Options* inputs, const Destination& destination,
             Result& result) {
  result.before = Census::of(old);
  result.after = Census::of(made);
  for (const Remark& remark : result.log.remarks) {
    if (remark.kind != Remark::Kind::kFailed) continue;
    result.findings.push_back(
        {.rule = Rule::kRewriteDropped,
         .severity = Severity::kWarning,
         .nodes = {remark.node},
         .message = text("{} would have changed the result of {}, so it was left out", remark.rule, remark.node),
         .details = {remark.reason},
         .help = "the model is right without it; A is the old result, and B the new"});
  }
  // If the checker rejected the old model too, the rewrite is not to blame.
  if (const std::string objection = made.graph == result.approved ? "" : checker_error_of(made);
      !objection.empty() && checker_error_of(old).empty()) {
    result.findings.push_back({.rule = Rule::kInvalidResult,
                               .message = "ONNX's checker rejects the new model, so it was not written",
                               .details = {objection},
                               .help = "this is a bug in assay; please report it"});
    return;
  }
  if (inputs != nullptr) {
    result.compared =
        diff::diff({.a = old.file, .b = destination.path, .inputs = *inputs, .reproducers = {}}, old, made);
    result.findings.append_range(result.compared->findings);
    if (has_errors(result.findings)) return;
  }
  result.written =
      io::save_model(made, destination.path, destination.has_data_file.value_or(io::has_external_data(old)));
}

}  // namespace assay::rewrite
