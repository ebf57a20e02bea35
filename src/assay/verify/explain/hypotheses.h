#pragma once

#include "assay/verify/part.h"

namespace assay::verify {

struct Hypotheses {
  std::vector<Explanation> fits;   // where the wrong values lie, and what was done to them
  std::string help;                // a way out, if one of them has its own
  bool help_names_engine = false;  // It spells out --engine, which only a caller on the command line can use.
};

// Tests each hypothesis on a wrong result.
Hypotheses find_hypotheses(const VerifyContext& context, const Mismatch& mismatch);

}  // namespace assay::verify
