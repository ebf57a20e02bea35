
#include <cmath>

#include "assay/kernels/whole.h"
#include "assay/ops/mapping.h"
#include "assay/ops/narrow.h"
#include "assay/ops/outcomes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/strings.h"

namespace assay::ops {
namespace {

// ONNX gives no result for a float that the integer type cannot hold, and engines differ on it. A few infinities and
// NaNs are left open, since models cast them and then discard them, as T5 does with the logarithm of 0. Gives the
// variance for those, or nothing if there are none.
Tensor open_places(const EvalContext& c, const Tensor& values, DType to) {
  if (!c.rounding_mode().computes_variance()) return {};
  const double share = 1 - kernels::mean_of(values, [](const Vec& x) { return is_finite(x); });
  const bool are_few = share > 0 && share <= 0.75;  // as in a causal triangle of two tokens
  kernels::for_each_piece(values.size(), [&](int64_t begin, int64_t size) {
    const Vec all = Vec::read(values, begin, size);
    const Vec x = are_few ? select(is_finite(all), all, 0) : all;
    for (const double extreme : {min_of(x), max_of(x)}) {
      if (std::trunc(extreme) >= lowest_of(to) && std::trunc(extreme) <= highest_of(to)) continue;
      c.leave_unjudged(text("it casts {:.6g} to {}, for which ONNX gives no result", extreme, to));
    }
  });
  if (!are_few) return {};
  return kernels::combine(values, values, [](const Vec& x, const Vec&) {
    return kernels::select(is_finite(x), Vec(0), Vec(kOpenVariance));
  });
}

// Integers keep all their digits, and anything else goes through float64.
Tensor from_strings(const Tensor& strings, DType to) {
  Tensor result = Tensor::uninitialized(is_float(to) ? DType::kFloat64 : DType::kInt64, strings.dims());
  for (int64_t i = 0; i < strings.size(); ++i) {
    const std::string& spelling = strings.string_at(i);
    const std::optional<int64_t> integer = parse_integer(spelling).or_else(
        [&] { return parse_unsigned(spelling).transform([](uint64_t x) { return static_cast<int64_t>(x); }); });
    const std::optional<double> number = parse_number(spelling);
    if (!number) unsupported("it casts \"{}\" to {}, for which ONNX gives no result", spelling.substr(0, 40), to);
    if (integer && !is_float(to)) {
      write(result, i, std::array{*integer});
    } else {
      write(result, i, std::array{*number});
    }
  }
  return result;
}

std::string spelling_of(const Tensor& x, int64_t i, DType dtype) {
  if (dtype == DType::kBool) return std::to_string(integer_at(x, i));
  if (!is_float(dtype)) return element_text(x, i);
  const double value = number_at(x, i);
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
  return dtype == DType::kFloat64 ? text("{}", value) : text("{}", static_cast<float>(value));
}

// ONNX does not say how many digits a float gets, so six are enough.
void evaluate_to_strings(EvalContext& c) {
  const Estimate& x = c.input(0);
  std::vector<std::string> strings;
  for (int64_t i = 0; i < x.values.size(); ++i) strings.push_back(spelling_of(x.values, i, x.dtype));
  const Estimate result(tensor_of_strings(x.dims(), strings));
  if (!is_float(x.dtype)) {
    c.set_output(result);
    return;
  }
  c.set_open_output(result, [x, result](const Tensor& got) {
    for (int64_t i = 0; i < got.size(); ++i) {
      const double value = number_at(x.values, i);
      const Tensor read =
          scalar_of(DType::kFloat64, parse_number(got.string_at(i)).value_or(std::isnan(value) ? 0 : NAN));
      if (may_be_element(read, 0, x, i) || std::abs(number_at(read, 0) - value) <= 5e-6 * std::abs(value)) continue;
      return text("{}, the reference {}", describe_engine_element(got, i), element_text(result.values, i));
    }
    return std::string();
  });
}

void cast_to_integers(EvalContext& c, const Estimate& x, DType to) {
  const Tensor open = is_float(x.dtype) && to != DType::kBool ? open_places(c, x.values, to) : Tensor();
  const auto decision = [&](const Vec& v) { return to == DType::kBool ? sign(v) : sign(v) * floor(abs(v)); };
  const auto formula = [&](std::span<const Approx> value) {
    return is_float(x.dtype) ? decide(decision, value[0]) : value[0];
  };
  Estimate result = x.variance ? map_elements({&x, 1}, to, x.dims(), {}, formula) : Estimate(convert(x.values, to));
  if (open) {
    result.variance =
        kernels::combine(open, result.variance ? result.variance : open,
                         [](const Vec& own, const Vec& other) { return select(less(0, own), own, other); });
  }
  c.set_output(std::move(result));
}

void cast_to_floats(EvalContext& c, const Estimate& x, DType to) {
  const auto map = [&](const std::function<Approx(const Approx&)>& formula) {
    return map_elements({&x, 1}, to, x.dims(), c.rounding(),
                        [&](std::span<const Approx> value) { return formula(value[0]); });
  };
  const bool saturates = c.flag("saturate", true);
  const std::string direction = c.choice("round_mode", {"up", "down", "nearest"});
  if (bits_of(to) < 16) {
    const auto narrow = [&](const Vec& v) {
      return to == DType::kFloat8E8M0 ? to_power_of_two(v, direction, saturates) : to_narrow_float(v, to, saturates);
    };
    c.set_output(map([&](const Approx& value) { return decide(narrow, value); }));
    return;
  }
  // A narrowing cast is part of the model, so the reference rounds too. An engine may skip that rounding.
  const FloatFormat format =
      c.rounding_mode().profile != nullptr ? c.rounding_mode().profile->storage_of(to) : format_of(to);
  const int digits = is_float(x.dtype) ? format_of(x.dtype).mantissa_bits : bits_of(x.dtype) - 1;
  if ((digits <= format.mantissa_bits && highest_of(x.dtype) <= format.largest()) || x.dtype == DType::kBool ||
      c.rounding_mode().casts_exactly) {
    c.set_output(map(std::identity()));
    return;
  }
  Estimate result = map([](const Approx& value) { return apply(std::identity(), Accuracy::kRounded, value); });
  result.values = result.rounded();
  c.set_output(std::move(result));
}

void evaluate_cast(EvalContext& c) {
  const DType to = c.output_dtype();
  c.ignore("saturate");
  c.ignore("round_mode");
  const Estimate x =
      c.dtype(0) == DType::kString && to != DType::kString ? Estimate(from_strings(c.input(0).values, to)) : c.input(0);
  if (to == x.dtype) {
    c.set_output(x);
  } else if (!is_numeric(x.dtype) || (!is_numeric(to) && to != DType::kString)) {
    invalid_model("it cannot cast {} to {}", x.dtype, to);
  } else if (to == DType::kString) {
    evaluate_to_strings(c);
  } else {
    (is_float(to) ? cast_to_floats : cast_to_integers)(c, x, to);
  }
}

void infer_to(ShapeContext& c) { c.set_type(dtype_from_onnx(c.integer("to")), c.shape(0)); }

void evaluate_bits(EvalContext& c) {
  const Estimate& x = c.input(0);
  const DType to = c.output_dtype();
  if (bits_of(to) != bits_of(x.dtype) || to == DType::kString || x.dtype == DType::kString) {
    invalid_model("it cannot take the bits of {} for {}", x.dtype, to);
  }
  if (x.variance) c.leave_unjudged("it takes the bits of a float that the engine does not show");
  c.set_output(Tensor(to, x.dims(), (x.values.dtype() == x.dtype ? x.values : x.rounded()).bytes()));
}

const Register kCast{Kind::kElementwise, {{.name = "Cast", .since = 6, .infer = infer_to, .evaluate = evaluate_cast}}};

const Register kCastOps{Kind::kCompute,
                        {
                            {.name = "CastLike",
                             .since = 15,
                             .infer = [](ShapeContext& c) { c.set_type(c.dtype(1), c.shape(0)); },
                             .evaluate = evaluate_cast},
                            {.name = "BitCast", .since = 26, .infer = infer_to, .evaluate = evaluate_bits},
                        }};

}  // namespace
}  // namespace assay::ops
