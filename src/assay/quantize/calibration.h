#pragma once

#include "assay/engines/engine.h"
#include "assay/metrics/data.h"
#include "assay/quantize/histogram.h"
#include "assay/quantize/layers.h"

// The engine runs the float model with added nodes that reduce each tensor to statistics, so little data leaves it.
namespace assay::quantize {

// Statistics for each channel of a layer's input.
struct Channels {
  std::vector<double> peak, mean, square;  // the largest magnitude, the mean, and the mean square
};

// ChannelsOf and Gains are keyed by a layer's label, and Histograms by a tensor's name.
using ChannelsOf = std::map<std::string, Channels>;
using Gains = std::map<std::string, std::vector<double>>;
using Histograms = std::map<std::string, Histogram>;

// Both functions measure only what the map lacks. A layer whose input is not finite gets empty channels.
void observe_channels(engines::Engine& engine, const Model& model, std::span<const Layer> layers,
                      const Examples& examples, ChannelsOf& channels);
void observe_tensors(engines::Engine& engine, const Model& model, std::span<const Value* const> tensors,
                     const Examples& examples, Histograms& histograms);

}  // namespace assay::quantize
