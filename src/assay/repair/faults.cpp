#include "assay/repair/faults.h"

#include <algorithm>
#include <ranges>

namespace assay::repair {
namespace {

// Each holds its tensors. Further faults in the same operators are known by their nodes alone.
constexpr int kMostPartsOfOneKind = 2;

const verify::Part* part_of(const verify::Defect& defect) {
  if (const auto* wrong = std::get_if<verify::WrongResult>(&defect))
    return wrong->scope != verify::WrongResult::Scope::kOutput ? &wrong->mismatch.part : nullptr;
  if (const auto* traced = std::get_if<verify::TracedFailure>(&defect)) return &traced->part;
  const auto* unsteady = std::get_if<verify::UnsteadyResult>(&defect);
  return unsteady != nullptr && unsteady->is_traced ? &unsteady->part : nullptr;
}

}  // namespace

bool needs_repair(const Finding& finding) {
  return finding.severity == Severity::kError || finding.rule == Rule::kModelRefused;
}

Examination examine(const Model& model, const std::string& engine, verify::Options options) {
  std::vector<Fault> faults;
  std::map<std::vector<std::string>, int> counts;
  options.engines = {engine};
  options.reproducers.clear();
  options.on_defect = [&](const verify::Defect& defect, const Finding& finding) {
    if (!needs_repair(finding)) return;
    Fault& fault = faults.emplace_back(engine, finding);
    const auto* unsteady = std::get_if<verify::UnsteadyResult>(&defect);
    fault.is_unsteady = unsteady != nullptr;
    const verify::Part* part = part_of(defect);
    if (part == nullptr ||
        ++counts[{std::from_range, part->nodes | std::views::transform(&Node::op_type)}] > kMostPartsOfOneKind)
      return;
    fault.model = part->model;
    fault.inputs = part->inputs;
    if (unsteady != nullptr && unsteady->cause == verify::UnsteadyResult::Cause::kHistory)
      fault.earlier = unsteady->earlier;
  };
  verify::Run run = verify::verify(options, model).runs.at(0);
  return {std::move(run), std::move(faults)};
}

}  // namespace assay::repair
