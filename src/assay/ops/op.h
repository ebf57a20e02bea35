#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "assay/ops/context.h"

namespace assay::ops {

enum class Kind : uint8_t {
  kCompute,      // any other
  kElementwise,  // each result follows from the inputs at its own position
  kMove,         // no arithmetic
  kSteps,        // so many steps in a row that its bars come from samples, and not from a variance carried through
  kRandom,
};

struct Op {
  std::string_view name;  // with its domain, unless that is the standard one
  int64_t since = 1;      // the oldest opset that these rules hold for

  // Checks the node, and gives each output's type and shape, and the cost. Sizes may be symbols.
  std::function<void(ShapeContext&)> infer;

  // Gives each output's values and error bars.
  std::function<void(EvalContext&)> evaluate;

  Kind kind = Kind::kCompute;
};

// A source file registers its operators by defining a static Register.
struct Register {
  Register(Kind kind, std::initializer_list<Op> ops);
};

// Null if the reference does not have the operator in that opset.
const Op* find_op(std::string_view name, int64_t opset);

// In order of name.
std::vector<const Op*> all_ops();

// The arithmetic operations of a node whose shape rule has run. Unless the rule said otherwise, that is none for a
// move, and else one for each element of the first output or the first input, whichever has more.
Dim cost_of(const Op& op, const ShapeContext& c);

}  // namespace assay::ops
