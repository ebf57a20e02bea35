#pragma once

#include <string>

#include "assay/ir/graph.h"

// ONNX's text format.
namespace assay::io {

// External data is looked for beside `path`.
Model parse_model(const std::string& source, const Path& path = "model");

// The format has no place for the doc strings and metadata of nodes and values, and limits the names of the tensors
// and graphs in attributes, which are respelt to fit.
std::string print_model(const Model& model);

}  // namespace assay::io
