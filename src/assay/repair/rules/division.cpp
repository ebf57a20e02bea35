#include "assay/repair/rule.h"

// Quotients and remainders of integers.
namespace assay::repair {
namespace {

// A processor traps when it divides the lowest integer by -1. The remainder is 0 for -1 as for 1.
Value* safe_divisor(Draft& d) {
  Value* b = d.input(1);
  return is_signed(d.dtype(b)) ? d("Where", {d("Equal", {b, d.number(b, -1)}), d.number(b, 1), b}) : b;
}

bool guard_divisor(Draft& d) { return is_signed(d.dtype(d.input())) && d.give(d.again({d.input(), safe_divisor(d)})); }

bool remainder_from_quotient(Draft& d) {
  Value* a = d.input();
  if (!is_integer(d.dtype(a))) return false;
  Value* b = safe_divisor(d);
  Value* rest = d("Sub", {a, d("Mul", {d("Div", {a, b}), b})});
  if (d.flag("fmod") || is_unsigned(d.dtype(a))) return d.give(rest);
  Value* zero = d.number(a, 0);
  Value* is_opposed =
      d("And", {d("Xor", {d("Less", {rest, zero}), d("Less", {b, zero})}), d("Not", {d("Equal", {rest, zero})})});
  return d.give(d("Add", {rest, d("Where", {is_opposed, b, zero})}));
}

// For an engine that divides int32 in float32. Each guess falls a little short, so the rest keeps its sign and nothing
// overflows. After two guesses the quotient lacks at most one.
bool long_division(Draft& d) {
  Value* a = d.input();
  Value* b = d.input(1);
  if (d.dtype(a) != DType::kInt32) return false;
  const auto as_float = [&](Value* value) { return d.cast(value, DType::kFloat32); };
  Value* divisor = as_float(b);
  Value* quotient = nullptr;
  Value* rest = a;
  for (int guess = 0; guess < 2; ++guess) {
    Value* part =
        d.cast(d("Mul", {d("Div", {as_float(rest), divisor}), d.number(divisor, 1 - 0x1p-18)}), DType::kInt32);
    rest = d("Sub", {rest, d("Mul", {part, b})});
    quotient = quotient != nullptr ? d("Add", {quotient, part}) : part;
  }
  Value* sign_of_a = d("Sign", {as_float(a)});
  Value* step = d.cast(d("Mul", {sign_of_a, d("Sign", {divisor})}), DType::kInt32);
  Value* further = d("Mul", {as_float(d("Sub", {rest, d("Mul", {step, b})})), sign_of_a});
  Value* fits = d.cast(d("Not", {d("Less", {further, d.number(divisor, 0)})}), DType::kInt32);
  return d.give(d("Add", {quotient, d("Mul", {step, fits})}));
}

const Register kDivision{
    {.name = "guarded-divisor",
     .text = "given 1 in place of the divisor -1",
     .operators = {"Mod"},
     .write = guard_divisor},
    {.name = "remainder-from-quotient",
     .text = "computed from the quotient",
     .operators = {"Mod"},
     .write = remainder_from_quotient,
     .rank = 3},
    {.name = "long-division",
     .text = "computed in steps that each fit float32",
     .operators = {"Div"},
     .write = long_division,
     .rank = 5},
};

}  // namespace
}  // namespace assay::repair
