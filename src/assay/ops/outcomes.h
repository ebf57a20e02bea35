#pragma once

#include <string>
#include <vector>

#include "assay/ops/context.h"

// Results that ONNX leaves open.
namespace assay::ops {

// Whether the element of `got` at an index could be that of `expected` at another.
bool may_be_element(const Tensor& got, int64_t index, const Estimate& expected, int64_t at);

// Sets the node's output to the first of these, and takes each of them as right.
void set_one_of(EvalContext& c, std::vector<Estimate> readings);

// "at [0,2] the engine has 3"
std::string describe_engine_element(const Tensor& got, int64_t index);

}  // namespace assay::ops
