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

// Of several choices that are measured, the first to pass is often a lucky one. So it must pass by its standard
// error, or by half the budget if that is less.
bool passes(const Accuracy& accuracy, double budget);

// Keeps as few of the most sensitive layers in float as it finds to pass. If nothing passes, the choice that came
// nearest. `plain` is with all of them quantised, and does not pass.
Choice fewest_in_float(const Choice& plain, std::span<const Sensitivity> ranked, Writer& writer, Judge& judge,
                       double budget);

}  // namespace assay::quantize
