#pragma once

#include "assay/quantize/blocks.h"

namespace assay::quantize {

// By each weight, for the products of the main graph: blocks whose rounding heeds the inputs that the examples give.
std::map<const Value*, Blocks> round_by_activations(engines::Engine& engine, const Model& model, const Layers& layers,
                                                    const Examples& examples, const BlockRule& rule);

}  // namespace assay::quantize
