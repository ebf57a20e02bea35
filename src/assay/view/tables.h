#pragma once

#include "assay/interp/inference.h"
#include "assay/view/document.h"
#include "assay/view/scopes.h"

namespace assay::view {

// Shape inference with symbolic sizes, and with concrete sizes for costs. If null, the file's own types are used.
struct Inferences {
  const interp::Inference* symbolic = nullptr;
  const interp::Inference* sized = nullptr;
};

// Fills the document's tables from its model.
void fill_tables(Document& document, const Inferences& inferences, const Calls& calls);

}  // namespace assay::view
