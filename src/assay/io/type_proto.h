#pragma once

#include "assay/io/proto.h"
#include "assay/ir/type.h"

namespace assay::io {

Type decode_type(const onnx::TypeProto& proto);

// Only a tensor's type can be written afresh. The others pass through in Value::declarations.
onnx::TypeProto encode_tensor_type(const Type& type);

}  // namespace assay::io
