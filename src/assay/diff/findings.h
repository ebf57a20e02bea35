#pragma once

#include "assay/diff/divergence.h"

namespace assay::diff {

// Lines that show how two values differ.
std::vector<std::string> difference_of(const Estimate& a, const Tensor& b);

// The finding for a divergence, with the structural changes in its nodes and the error patterns that fit.
Finding finding_on(const Divergence& divergence, const std::vector<Change>& changes, bool shows_weights);

// A's nodes as a test, whose right outputs are A's, with B's nodes beside it if they read the same tensors.
void write_reproducer(const Divergence& divergence, const Model& a, const Model& b, const Path& path, Finding& finding);

}  // namespace assay::diff
