#pragma once

#include <string>
#include <vector>

#include "assay/ir/graph.h"

// A proof, from the graph alone, that requests can be joined along the first axis of every input: each row of each
// output then follows from the same row of the inputs, whatever the other rows hold and however many there are.
namespace assay::independence {

struct InputAxis {
  std::string input;
  size_t axis = 0;
};

struct Proof {
  std::string why_not;  // empty if the rows are independent; otherwise it names the node or the tensor

  // The proof holds only for requests in which the axes of each group have one size.
  std::vector<std::vector<InputAxis>> equal_axes;
};

// The model must be sorted topologically. `equal_axes` stays empty unless the caller says that it checks them.
Proof prove(const Model& model, bool checks_equal_axes);

}  // namespace assay::independence
