#pragma once

#include <array>
#include <unordered_map>

#include "assay/interp/frame.h"
#include "assay/numerics/baseline.h"
#include "assay/verify/evidence.h"

namespace assay::verify {

// Follows NaNs, infinities and tensors of zeros through the tapped run, back to where they begin. Masks are full of the
// last two, so those are reported only if they reach an output.
class Origins {
 public:
  enum Kind : uint8_t { kNan, kInfinity, kZeros };

  // `frame` must still hold the node's inputs.
  void see(const Value& output, const Tensor& tensor, const interp::Frame& frame);

  void report(const Graph& graph, Evidence& evidence, numerics::Baseline& baseline) const;

 private:
  // For each kind that a value has, the value in which that began; else null.
  using Beginnings = std::array<const Value*, 3>;

  const Beginnings& beginnings_of(const Value& value, const interp::Frame& frame);
  void report(Kind kind, const Value& origin, const std::vector<size_t>& outputs, const Graph& graph,
              Evidence& evidence, numerics::Baseline& baseline) const;

  std::unordered_map<const Value*, Beginnings> beginnings_;
  std::unordered_map<const Value*, std::string> circumstances_;  // of each origin
  const Value* first_nan_ = nullptr;
};

}  // namespace assay::verify
