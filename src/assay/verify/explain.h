#pragma once

#include "assay/verify/part.h"

namespace assay::verify {

// The hypotheses that fit a wrong result: where the wrong values lie, and what was done to them. If one of them has a
// way out of its own, `help` gets that.
std::vector<Explanation> explain(const Trial& trial, const Mismatch& mismatch, std::string& help);

}  // namespace assay::verify
