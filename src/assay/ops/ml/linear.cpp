#include "assay/ops/ml/scores.h"

// Linear models: each row of coefficients gives one score.
namespace assay::ops {
namespace {

Item linear_scores(Composer& k, int64_t rows) {
  const Item x = features_of(k);
  const Item weights = listed_floats(k, "coefficients", x);
  const int64_t count = weights.shape()[0].value();
  if (rows < 1 || count % rows != 0) invalid_model("its {} coefficients do not make {} rows", count, rows);
  return k("Gemm", {x, Composer::reshape(weights, {rows, count / rows}), listed_floats(k, "intercepts", x)},
           {with("transB", 1)});
}

void compose_linear_regressor(Composer& k) {
  k.set_output(post_transformed(k, linear_scores(k, k.c.integer("targets", 1))));
}

// Sets the types of both outputs, and the values of the second.
Item compose_class_scores(Composer& k) {
  k.c.ignore("multi_class");
  const Tensor labels = class_labels(k.c, "classlabels_ints");
  if (k.c.has("intercepts") && k.c.numbers("intercepts").size() == 1 && labels.size() == 2)
    unsupported("it has one score for two classes, and ONNX does not say what the other is");
  const Item scores = linear_scores(k, labels.size());
  k.c.set_type(labels.dtype(), {scores.shape()[0]});
  k.set_output(post_transformed(k, scores), 1);
  return scores;
}

void infer_linear_classifier(ShapeContext& c) {
  Composer k(c);
  compose_class_scores(k);
}

void evaluate_linear_classifier(EvalContext& c) {
  Composer k(c);
  set_best_labels(c, compose_class_scores(k).estimate, class_labels(c, "classlabels_ints"));
}

const Register kLinearOps{Kind::kCompute,
                          {
                              composite("ai.onnx.ml.LinearRegressor", 1, compose_linear_regressor),
                              {.name = "ai.onnx.ml.LinearClassifier",
                               .infer = infer_linear_classifier,
                               .evaluate = evaluate_linear_classifier},
                          }};

}  // namespace
}  // namespace assay::ops
