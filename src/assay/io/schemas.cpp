#include "assay/io/schemas.h"

#include <onnx/defs/schema.h>

namespace assay::io {

bool is_standard_operator(const std::string& domain, const std::string& op_type, int64_t opset) {
  const auto version = static_cast<int>(std::clamp<int64_t>(opset, 0, INT32_MAX));
  return onnx::OpSchemaRegistry::Schema(op_type, version, domain) != nullptr;
}

}  // namespace assay::io
