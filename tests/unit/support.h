#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "assay/base/error.h"
#include "assay/ir/graph.h"
#include "assay/ops/estimate.h"
#include "assay/tensor/elements.h"

namespace assay::test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A graph in ONNX's text format, without its header.
Model parse(const std::string& graph, int opset = 21);

Tensor floats(Dims dims, const std::vector<double>& values);
Tensor integers(Dims dims, const std::vector<int64_t>& values, DType dtype = DType::kInt64);
Tensor normal(const Dims& dims, uint64_t seed, double mean = 0, double deviation = 1);

// The first output of the model's last node, with the error bars of float32 carried from the inputs.
Estimate estimate(const Model& model, const TensorMap& feeds);

// The message of the Error that `work` throws, if it has that cause.
std::string error_of(Cause cause, const std::function<void()>& work);

}  // namespace assay::test
