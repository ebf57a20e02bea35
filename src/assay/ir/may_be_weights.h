#pragma once

#include "assay/ir/graph.h"

// What a page that holds no weights must leave out. Whatever could have been learnt from data counts as a weight: only
// sizes, axes, the names of modes, and single numbers as round as a person types them do not.
namespace assay {

// `value` holds the tensor, and its uses tell a list of sizes from a table of integers. It may be null.
bool may_be_weights(const Tensor& tensor, const Value* value);
bool may_be_weights(const Attribute& attribute);

}  // namespace assay
