#pragma once

#include "assay/io/finding_json.h"
#include "assay/view/document.h"

// The data that the page's script gets. web/src/data.ts has the types. They may change freely, since a page carries its
// own script.
namespace assay::view {

using io::Json;

Json to_json(const Document& document, bool with_weights);

// Returns the tensor's statistics, histogram and first values. This reads its data.
Json summary_of(const Tensor& tensor);

}  // namespace assay::view
