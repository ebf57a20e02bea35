#pragma once

#include "assay/io/finding_json.h"
#include "assay/view/document.h"

// What the page is told. web/src/data.ts has the types. They are no contract, since a page carries its own script.
namespace assay::view {

using io::Json;

Json to_json(const Document& document, bool with_weights);

// Its statistics, its histogram and its first values. This reads the tensor.
Json summary_of(const Tensor& tensor);

}  // namespace assay::view
