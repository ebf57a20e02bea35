#pragma once

#include <vector>

#include "assay/base/error.h"
#include "assay/base/finding.h"
#include "assay/ir/graph.h"

namespace assay {

// A tensor with no source, or a cycle.
struct BrokenGraph : Error {
  BrokenGraph(const std::string& message, std::string help, std::vector<std::string> its_nodes,
              std::string its_tensor = {})
      : Error(Cause::kInvalidModel, message, std::move(help)),
        nodes(std::move(its_nodes)),
        tensor(std::move(its_tensor)) {}

  std::vector<std::string> nodes;  // by label
  std::string tensor;
};

// Names the nodes too, if the error is a BrokenGraph.
Finding finding_of(Rule rule, const Error& error);

// Makes the model fit to run: puts each node after those that it reads from, and says so if it had to.
// Throws if a value that is read has no source, or if the nodes form a cycle.
std::vector<Finding> put_in_order(Model& model);

}  // namespace assay
