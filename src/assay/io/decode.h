#pragma once

#include "assay/io/external_data.h"
#include "assay/ir/graph.h"

namespace assay::io {

// Builds the graph from a serialised ModelProto. A name that nothing defines becomes a value with no source, so that
// a broken model can still be looked at.
Model decode_model(const Bytes& message, ExternalFiles& files);

// Builds a function from a serialised FunctionProto.
Function decode_function(const Bytes& message, ExternalFiles& files);

}  // namespace assay::io
