#pragma once

#include "assay/verify/explain/effects.h"
#include "assay/verify/report/findings.h"
#include "assay/verify/report/reproducer.h"

namespace assay::verify {

// Has each defect explained, and makes its finding and its reproducer.
class Reporter {
 public:
  Reporter(const VerifyContext& context, Reproducers reproducers)
      : context_(context), reproducers_(std::move(reproducers)) {}

  // As Evidence::Describe.
  Finding describe(const VerifyContext& context, const Defect& defect, bool is_on_sample);

  // At the end of a sample: tells in the findings of its first faults what each does to the outputs.
  void add_effects(numerics::Baseline& baseline, const TensorMap& honest, std::vector<Finding>& findings);

 private:
  Remedy remedy_for(const VerifyContext& context, const WrongResult& wrong);

  const VerifyContext& context_;
  Reproducers reproducers_;
  std::map<std::vector<std::string>, Remedy> remedies_;  // by the operators of the faulty nodes
  std::map<std::string, int> effects_by_cause_;
  std::vector<InjectedError> errors_;
  std::vector<Finding> identities_;  // of those
};

}  // namespace assay::verify
