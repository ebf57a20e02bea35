#pragma once

#include <functional>
#include <vector>

#include "assay/interp/evaluate.h"
#include "assay/ir/graph.h"
#include "assay/ops/rounding_mode.h"

namespace assay::interp {

// Sees each value that a node has computed, and may change it before later nodes read it.
using Observer = std::function<void(const Value&, Estimate&)>;

// The outputs of a model, which must be in order. An Error names the node that it came from.
// Besides the inputs, `feeds` may hold all the outputs of a node, which then stand in for it: a random node's draw, or
// a custom operator's result.
std::vector<Estimate> run_reference(const Model& model, const TensorMap& feeds,
                                    const ops::RoundingMode& rounding_mode = {}, const Observer& observe = {});

// The same, for an observer that only looks. It also sees the values of subgraphs, their inputs included, in each
// round. `prepare` may replace inputs before the first node.
std::vector<Estimate> watch_reference(const Model& model, const TensorMap& feeds,
                                      const ops::RoundingMode& rounding_mode,
                                      const std::function<void(const Value&, const Estimate&)>& watch,
                                      const std::function<void(Frame&)>& prepare = {});

// The feeds and every value that the main graph computes from them, each in the model's own type.
TensorMap all_values(const Model& model, const TensorMap& feeds);

// The outputs of the model's random nodes, in order.
std::vector<const Value*> draws_in(const Model& model);

// One step of such a run. A result that `feeds` holds, such as a random draw, is taken from there.
std::vector<Estimate> evaluate_or_take(const Node& node, const Frame& frame, const Setting& setting,
                                       const TensorMap& feeds);

// The same where a run is to go on past what the reference cannot compute. The results of such a node are empty, and so
// are those of the nodes that read them.
std::vector<Estimate> evaluate_if_possible(const Node& node, const Frame& frame, const Model& model,
                                           const TensorMap& feeds);

}  // namespace assay::interp
