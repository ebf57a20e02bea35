#include <ranges>

#include "assay/repair/rule.h"

// Elementwise functions by other formulas, in which nothing overflows or cancels where the function does not.
namespace assay::repair {
namespace {

Value* softplus(Draft& d, Value* x) {
  Value* small = d("Exp", {d("Neg", {d("Abs", {x})})});
  // log(1 + s) = 2 · atanh(s / (2 + s)) keeps the digits that 1 + s loses.
  Value* rest = d("Mul", {d("Atanh", {d("Div", {small, d("Add", {small, d.number(x, 2)})})}), d.number(x, 2)});
  return d("Add", {d("Relu", {x}), rest});
}

Value* power(Draft& d, Value* x) {
  const std::optional<double> exponent = d.patch.rank(d.input(1)) == 0 ? d.patch.uniform(d.input(1)) : std::nullopt;
  if (exponent == 2) return d("Mul", {x, x});
  if (exponent == 3) return d("Mul", {d("Mul", {x, x}), x});
  return exponent == -1 && is_float(d.dtype(x)) ? d("Div", {d.number(x, 1), x}) : nullptr;
}

Value* other_formula(Draft& d) {
  Value* x = d.input();
  const auto times = [&](Value* a, double factor) { return d("Mul", {a, d.number(x, factor)}); };
  const auto plus = [&](Value* a, double term) { return d("Add", {a, d.number(x, term)}); };
  if (d.node.is("Neg")) return times(x, -1);
  if (d.node.is("Sub")) return is_unsigned(d.dtype(x)) ? nullptr : d("Add", {x, d("Neg", {d.input(1)})});
  if (d.node.is("Reciprocal")) return d("Div", {d.number(x, 1), x});
  if (d.node.is("Pow")) return power(d, x);
  if (d.node.is("Tan")) return d("Div", {d("Sin", {x}), d("Cos", {x})});
  if (d.node.is("Sigmoid")) return d("Div", {d.number(x, 1), plus(d("Exp", {d("Neg", {x})}), 1)});
  if (d.node.is("Softplus")) return softplus(d, x);
  if (d.node.is("Mish")) return d("Mul", {x, d("Tanh", {softplus(d, x)})});
  if (d.node.is("Exp") || d.node.is("Cosh")) {
    // The square of exp(x/2) reaches the type's largest value, where a kernel for exp may give up earlier.
    Value* root = d("Exp", {times(x, 0.5)});
    if (d.node.is("Exp")) return d("Mul", {root, root});
    Value* inverse = d("Exp", {times(x, -0.5)});
    return d("Add", {d("Mul", {times(root, 0.5), root}), d("Mul", {times(inverse, 0.5), inverse})});
  }
  Value* total = x;
  for (Value* term : d.node.inputs() | std::views::drop(1)) total = d("Add", {total, term});
  return d.node.is("Mean") ? d("Div", {total, d.number(x, static_cast<double>(d.node.inputs().size()))}) : total;
}

const Register kArithmetic{{.name = "other-formula",
                            .text = "computed by another formula",
                            .operators = {"Cosh", "Exp", "Mean", "Mish", "Neg", "Pow", "Reciprocal", "Sigmoid",
                                          "Softplus", "Sub", "Sum", "Tan"},
                            .write =
                                [](Draft& d) {
                                  Value* y = other_formula(d);
                                  return y != nullptr && d.give(y);
                                },
                            .rank = 3}};

}  // namespace
}  // namespace assay::repair
