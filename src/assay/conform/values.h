#pragma once

#include <span>
#include <string_view>

#include "assay/base/random.h"
#include "assay/tensor/tensor.h"

namespace assay::conform {

// The kind of edge that a case is about. Each has one, so that a fault names its trigger.
enum class Edge : uint8_t {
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
std::string_view name_of(Edge edge);
Edge edge_named(std::string_view name);

// "subnormal values"
std::string_view describe(Edge edge);

// Those that a type has, in the order in which they are tried. The ordinary kind comes several times.
std::span<const Edge> edges_of(DType dtype);

// Whether the tensor has a value of that edge. Any may have ties.
bool has(const Tensor& tensor, Edge edge);

// About half of the values are of that edge.
Tensor values_of(Edge edge, DType dtype, const Dims& dims, Random& random);

// Both ends are included.
Tensor values_between(double low, double high, DType dtype, const Dims& dims, Random& random);

}  // namespace assay::conform
