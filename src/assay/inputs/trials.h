#pragma once

#include "assay/ir/graph.h"

// Some nodes hold numbers that only values near them can show: a comparison's bound, a tree's thresholds, an SVM's
// support vectors. Samples seldom come near those, so such a node is also run on values that are made from them.
namespace assay::inputs {

// The input that such a node holds against its numbers. Null for any other node.
const Value* tried_input(const Node& node);

// Values for that input, of the type of `usual`. Empty if the node's numbers do not fit it.
Tensor trial_values(const Node& node, const Tensor& usual);

// The input that a Clip, a Min or a Max holds within constant limits. Null for any other node.
const Value* limited_input(const Node& node);

// Values on both sides of each limit that `usual` does not pass. Empty if it passes all.
Tensor values_past_limits(const Node& node, const Tensor& usual);

bool is_comparison(const Node& node);

inline constexpr std::string_view kWhyTried = "the inputs need not come near the numbers that it holds";

}  // namespace assay::inputs
