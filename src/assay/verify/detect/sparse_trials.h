#pragma once

#include "assay/interp/frame.h"
#include "assay/verify/evidence.h"

namespace assay::verify {

// A long sum in 16 bits has error bars so wide that they hide a gain of several percent, or a lost term. Where the
// sample gives too few values to make up for that, this runs the node on inputs that are mostly zero. Its sums are then
// short, and their bars narrow. `frame` has the usual inputs, and `result` is what they gave.
void try_sparse_inputs(const VerifyContext& context, Evidence& evidence, const Node& node, const interp::Frame& frame,
                       const Tensor& result);

}  // namespace assay::verify
