#pragma once

#include "assay/verify/evidence.h"

// What the searches for failures and for unsteady results share. Neither can use the engine's taps, so both cut their
// parts along the reference's values.
namespace assay::verify {

// None if the reference cannot run the model.
std::optional<TensorMap> values_by_reference(const Model& model, const TensorMap& feeds);

// The nodes that compute something.
Group working_nodes(const Graph& graph);

// A part that only copies its input, in the model's opsets. What goes wrong even there is no fault of any node.
// A converter would be left with no layer at all, so for one the part has a Relu.
Part trivial_part(const Model& model, bool is_for_converter = false);

}  // namespace assay::verify
