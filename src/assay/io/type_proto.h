#pragma once

#include "assay/io/proto.h"
#include "assay/ir/type.h"

namespace assay::io {

Type decode_type(const onnx::TypeProto& proto);

// Only the type of a tensor or a sequence can be written afresh. The others pass through in Value::declarations.
onnx::TypeProto encode_type(const Type& type);

}  // namespace assay::io
