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
  // The products of a language model are packed with 8 bits too, and may quantise their inputs, which makes them fast.
  bool is_for_language = false;
  std::map<const Value*, Blocks> rounded;  // by weight, those in 4 bits whose rounding has heeded their inputs

  [[nodiscard]] BlockRule rule_of_4_bits() const { return {target.block, 4, target.has_packed_blocks}; }
};

// Writes a model with any choice of its layers quantised. It keeps their weights from one call to the next.
class Writer {
 public:
  Writer(const Model& model, Scheme scheme) : model_(model), scheme_(std::move(scheme)) {}

  // Layers that are `spared` stay in float, or get 8 bits if the others have 4.
  Model write(std::span<const Layer* const> layers, std::span<const Layer* const> spared = {});

 private:
  class ModelBuilder;

  const Model& model_;
  Scheme scheme_;
  std::map<std::pair<const Node*, bool>, Weights> weights_;  // with whether they are spared
};

}  // namespace assay::quantize
