#pragma once

#include <string_view>
#include <vector>

#include "assay/ops/op.h"

// Runs one operator.
namespace assay::ops {

std::vector<Estimate> run(const Op& op, EvalContext& context);

// A node that stands in no model, for running an operator on behalf of another.
class LoneNode {
 public:
  // Its opset in the standard domain. In any other domain, this number selects the newest version.
  static constexpr int64_t kOpset = 29;

  LoneNode(std::string_view op_type, std::vector<Attribute> attributes, size_t inputs, size_t outputs);

  [[nodiscard]] const Node& operator*() const { return *graph_.nodes()[0]; }

 private:
  Graph graph_;
};

}  // namespace assay::ops
