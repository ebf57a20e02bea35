#pragma once

#include "assay/engines/engine.h"
#include "assay/quantize/gates.h"

// Cuts a model and a copy of it at the tensors that they share, into layers that can stand in for each other.
namespace assay::evaluate {

// A layer's result is taken after the copy has quantised it, so a quantiser belongs to the layer before it.
struct Layer {
  std::vector<const Node*> nodes;             // the model's, in order
  std::vector<quantize::Counterpart> inputs;  // what those read
  quantize::Substitute copied;
  // Further values of the copy that are one of the results, as where each reader has its own DequantizeLinear.
  std::vector<quantize::Counterpart> twins;

  // Those that compute on the data, and are not only there to move it.
  [[nodiscard]] std::vector<std::string> labels() const;
};

struct Alignment {
  Model model, copy;          // with the same opsets, and without functions
  std::vector<Layer> layers;  // those that the copy has changed, in order
};

// The engine runs both on the feeds, to confirm that tensors of one name are the same. Throws if nothing can be
// aligned.
Alignment align(const Model& model, const Model& copy, engines::Engine& engine, const TensorMap& feeds);

// The feeds in the types of the copy's inputs, and under their names.
TensorMap feeds_for(const Model& copy, const Model& model, const TensorMap& feeds);

// For each of the model's outputs, the place of the copy's: by name, or else in order. Throws if they do not fit.
std::vector<size_t> output_places(const Model& copy, const Model& model);

// The named values of the main graph, on one run.
TensorMap values_on(engines::Engine& engine, const Model& model, const std::vector<std::string>& names,
                    const TensorMap& feeds);

}  // namespace assay::evaluate
