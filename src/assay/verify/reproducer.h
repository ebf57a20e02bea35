#pragma once

#include <set>
#include <span>
#include <string>

#include "assay/base/finding.h"
#include "assay/ir/graph.h"

namespace assay::verify {

// A wrong result, and all that it takes to compute it again.
struct Evidence {
  std::span<const Node* const> nodes;
  const TensorMap& inputs;  // each tensor that they read from outside, constants aside
  const Value& output;
  Tensor right_value;
};

// Writes folders in the layout of ONNX's test data: model.onnx, and test_data_set_0 with the inputs and right outputs.
class Reproducers {
 public:
  // With no `root`, nothing is written.
  Reproducers(const Model& model, Path root) : model_(model), root_(std::move(root)) {}

  // Sets finding.reproducer, or adds a line that says why there is none.
  void write(Finding& finding, std::string_view name, const Evidence& evidence);

 private:
  Path fresh_folder(std::string_view name);

  const Model& model_;
  Path root_;
  std::set<std::string> used_;
};

}  // namespace assay::verify
