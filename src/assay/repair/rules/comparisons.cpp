#include <cmath>
#include <ranges>

#include "assay/repair/rule.h"

// Operators that choose between values, as a comparison and a Where. A NaN is passed on.
namespace assay::repair {
namespace {

Value* larger_or_smaller(Draft& d, Value* a, Value* b, bool is_larger) {
  if (b == nullptr) return a;
  Value* keeps_a = d(is_larger ? "Greater" : "Less", {a, b});
  if (is_float(d.dtype(a))) keeps_a = d("Or", {keeps_a, d("IsNaN", {a})});
  return d("Where", {keeps_a, a, b});
}

Value* by_comparison(Draft& d) {
  Value* x = d.input();
  const auto is_negative = [&] { return d("Less", {x, d.number(x, 0)}); };
  if (d.node.is("Relu")) return d("Where", {is_negative(), d.number(x, 0), x});
  if (d.node.is("PRelu")) return d("Where", {is_negative(), d("Mul", {x, d.input(1)}), x});
  if (d.node.is("Abs"))
    return is_unsigned(d.dtype(x)) ? d("Identity", {x}) : d("Where", {is_negative(), d("Neg", {x}), x});
  if (d.node.is("Sign")) {
    Value* rest = is_unsigned(d.dtype(x)) ? x : d("Where", {is_negative(), d.number(x, -1), x});
    return d("Where", {d("Greater", {x, d.number(x, 0)}), d.number(x, 1), rest});
  }
  if (d.node.is("Clip")) {
    const auto limit = [&](std::string_view name, size_t index) {
      return d.node.attribute(name) != nullptr ? d.number(x, d.real(name, 0)) : d.input(index);
    };
    return larger_or_smaller(d, larger_or_smaller(d, x, limit("min", 1), true), limit("max", 2), false);
  }
  for (Value* other : d.node.inputs() | std::views::drop(1)) x = larger_or_smaller(d, x, other, d.node.is("Max"));
  return x;
}

Value* by_equality(Draft& d) {
  Value* x = d.input();
  if (d.node.is("IsNaN")) return d("Not", {d("Equal", {x, x})});
  if (d.node.is("IsInf")) {
    const auto is = [&](std::string_view name, double infinity) {
      return d("Equal", {x, d.number(x, d.flag(name, true) ? infinity : NAN)});
    };
    return d("Or", {is("detect_positive", INFINITY), is("detect_negative", -INFINITY)});
  }
  if (d.node.is("Xor")) return d("Not", {d("Equal", d.node.inputs())});
  if (d.node.is("Where")) {
    if (d.dtype(d.input(1)) != DType::kBool) return nullptr;
    return d("Or", {d("And", {x, d.input(1)}), d("And", {d("Not", {x}), d.input(2)})});
  }
  if (d.dtype(d.output()) != DType::kBool || !is_numeric(d.dtype(x)) || d.dtype(x) == DType::kBool) return nullptr;
  if (bits_of(d.dtype(x)) < 32) x = d.cast(x, DType::kFloat32);
  return d("Not", {d("Equal", {x, d.number(x, 0)})});
}

const Register kComparisons{
    {.name = "compare-and-choose",
     .text = "written as a comparison and a Where",
     .operators = {"Abs", "Clip", "Max", "Min", "PRelu", "Relu", "Sign"},
     .write = [](Draft& d) { return d.give(by_comparison(d)); }},
    {.name = "plain-logic",
     .text = "written with Equal, And, Or and Not",
     .operators = {"Cast", "CastLike", "IsInf", "IsNaN", "Where", "Xor"},
     .write =
         [](Draft& d) {
           Value* y = by_equality(d);
           return y != nullptr && d.give(y);
         }},
};

}  // namespace
}  // namespace assay::repair
