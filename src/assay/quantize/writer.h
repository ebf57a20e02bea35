#pragma once

#include "assay/quantize/calibration.h"
#include "assay/quantize/placement.h"
#include "assay/quantize/weights.h"

namespace assay::quantize {

struct Scheme {
  Target target;
  Mode mode = Mode::kStatic;
  bool has_seven_bits = false;  // in weights that meet quantised inputs
  Nodes excluded;
  std::map<std::string, Range> ranges;               // by tensor
  std::map<std::string, std::vector<double>> means;  // by layer, where its bias is to be corrected
};

// Writes a model with any choice of its layers quantised. It keeps their weights from one call to the next.
class Writer {
 public:
  Writer(const Model& model, Scheme scheme) : model_(model), scheme_(std::move(scheme)) {}

  Model write(std::span<const Layer* const> layers);

 private:
  class ModelBuilder;

  const Model& model_;
  Scheme scheme_;
  std::map<const Node*, Weights> weights_;
};

}  // namespace assay::quantize
