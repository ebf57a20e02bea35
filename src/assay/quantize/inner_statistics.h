#pragma once

#include <unordered_set>

#include "assay/quantize/calibration.h"

// No engine shows a tensor from inside an If or a Loop, so the reference measures those.
namespace assay::quantize {

// As observe_channels() and observe_tensors(), for all that they are given. What no example reaches gets empty
// channels, and no histogram.
void observe_inner_channels(const Model& model, const Layers& layers, const Examples& examples, ChannelsOf& channels);
void observe_inner_tensors(const Model& model, std::span<const Value* const> tensors, const Examples& examples,
                           Histograms& histograms);

// The subgraphs that none of the examples runs.
std::set<const Graph*> subgraphs_never_run(const Model& model, const Examples& examples);

// The values that would take other numbers if those subgraphs ran. Their calibrated ranges do not hold then.
std::unordered_set<const Value*> values_after_subgraphs(const Model& model, const std::set<const Graph*>& subgraphs);

}  // namespace assay::quantize
