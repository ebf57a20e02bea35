#pragma once

#include "assay/metrics/judge.h"
#include "assay/quantize/writer.h"

namespace assay::quantize {

struct Sensitivity {
  const Layer* layer;
  double distortion;  // when it alone is quantised
};

// The most sensitive first.
// `model` is the writer's, and `samples` says how large the user's data is.
std::vector<Sensitivity> rank(const Layers& layers, const Model& model, Writer& writer, Judge& judge, size_t samples);

struct Choice {
  Layers quantized, kept;
  Accuracy accuracy;
};

// Searches for the fewest sensitive layers to keep in float so that the model passes. If nothing passes, returns the
// closest choice. A heavy weight is kept only if light ones cannot stand in for it. Its accuracy is optimistic, since
// it is measured on the samples that guided the search.
Choice fewest_in_float(const Layers& all, std::span<const Sensitivity> ranked, Writer& writer, Judge& judge);

}  // namespace assay::quantize
