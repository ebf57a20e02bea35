#pragma once

#include "assay/convert/convert.h"
#include "assay/convert/precision.h"
#include "assay/rewrite/result.h"

// `assay convert`, where the result is ONNX again.
namespace assay::conversion {

struct OnnxReport {
  rewrite::Result result;
  std::optional<Narrowed> narrowed;
};

bool gives_onnx(const Options& options);

OnnxReport convert_onnx(const Options& options);

}  // namespace assay::conversion
