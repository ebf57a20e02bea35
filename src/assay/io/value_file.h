#pragma once

#include "assay/ir/type.h"

// One value of any kind as a .pb file, as in ONNX's test data: a TensorProto, a SequenceProto or an OptionalProto.
// The file does not say which, so its type in the model does.
namespace assay::io {

NamedTensor load_value(const Path& path, const Type& type);
void save_value(const NamedTensor& value, const Type& type, const Path& path);

}  // namespace assay::io
