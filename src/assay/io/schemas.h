#pragma once

#include <cstdint>
#include <string>

// What libonnx knows about operators. The first question costs about 30 ms, so commands ask only when they must.
namespace assay::io {

bool is_standard_operator(const std::string& domain, const std::string& op_type, int64_t opset);

}  // namespace assay::io
