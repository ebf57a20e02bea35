#pragma once

#include <memory>
#include <vector>

#include "assay/interp/frame.h"
#include "assay/ops/op.h"

namespace assay::interp {

// Loops and calls in one node of the main graph run at most this many bodies, so that a model cannot hang assay.
inline constexpr int64_t kMostBodies = 200'000;

// A function whose body is running, and the node that called it, with its own attributes bound.
struct Call {
  Function function;
  Node caller;
};

// Where a node is computed.
struct Setting {
  const Model& model;
  ops::RoundingMode rounding_mode;

  std::shared_ptr<const Call> call;  // null outside functions
  int depth = 0;                     // of calls
  std::shared_ptr<int64_t> bodies;   // run so far
  // Sees each subgraph, at any depth, with its inputs before it runs. It is not called for sampled error bars.
  std::function<void(const Graph&, const std::vector<Estimate>&)> on_subgraph;
  // Sees each input and each computed value of a subgraph, at any depth and in each round.
  std::function<void(const Value&, const Estimate&)> on_inner_value;

  [[nodiscard]] int64_t opset_of(const Node& node) const;
  // With the caller's attributes in place of references.
  [[nodiscard]] Node bound(const Node& node) const;

  // The setting of a subgraph of the node that is computed here, and of a function's body.
  [[nodiscard]] Setting in_subgraph() const;
  [[nodiscard]] Setting in_call(Function function, const Node& caller) const;
};

// The node's outputs, by the reference, from the values in `frame`. An output that is left out is an empty Estimate.
// Throws an Error that does not name the node.
std::vector<Estimate> evaluate(const Node& node, const Frame& frame, const Setting& setting);

// The reference's own rule for a node. Null if it has none, if the model defines the operator, or if the opset is
// newer than assay knows.
const ops::Op* own_rule(const Node& node, const Setting& setting);

// The function that defines a node, in the model or in ONNX. None if the reference has its own rule, or nobody has one.
std::optional<Function> function_for(const Node& node, const std::vector<Type>& inputs, const Setting& setting);

// Whether the reference computes the node as one operator, and not through a function's body or not at all.
bool has_own_rule(const Node& node, const Model& model);

// Whether the node's bars come from one step. Those of a body, or of many steps, can grow until they judge nothing.
bool has_tight_bars(const Node& node, const Model& model);

// Whether each of the node's results follows from its inputs at that position.
bool is_elementwise(const Node& node, const Model& model);

// Whether the node does no arithmetic.
bool only_moves(const Node& node, const Model& model);

// Whether the node's outputs are drawn at random.
bool is_random(const Node& node, const Model& model);

}  // namespace assay::interp
