#pragma once

#include "assay/verify/report.h"
#include "assay/verify/trial.h"

// Nodes that are not judged, and do not keep a model from passing.
namespace assay::verify {

// Each name is an operator's, a domain's or a node's. Throws for one that is none of the model's.
std::set<const Node*> trusted_nodes(const Model& model, const std::vector<std::string>& names);

// Lists the trusted nodes, and those that the reference computed in the engine's place, with a finding on each kind.
std::set<const Node*> record_exempt(const Trial& trial, Run& run);

}  // namespace assay::verify
