#pragma once

#include "assay/quantize/layers.h"
#include "assay/quantize/target.h"

namespace assay::quantize {

// Which tensors get a QuantizeLinear and DequantizeLinear pair, so that the chosen layers, and the weightless nodes
// between them, run on integers.
struct Placement {
  Nodes readers;                           // the nodes that read quantised inputs
  std::vector<const Value*> tensors;       // in order
  std::set<const Value*> integer_results;  // those with no float form, since their kernel gives integers
};

Placement place(Graph& graph, std::span<const Layer* const> layers, const Target& target, const Nodes& excluded);

// The node's output, or that of a Relu or Clip right after it, which the quantiser's saturation then replaces.
const Value* result_of(const Node& node);

// The tensor whose range a value shares: layout operators and MaxPool keep the scale of their input.
const Value* range_source(const Value* value);

}  // namespace assay::quantize
