#pragma once

#include "assay/verify/defect.h"
#include "assay/verify/explain/hypotheses.h"
#include "assay/verify/explain/remedy.h"

namespace assay::verify {

// Puts a wrong result into words, with its evidence and what explains it. The help is the remedy's, or else a
// hypothesis's, or else `usual_help`. If that is empty too, it is the one for the rule.
Finding finding_for(const VerifyContext& context, const WrongResult& wrong, const Hypotheses& hypotheses,
                    const Remedy& remedy, const std::string& usual_help = {});

Finding finding_for(const VerifyContext& context, const TracedFailure& traced);
Finding finding_for(const VerifyContext& context, const UnsteadyResult& unsteady);

}  // namespace assay::verify
