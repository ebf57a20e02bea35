#pragma once

#include <span>
#include <string_view>

#include "assay/base/random.h"
#include "assay/tensor/tensor.h"

namespace assay::conform {

// The kind of special values that a case tests. Each case has only one kind, so that a fault names its trigger.
enum class EdgeCase : uint8_t {
  kOrdinary,
  kTies,
  kZeros,  // of both signs
  kLarge,  // enough for an exponential to overflow; integers that float32 or 32 bits cannot hold
  kLargest,
  kSmallest,
  kSubnormal,
  kInfinity,
  kNan,
  kEmpty,
};

// "subnormal"
std::string_view name_of(EdgeCase edge);
EdgeCase edge_named(std::string_view name);

// "subnormal values"
std::string_view describe(EdgeCase edge);

// The edge cases that a type has, in the order in which they are tried. kOrdinary comes several times.
std::span<const EdgeCase> edges_of(DType dtype);

// Whether the tensor has a value of that kind. Any values count as ties.
bool has(const Tensor& tensor, EdgeCase edge);

// About half of the values are of that kind, and the rest are ordinary.
Tensor values_of(EdgeCase edge, DType dtype, const Dims& dims, Random& random);

// Both ends are included.
Tensor values_between(double low, double high, DType dtype, const Dims& dims, Random& random);

}  // namespace assay::conform
