#pragma once

#include "assay/quantize/layers.h"
#include "assay/quantize/target.h"

namespace assay::quantize {

// Which tensors are quantised statically, so that some layers, and the light nodes between them, run on integers.
struct Placement {
  Nodes readers;                      // that take the quantised form of their inputs
  std::vector<const Value*> tensors;  // in order
  std::set<const Value*> made_whole;  // those that have no float form left, since their kernel gives integers
};

Placement place(const Graph& graph, std::span<const Layer* const> layers, const Target& target, const Nodes& excluded);

// The tensor whose range a value takes: moves and maxima keep the scale of their input.
const Value* range_source(const Value* value);

}  // namespace assay::quantize
