#pragma once

#include <optional>

#include "assay/ir/type.h"

// Inputs in files that hold nothing but their elements, as trtexec reads and writes them.
namespace assay::inputs {

// What the name of a file from `trtexec --dumpRawBindingsToFile` says: NAME.input.1.3.224.224.TYPE.raw
struct Binding {
  std::string name;
  bool is_input = false;
  Dims dims;
  DType dtype = DType::kUndefined;  // undefined for a name that assay does not know
};

std::optional<Binding> binding_of(const Path& path);

// The file has elements of the type in its name, or else of the input's, little-endian. One open axis takes its size
// from the file's.
Tensor read_raw(const Path& path, const std::string& input, const Type& type);

}  // namespace assay::inputs
