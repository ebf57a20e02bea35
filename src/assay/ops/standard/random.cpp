#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "assay/ops/distribution.h"
#include "assay/ops/mapping.h"
#include "assay/ops/outcomes.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

// ONNX fixes no generator, so the reference draws its own numbers, and judges an engine's by their distribution.
namespace assay::ops {
namespace {

// Each draw in a process has a stream of its own, so that a loop does not repeat itself and a command does.
Random stream_for(double seed) {
  static std::atomic<uint64_t> draws = 0;
  return Random(Random(std::bit_cast<uint64_t>(seed)).next() ^ Random(++draws).next());
}

Estimate drawn(const Dims& dims, double seed, const std::function<double(Random&, int64_t)>& draw) {
  Random random = stream_for(seed);
  Tensor values = Tensor::uninitialized(DType::kFloat64, dims);
  for (int64_t i = 0; i < values.size(); ++i) values.mutable_data<double>()[i] = draw(random, i);
  return Estimate(values);
}

DType dtype_or(ShapeContext& c, DType fallback) {
  return c.has("dtype") ? dtype_from_onnx(c.integer("dtype")) : fallback;
}

void infer_fresh(ShapeContext& c) { c.set_type(dtype_or(c, DType::kFloat32), shape_of(c.integers("shape"))); }
void infer_like(ShapeContext& c) { c.set_type(dtype_or(c, c.dtype(0)), c.shape(0)); }

// centre + width · a standard draw, whose distribution function is `standard_share`.
void set_draws(EvalContext& c, double centre, double width, double (Random::*draw)(),
               double (*standard_share)(double)) {
  if (!is_float(c.output_dtype())) invalid_model("it draws floats, not {}", c.output_dtype());
  if (!std::isfinite(centre + width)) invalid_model("its distribution is not finite");
  const Estimate result = drawn(c.output_dims(), c.number("seed", 0),
                                [&](Random& random, int64_t) { return centre + width * (random.*draw)(); });
  if (width == 0) {
    c.set_output(result.moved([&](const Tensor& t) { return convert(t, c.output_dtype()); }));
    return;
  }
  c.set_open_output(result, [=, unit = c.rounding().unit](const Tensor& got) {
    const double low = std::min(centre, centre + width);
    const bool is_even = draw == &Random::uniform;
    return object_to_draws(
        got, [&](double x) { return standard_share((x - (is_even ? low : centre)) / std::abs(width)); }, unit);
  });
}

void evaluate_normal(EvalContext& c) {
  set_draws(c, c.number("mean", 0), c.number("scale", 1), &Random::normal,
            [](double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; });
}

void evaluate_uniform(EvalContext& c) {
  set_draws(c, c.number("low", 0), c.number("high", 1) - c.number("low", 0), &Random::uniform,
            [](double x) { return x; });
}

void evaluate_bernoulli(EvalContext& c) {
  const Tensor chances = c.input(0).values;
  const auto draw = [&](Random& random, int64_t i) { return random.uniform() < number_at(chances, i) ? 1 : 0; };
  c.set_open_output(drawn(c.dims(0), c.number("seed", 0), draw), [chances](const Tensor& got) {
    return object_to_trials(numbers_of(got), [&](size_t i) { return number_at(chances, static_cast<int64_t>(i)); });
  });
}

void infer_multinomial(ShapeContext& c) {
  c.require_rank(0, 2, 2);
  if (c.shape(0)[1] == 0) invalid_model("it has no class to draw");
  c.set_type(dtype_or(c, DType::kInt32), {c.shape(0)[0], c.integer("sample_size", 1)});
}

// The input holds logarithms of the chances, up to a constant.
void evaluate_multinomial(EvalContext& c) {
  const int64_t classes = c.dims(0)[1];
  const int64_t samples = c.output_dims()[1];
  std::vector<double> below;  // for each class, the chance of it or an earlier one
  for (int64_t row = 0; row < c.dims(0)[0]; ++row) {
    const Vec logits = Vec::read(c.input(0).values, row * classes, classes);
    const Vec weights = exp(logits - max_of(logits));
    const Vec chances = weights / sum_of(weights);
    std::partial_sum(chances.values().begin(), chances.values().end(), std::back_inserter(below));
  }
  const auto draw = [&](Random& random, int64_t i) {
    const std::span row = std::span(below).subspan(i / samples * classes, classes - 1);
    return static_cast<double>(std::ranges::upper_bound(row, random.uniform()) - row.begin());
  };
  // A draw, put at a random place within its class's share, is uniform.
  c.set_open_output(drawn(c.output_dims(), c.number("seed", 0), draw), [below, classes, samples](const Tensor& got) {
    Random random(0);
    std::vector<double> places;
    for (int64_t i = 0; i < got.size(); ++i) {
      const int64_t chosen = integer_at(got, i);
      const bool exists = chosen >= 0 && chosen < classes;
      const double high = exists ? below[i / samples * classes + chosen] : 0;
      const double low = exists && chosen > 0 ? below[i / samples * classes + chosen - 1] : 0;
      if (high == low) return describe_engine_element(got, i) + ", a class that has no chance";
      places.push_back(std::clamp(low + (high - low) * random.uniform(), 0.0, 1.0));
    }
    const bool fits = object_to_draws(tensor_of(DType::kFloat64, got.dims(), places), std::identity(), 0).empty();
    return std::string(fits ? "" : "the engine does not draw the classes by their chances");
  });
}

void infer_dropout(ShapeContext& c) {
  like_first_input(c);
  c.set_type(c.opset() < 10 ? c.dtype(0) : DType::kBool, c.shape(0), 1);
  if (!c.has_input(2)) c.set_cost(0);
}

void evaluate_dropout(EvalContext& c) {
  c.ignore("ratio");
  const auto seed = static_cast<double>(c.integer("seed", 0));
  const bool trains = c.has_input(2) && c.input_integer(2) != 0;
  const double ratio = c.has_input(1) ? c.input_number(1) : 0.5;
  if (!trains || ratio == 0) {
    c.set_output(c.input(0));
    if (!c.has_output(1)) return;
    const Estimate ones(broadcast_to(scalar_of(DType::kBool, 1), c.dims(0)));
    // Before opset 12, ONNX does not say what the mask is outside training.
    if (c.opset() < 12) c.set_open_output(ones, [](const Tensor&) { return std::string(); }, 1);
    if (c.opset() >= 12) c.set_output(ones, 1);
    return;
  }
  if (!(ratio > 0 && ratio < 1)) invalid_model("its ratio cannot be {}", ratio);
  const Estimate mask =
      drawn(c.dims(0), seed, [&](Random& random, int64_t) { return random.uniform() >= ratio ? 1 : 0; });
  const Estimate kept =
      map_elements({&c.input(0), 1}, c.dtype(0), c.dims(0), c.rounding(),
                   [&](std::span<const Approx> x) { return x[0] / (1 - Approx(ratio, 0, x[0].rounding)); });
  const auto object_to_mask = [ratio](std::span<const double> outcomes) {
    return object_to_trials(outcomes, [&](size_t) { return 1 - ratio; });
  };
  const auto apply_mask = [](std::span<const Approx> x) {
    return Approx(select(x[0].value, x[1].value, 0), 0, nullptr);
  };
  c.set_open_output(map_elements(std::array{mask, kept}, c.dtype(0), c.dims(0), {}, apply_mask),
                    [=](const Tensor& got) {
                      std::vector<double> outcomes;
                      for (int64_t i = 0; i < got.size(); ++i) {
                        const bool is_kept = may_be_element(got, i, kept, i);
                        const bool is_dropped = number_at(got, i) == 0;
                        if (!is_kept && !is_dropped)
                          return describe_engine_element(got, i) + ", which is neither dropped nor scaled";
                        if (is_kept != is_dropped) outcomes.push_back(is_kept ? 1 : 0);
                      }
                      return object_to_mask(outcomes);
                    });
  if (c.has_output(1)) c.set_open_output(mask, [=](const Tensor& got) { return object_to_mask(numbers_of(got)); }, 1);
}

const Register kRandomOps{
    Kind::kRandom,
    {
        {.name = "RandomNormal", .infer = infer_fresh, .evaluate = evaluate_normal},
        {.name = "RandomNormalLike", .infer = infer_like, .evaluate = evaluate_normal},
        {.name = "RandomUniform", .infer = infer_fresh, .evaluate = evaluate_uniform},
        {.name = "RandomUniformLike", .infer = infer_like, .evaluate = evaluate_uniform},
        {.name = "Bernoulli", .since = 15, .infer = infer_like, .evaluate = evaluate_bernoulli},
        {.name = "Multinomial", .since = 7, .infer = infer_multinomial, .evaluate = evaluate_multinomial},
        {.name = "Dropout", .since = 7, .infer = infer_dropout, .evaluate = evaluate_dropout},
    }};

}  // namespace
}  // namespace assay::ops
