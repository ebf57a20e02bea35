#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "assay/ir/graph.h"

// What libonnx knows about operators. The first question costs about 30 ms, so commands ask only when they must.
namespace assay::io {

bool is_standard_operator(const std::string& domain, const std::string& op_type, int64_t opset);

// The body by which ONNX defines this node's operator in terms of others, if it has one.
std::optional<Function> standard_function(const Node& node, int64_t opset, std::span<const Type> input_types);

}  // namespace assay::io
