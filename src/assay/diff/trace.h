#pragma once

#include "assay/base/finding.h"
#include "assay/ir/graph.h"

namespace assay::diff {

// The tensors that went into and came out of a program's modules, in the order in which they were made.
struct Trace {
  struct Record {
    Source source;                // the module whose code made the tensor, and the line
    std::string kind;             // that module's class
    std::string callee;           // set if the module passes the tensor to this other module, and does not return it
    std::vector<size_t> parents;  // the nearest records that it is computed from
    std::vector<size_t> outputs;  // the indices of the model outputs that this tensor is
  };

  std::vector<Record> records;
  Path tensors;  // a file of the tensors, each named by its record's index
};

// A finding on the first module whose result the model does not have, on the way to the outputs that differ. Tensors
// are matched by value. One that an optimiser has fused away does not count, since a later one matches again.
Finding first_difference(const Model& model, const TensorMap& feeds, const Trace& trace,
                         std::span<const size_t> outputs);

}  // namespace assay::diff
