#pragma once

#include "assay/compare/compare.h"

namespace assay::compare {

// `assay compare PICTURE TENSOR`: how the tensor was made, and how that differs from what the options ask for.
Report compare_with_picture(const Options& options, const Model& model);

}  // namespace assay::compare
