#pragma once

#include "assay/interp/inference.h"
#include "assay/view/document.h"
#include "assay/view/scopes.h"

namespace assay::view {

// Either may be null, and then the file's own types stand.
struct Knowledge {
  const interp::Inference* symbolic = nullptr;
  const interp::Inference* sized = nullptr;
};

// Fills the document's tables from its model.
void fill_tables(Document& document, const Knowledge& knowledge, const Calls& calls);

}  // namespace assay::view
