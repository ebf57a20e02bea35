#include <limits>

#include "assay/ops/compose.h"
#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/strings.h"

namespace assay::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Approx decided(Vec outcome) { return {std::move(outcome), 0, nullptr}; }

void infer_test(ShapeContext& c) { c.set_type(DType::kBool, c.shape(0)); }

void infer_comparison(ShapeContext& c) {
  if (c.input_count() != 2) invalid_model("it needs 2 inputs, but has {}", c.input_count());
  std::ignore = c.common_dtype();
  c.set_type(DType::kBool, broadcast_inputs(c));
}

// Each comparison is made of a < b, a = b and b < a.
struct Outcomes {
  bool less = false, equal = false, greater = false;
};

Approx compare_floats(const Approx& left, const Approx& right, Outcomes wanted) {
  const Vec& a = left.value;
  const Vec& b = right.value;
  const auto order = wanted.equal ? kernels::less_or_equal : kernels::less;
  Approx y = decided(wanted.less == wanted.greater ? equal(a, b) : order(wanted.less ? a : b, wanted.less ? b : a));
  if (left.variance.is_zero() && right.variance.is_zero()) return y;
  y.variance = less(abs(a - b), sqrt(left.variance + right.variance) * kBar) / (kScoreOfFlip * kScoreOfFlip);
  return y;
}

void evaluate_equal_strings(EvalContext& c) {
  const auto addresses = [&](size_t i) { return Item(addresses_of(c.input(i).values)); };
  Composer k(c);
  k.set_output(k("Equal", {addresses(0), addresses(1)}));
}

Op comparison(std::string_view name, int64_t since, Outcomes wanted) {
  return {.name = name, .since = since, .infer = infer_comparison, .evaluate = [=](EvalContext& c) {
            const DType dtype = c.dtype(0);
            if (dtype == DType::kString && wanted.less == wanted.greater) {
              evaluate_equal_strings(c);
              return;
            }
            if (is_float(dtype)) {
              evaluate_formula(c, [&](auto x) { return compare_floats(x[0], x[1], wanted); });
              return;
            }
            evaluate_integers(c, [&](int64_t a, int64_t b) -> int64_t {
              const bool if_unequal = is_less(dtype, a, b) ? wanted.less : wanted.greater;
              return a == b ? wanted.equal : if_unequal;
            });
          }};
}

Op on_bits(std::string_view name, int64_t since, int64_t (*function)(int64_t, int64_t)) {
  return {.name = name, .since = since, .infer = like_all_inputs, .evaluate = [=](EvalContext& c) {
            if (is_float(c.dtype(0))) invalid_model("it is not defined for {}", c.dtype(0));
            evaluate_integers(c, function);
          }};
}

// A right shift fills in the sign. A negative shift, or one by the type's width or more, leaves only that fill.
void evaluate_shift(EvalContext& c) {
  const bool has_sign = is_signed(c.dtype(0)) && c.opset() >= 28;
  if (!has_sign && !is_unsigned(c.dtype(0)))
    invalid_model("in opset {} it is not defined for {}", c.opset(), c.dtype(0));
  std::ignore = c.string("direction");
  const bool is_left = c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  evaluate_integers(c, [&](uint64_t x, uint64_t by) -> int64_t {
    if (has_sign && !is_left) return static_cast<int64_t>(x) >> std::min<uint64_t>(by, 63);
    if (by >= 64) return 0;
    return static_cast<int64_t>(is_left ? x << by : x >> by);
  });
}

void evaluate_is_nan(EvalContext& c) {
  evaluate_unary(c, [](const Approx& x) { return decided(1 - equal(x.value, x.value)); });
}

void evaluate_is_inf(EvalContext& c) {
  const double negative = c.flag("detect_negative", true) ? 1 : 0;
  const double positive = c.flag("detect_positive", true) ? 1 : 0;
  evaluate_unary(c, [&](const Approx& x) {
    return decided(equal(x.value, -kInfinity) * negative + equal(x.value, kInfinity) * positive);
  });
}

void infer_where(ShapeContext& c) {
  if (c.dtype(0) != DType::kBool) invalid_model("the condition must be bool, not {}", c.dtype(0));
  c.set_type(c.common_dtype(1), broadcast(c.shape(0), broadcast(c.shape(1), c.shape(2))));
}

void evaluate_where(EvalContext& c) {
  if (is_float(c.output_dtype())) {
    evaluate_formula(c, [](std::span<const Approx> x) {
      Approx y = select(x[0].value, x[1], x[2]);
      if (!x[0].variance.is_zero()) y.variance = add_square(y.variance, x[0].variance, x[1].value - x[2].value);
      return y;
    });
    return;
  }
  // Other types do not all fit float64, so their elements are picked from the two laid end to end.
  const Dims dims = c.output_dims();
  const auto flat = [&](size_t i) {
    return broadcast_to(convert(c.input(i).values, unpacked(c.dtype(i))), dims).reshaped({count_of(dims)});
  };
  std::vector<int64_t> picks = integers_of(flat(0));
  for (int64_t i = 0; i < std::ssize(picks); ++i) picks[i] = picks[i] != 0 ? i : i + std::ssize(picks);
  c.set_output(take_blocks(concatenate(std::array{flat(1), flat(2)}, 0), picks, 1, dims));
}

const Register kLogicOps{Kind::kElementwise,
                         {
                             comparison("Equal", 7, {.equal = true}),
                             comparison("Less", 7, {.less = true}),
                             comparison("Greater", 7, {.greater = true}),
                             comparison("LessOrEqual", 12, {.less = true, .equal = true}),
                             comparison("GreaterOrEqual", 12, {.equal = true, .greater = true}),
                             on_bits("Not", 1, [](int64_t a, int64_t) { return a ^ 1; }),
                             on_bits("And", 7, [](int64_t a, int64_t b) { return a & b; }),
                             on_bits("Or", 7, [](int64_t a, int64_t b) { return a | b; }),
                             on_bits("Xor", 7, [](int64_t a, int64_t b) { return a ^ b; }),
                             on_bits("BitwiseNot", 18, [](int64_t a, int64_t) { return ~a; }),
                             on_bits("BitwiseAnd", 18, [](int64_t a, int64_t b) { return a & b; }),
                             on_bits("BitwiseOr", 18, [](int64_t a, int64_t b) { return a | b; }),
                             on_bits("BitwiseXor", 18, [](int64_t a, int64_t b) { return a ^ b; }),
                             {.name = "BitShift", .since = 11, .infer = like_all_inputs, .evaluate = evaluate_shift},
                             {.name = "IsNaN", .since = 9, .infer = infer_test, .evaluate = evaluate_is_nan},
                             {.name = "IsInf", .since = 10, .infer = infer_test, .evaluate = evaluate_is_inf},
                             {.name = "Where", .since = 9, .infer = infer_where, .evaluate = evaluate_where},
                         }};

}  // namespace
}  // namespace assay::ops
