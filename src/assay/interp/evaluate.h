#pragma once

#include <vector>

#include "assay/ops/context.h"

namespace assay::interp {

// Where a node is computed.
struct Setting {
  const Model& model;
  const Profile* profile = nullptr;  // null for values without error bars

  // Within a function's body: its opsets, and how deep the calls are.
  const std::vector<Opset>* opsets = &model.opsets;
  int depth = 0;
};

// The node's outputs, by the reference. An input or output that is left out is an empty Estimate.
// Throws an Error that does not name the node.
std::vector<Estimate> evaluate(const Node& node, std::vector<Estimate> inputs, const Setting& setting);

// Whether the reference computes the node as one operator, and not through a function's body or not at all.
bool has_own_rule(const Node& node, const Model& model);

}  // namespace assay::interp
