#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "assay/ops/context.h"

namespace assay::ops {

struct Op {
  std::string_view name;  // with its domain, unless that is the standard one
  int64_t since = 1;      // the oldest opset that these rules hold for

  // Checks the node, and gives each output's type and shape. Sizes may be symbols.
  std::function<void(ShapeContext&)> infer;

  // Gives each output's values and error bars.
  std::function<void(EvalContext&)> evaluate;
};

// A file makes its operators known by defining one of these.
struct Register {
  Register(std::initializer_list<Op> ops);
};

// Null if the reference does not have the operator in that opset.
const Op* find_op(std::string_view name, int64_t opset);

// In order of name.
std::vector<const Op*> all_ops();

}  // namespace assay::ops
