#pragma once

#include "assay/quantize/judge.h"
#include "assay/quantize/writer.h"

namespace assay::quantize {

struct Sensitivity {
  const Layer* layer;
  double distortion;  // when it alone is quantised
};

// The most sensitive first.
std::vector<Sensitivity> rank(const Layers& layers, Writer& writer, Judge& judge, size_t samples);

struct Choice {
  Layers quantized, kept;
  Accuracy accuracy;
};

// Keeps as few of the most sensitive layers in float as it finds to pass. If nothing passes, the choice that came
// nearest. Its accuracy is that on the judge's samples, which flatter it.
Choice fewest_in_float(const Layers& all, std::span<const Sensitivity> ranked, Writer& writer, Judge& judge);

}  // namespace assay::quantize
