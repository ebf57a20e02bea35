#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "assay/ops/ml/scores.h"
#include "assay/tensor/elements.h"

// Support vector machines, as libsvm defines them.
namespace assay::ops {
namespace {

// [samples, vectors]. With no support vectors, the rows of the coefficients take their place.
Item kernel_values(Composer& k, std::string_view vectors_name, int64_t count) {
  const Item x = features_of(k);
  const Item listed = listed_floats(k, vectors_name, x);
  const int64_t size = listed.shape()[0].value();
  if (count < 1 || size % count != 0) invalid_model("its {} do not make {} rows", vectors_name, count);
  const Item vectors = Composer::reshape(listed, {count, size / count});
  const std::string kind = k.c.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<float> parameters = k.c.has("kernel_params") ? k.c.numbers("kernel_params") : std::vector<float>();
  parameters.resize(3);
  const auto number = [&](double value) { return Composer::number(x, value); };
  if (kind == "RBF" && vectors_name != "coefficients") {
    const Item gaps = k("Sub", {Composer::reshape(x, {x.shape()[0], 1, x.shape()[1]}), vectors});
    const Item distances = k("ReduceSumSquare", {gaps, list({2})}, {with("keepdims", 0)});
    return k("Exp", {k("Mul", {distances, number(-parameters[0])})});
  }
  Item products = k("Gemm", {x, vectors}, {with("transB", 1)});
  if (kind == "LINEAR" || vectors_name == "coefficients") return products;
  const Item inner = k("Add", {k("Mul", {products, number(parameters[0])}), number(parameters[1])});
  return kind == "POLY" ? k("Pow", {inner, number(parameters[2])}) : k("Tanh", {inner});
}

void compose_svm_regressor(Composer& k) {
  if (k.c.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}) != "NONE")
    unsupported("engines differ on whether its post_transform applies");
  const int64_t count = k.c.integer("n_supports", 0);
  k.c.ignore("support_vectors");
  Item y = count > 0 ? kernel_values(k, "support_vectors", count) : kernel_values(k, "coefficients", 1);
  if (count > 0) y = k("MatMul", {y, Composer::reshape(listed_floats(k, "coefficients", y), {count, 1})});
  y = k.plus(y, listed_floats(k, "rho", y));
  const auto number = [&](double value) { return Composer::number(y, value); };
  k.set_output(k.c.flag("one_class") ? k("Where", {k("Greater", {y, number(0)}), number(1), number(-1)}) : y);
}

// Each two classes, in the order of their decisions.
std::vector<std::pair<int64_t, int64_t>> class_pairs(int64_t classes) {
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) pairs.emplace_back(i, j);
  }
  return pairs;
}

// [samples, pairs], positive where the first class of the pair wins.
Item pair_decisions(Composer& k, int64_t classes) {
  const Dims counts = k.c.integers("vectors_per_class", Dims{});
  if (counts.empty()) unsupported("the reference has it only with support vectors");
  const std::vector<float> coefficients = k.c.numbers("coefficients");
  const auto is_count = [&](int64_t count) { return count >= 0 && count <= std::ssize(coefficients); };
  if (std::ssize(counts) != classes || !std::ranges::all_of(counts, is_count))
    invalid_model("vectors_per_class does not fit its classes and coefficients");
  Dims starts(classes + 1);
  std::partial_sum(counts.begin(), counts.end(), starts.begin() + 1);
  const int64_t vectors = starts.back();
  const int64_t pairs = classes * (classes - 1) / 2;
  if (std::ssize(coefficients) != (classes - 1) * vectors || std::ssize(k.c.numbers("rho")) != pairs)
    invalid_model("its coefficients and rho do not fit {}", text("{} classes", classes));
  const Item weights = k.made(DType::kFloat32, {pairs, vectors}, [&](const Dims& dims) {
    std::vector<double> all(pairs * vectors);
    for (const auto [index, pair] : class_pairs(classes) | std::views::enumerate) {
      const auto [i, j] = pair;
      for (const auto& [own, row] : {std::pair(i, j - 1), {j, i}})
        std::copy_n(coefficients.begin() + row * vectors + starts[own], counts[own],
                    all.begin() + index * vectors + starts[own]);
    }
    return tensor_of(DType::kFloat32, dims, all);
  });
  const Item kernels = kernel_values(k, "support_vectors", vectors);
  return k("Gemm", {kernels, weights, listed_floats(k, "rho", kernels)}, {with("transB", 1)});
}

// A decision that rounding can turn is half a vote for each side, with half a vote of doubt.
Estimate votes_from(const Estimate& decisions, int64_t classes) {
  const Dims dims{decisions.dims()[0], classes};
  std::vector<double> votes(count_of(dims));
  std::vector<double> doubts(votes.size());
  const auto pairs = class_pairs(classes);
  for (int64_t at = 0; at < decisions.values.size(); ++at) {
    const double decision = number_at(decisions.values, at);
    const bool is_near = std::abs(decision) < kBar * std::sqrt(decisions.variance_at(at));
    const auto [i, j] = pairs[at % pairs.size()];
    const int64_t row = at / std::ssize(pairs) * classes;
    const double share = is_near ? 0.5 : static_cast<double>(decision > 0);
    votes[row + i] += share;
    votes[row + j] += 1 - share;
    for (const int64_t each : {i, j}) doubts[row + each] += is_near ? 0.51 / kBar : 0;
  }
  for (double& doubt : doubts) doubt *= doubt;
  Estimate result(tensor_of(DType::kFloat64, dims, votes));
  result.variance = tensor_of(DType::kFloat64, dims, doubts);
  return result;
}

// The classes' probabilities from those of the pairs, by the second method of Wu, Lin and Weng. Returns how far a
// further step of its iteration could move them, if rounding can decide whether that step is taken, and else 0.
double couple(std::span<const double> of_pairs, std::span<double> p) {
  constexpr int kMostSteps = 100;
  constexpr double kLeastChance = 1e-7;
  constexpr double kNearLimit = 2e-6;
  const int64_t classes = std::ssize(p);
  std::vector<double> q(classes * classes);
  for (const auto [chance, pair] : std::views::zip(of_pairs, class_pairs(classes))) {
    const auto [i, j] = pair;
    const double r = std::clamp(chance, kLeastChance, 1 - kLeastChance);
    q[i * classes + i] += (1 - r) * (1 - r);
    q[j * classes + j] += r * r;
    q[i * classes + j] = q[j * classes + i] = -r * (1 - r);
  }
  const auto q_times_p = [&](int64_t i) {
    return std::inner_product(p.begin(), p.end(), q.begin() + i * classes, 0.0);
  };
  const auto mean = [&] {
    double sum = 0;
    for (int64_t i = 0; i < classes; ++i) sum += p[i] * q_times_p(i);
    return sum;
  };
  const double limit = 0.005 / static_cast<double>(classes);
  double doubt = 0;
  std::ranges::fill(p, 1 / static_cast<double>(classes));
  for (int step = 0; step < kMostSteps; ++step) {
    double error = 0;
    const double usual = mean();
    for (int64_t i = 0; i < classes; ++i) error = std::max(error, std::abs(q_times_p(i) - usual));
    if (std::abs(error - limit) < kNearLimit) doubt = 0.02;
    if (error < limit) break;
    for (int64_t i = 0; i < classes; ++i) {
      const double change = (mean() - q_times_p(i)) / q[i * classes + i];
      p[i] += change;
      for (double& each : p) each /= 1 + change;
    }
  }
  return doubt;
}

// A probability is no more sensitive than the pairs' chances together, and each class adds a few roundings.
Item class_probabilities(Composer& k, const Item& decisions, int64_t classes, double unit) {
  const Item logits =
      k.plus(k("Mul", {decisions, listed_floats(k, "prob_a", decisions)}), listed_floats(k, "prob_b", decisions));
  const Estimate chances = k("Sigmoid", {k("Neg", {logits})}).estimate;
  const int64_t pairs = chances.dims()[1];
  if (pairs != decisions.estimate.dims()[1]) invalid_model("prob_a and prob_b need a value for each two classes");
  const Dims dims{chances.dims()[0], classes};
  const std::vector<double> numbers = numbers_of(chances.values);
  std::vector<double> p(count_of(dims));
  std::vector<double> variances(p.size());
  for (int64_t sample = 0; sample < dims[0]; ++sample) {
    const double doubt =
        couple(std::span(numbers).subspan(sample * pairs, pairs), std::span(p).subspan(sample * classes, classes));
    double variance = std::pow(doubt / kBar, 2) + static_cast<double>(classes) * unit * unit;
    for (int64_t pair = 0; pair < pairs; ++pair) variance += chances.variance_at(sample * pairs + pair);
    std::fill_n(variances.begin() + sample * classes, classes, variance);
  }
  Estimate result(tensor_of(DType::kFloat64, dims, p));
  result.dtype = DType::kFloat32;
  if (chances.variance) result.variance = tensor_of(DType::kFloat64, dims, variances);
  return Item(result);
}

bool gives_probabilities(ShapeContext& c) {
  c.ignore("prob_b");
  return c.has("prob_a") && !c.numbers("prob_a").empty();
}

void infer_svm_classifier(ShapeContext& c) {
  Composer k(c);
  const Tensor labels = class_labels(c, "classlabels_ints");
  if (labels.size() < 2) invalid_model("it needs two classes or more");
  const Shape shape = pair_decisions(k, labels.size()).shape();
  c.set_type(labels.dtype(), {shape[0]});
  c.set_type(DType::kFloat32, {shape[0], gives_probabilities(c) || labels.size() == 2 ? labels.size() : shape[1]}, 1);
}

void evaluate_svm_classifier(EvalContext& c) {
  Composer k(c);
  const Tensor labels = class_labels(c, "classlabels_ints");
  const Item decisions = pair_decisions(k, labels.size());
  set_best_labels(c, votes_from(decisions.estimate, labels.size()), labels);
  Item scores = decisions;
  if (gives_probabilities(c)) {
    scores = class_probabilities(k, decisions, labels.size(), format_of(DType::kFloat32).unit_roundoff());
  } else if (labels.size() == 2) {
    if (c.string("post_transform", "NONE") != "NONE")
      unsupported("it has one score for two classes, and ONNX does not say how that is transformed");
    scores = k("Concat", {k("Neg", {decisions}), decisions}, {with("axis", 1)});
  }
  c.set_output(post_transformed(k, scores).estimate, 1);
}

const Register kSupportVectorOps{
    Kind::kCompute,
    {
        composite("ai.onnx.ml.SVMRegressor", 1, compose_svm_regressor),
        {.name = "ai.onnx.ml.SVMClassifier", .infer = infer_svm_classifier, .evaluate = evaluate_svm_classifier},
    }};

}  // namespace
}  // namespace assay::ops
