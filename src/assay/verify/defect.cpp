#include "assay/verify/defect.h"

#include "assay/ir/labels.h"

namespace assay::verify {

Finding WrongResult::identity() const {
  const Value& value = mismatch.value();
  Finding finding{.rule = Rule::kWrongOutput, .tensor = value.name};
  if (scope == Scope::kOutput) return finding;
  finding.nodes = labels_of(mismatch.part.nodes);
  finding.is_one_of_outputs = value.producer()->outputs().size() > 1;
  if (scope == Scope::kLatentFusion) {
    finding.rule = Rule::kLatentRewrite;
    finding.severity = Severity::kNote;
  } else if (mismatch.comparison.is_right()) {
    finding.rule = Rule::kLostPrecision;
  } else {
    finding.rule = scope == Scope::kFusion && finding.nodes.size() > 1 ? Rule::kWrongRewrite : Rule::kWrongNode;
  }
  return finding;
}

}  // namespace assay::verify
