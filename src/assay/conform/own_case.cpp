#include "assay/conform/own_case.h"

#include <ranges>

#include "assay/conform/case_runner.h"
#include "assay/conform/open.h"
#include "assay/io/model_text.h"
#include "assay/verify/report/findings.h"

namespace assay::conform {
namespace {

constexpr size_t kMostOutputs = 1024;

// A stand-in engine that only declares a precision, since the user's chip has already computed the results.
class Chip : public engines::Engine {
 public:
  explicit Chip(const Profile& profile) { info_.profile = profile; }

  std::unique_ptr<engines::Session> load(const Model& /*model*/) override { unsupported("the chip runs no model"); }
};

Attributes attributes_of(const OwnCase& own, int64_t opset) {
  const io::Schema* schema = io::find_schema(own.op, opset);
  if (schema == nullptr) bad_input("ONNX has no operator \"{}\" in opset {}", own.op, opset);
  if (trim(own.attributes).empty()) return {};
  const Model parsed = within("its attributes", [&] {
    return io::parse_model(text(
        R"(<ir_version: 8, opset_import: ["" : 17]> g (float x) => (float y) {{ y = Op<{}>(x) }})", own.attributes));
  });
  Attributes attributes;
  for (const Attribute& each : parsed.graph->nodes().at(0)->attributes) {
    if (!std::ranges::contains(schema->attributes, each.name))
      bad_input("{} has no attribute \"{}\" in opset {}", own.op, each.name, opset);
    attributes.emplace_back(each.name, each.content);
  }
  return attributes;
}

std::vector<Finding> by_tolerance(const OwnCase& own, const Case& example, const std::vector<Tensor>& results) {
  io::TensorSet right;
  io::TensorSet got;
  for (const auto& [output, result] : std::views::zip(example.model.graph->outputs, results)) {
    right.push_back({output->name, tensor_in(example, output)});
    got.push_back({output->name, result});
  }
  std::vector<Finding> findings =
      compare::compare({.mode = own.mode, .rtol = own.rtol, .atol = own.atol}, example.model, right, got).findings;
  for (Finding& finding : findings)
    finding.help = "A is the reference; without a mode or tolerances, the error bars judge";
  return findings;
}

}  // namespace

Case prepare(const OwnCase& own) {
  return within(text("the case \"{}\"", own.name), [&] {
    const int64_t opset = own.opset > 0 ? own.opset : io::newest_opset();
    Draft draft({.edge = own.edge, .opset = opset, .seed = own.seed}, INT64_MAX);
    std::vector<Value*> inputs;
    for (const OwnInput& input : own.inputs) {
      Tensor tensor = input.given;
      if (!tensor && input.range)
        tensor = draft.ranged(input.dims, input.range->first, input.range->second, input.type);
      if (!tensor && input.type != DType::kUndefined) tensor = draft.data(input.dims, input.type);
      inputs.push_back(tensor ? draft.input(tensor) : nullptr);
    }
    if (own.outputs < 1 || own.outputs > kMostOutputs) bad_input("it needs from 1 to {} outputs", kMostOutputs);
    draft.node(own.op, inputs, attributes_of(own, opset), own.outputs);
    return draft.finish();
  });
}

std::vector<Finding> judge(const OwnCase& own, const Case& example, const std::vector<Tensor>& results,
                           const Profile& profile) {
  if (!own.mode.empty() || own.rtol || own.atol) return by_tolerance(own, example, results);
  engines::Runner runner([&] { return std::make_shared<Chip>(profile); }, {});
  const verify::VerifyContext context(example.model, example.model, runner, {});
  const Result result = judge(context, example, results);
  if (result.status == Status::kRight) return {};
  if (result.status == Status::kOpen) {
    return {{.rule = Rule::kOpenResult,
             .severity = Severity::kNote,
             .message = text("{} differs from the reference, which is no fault", own.op),
             .details = {result.reason}}};
  }
  if (!result.mismatch) {
    return {{.rule = Rule::kNodeNotJudged,
             .message = text("{} could not be judged", own.op),
             .details = {"rounding alone can change its result entirely"},
             .help = "give the case other values, or tolerances"}};
  }
  verify::Hypotheses hypotheses = verify::find_hypotheses(context, *result.mismatch);
  if (hypotheses.help_names_engine) hypotheses.help.clear();
  Finding finding = verify::finding_for(context, {.mismatch = *result.mismatch}, hypotheses, {},
                                        "if the chip is meant to be less precise, give the suite its profile");
  finding.message = text("{} is wrong", own.op);
  finding.details.insert_range(finding.details.begin(), describe(example, result.mismatch->part.nodes));
  return {finding};
}

}  // namespace assay::conform
