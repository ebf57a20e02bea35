#include <cmath>

#include "assay/ops/ml/scores.h"

// Operators of ai.onnx.ml that prepare numeric features.
namespace assay::ops {
namespace {

void compose_binarizer(Composer& k) {
  const Item x = k.input(0);
  const Item wide = is_float(x.dtype()) ? x : k.cast(x, DType::kFloat64);
  k.set_output(k.cast(k("Greater", {wide, Composer::number(wide, k.c.number("threshold", 0))}), x.dtype()));
}

// A vector counts as one row.
void compose_extractor(Composer& k) {
  k.c.require_rank(0, 1);
  const Item x = k.c.rank(0) == 1 ? Composer::reshape(k.input(0), {1, k.c.shape(0)[0]}) : k.input(0);
  k.set_output(k("Gather", {x, Composer::reshape(k.input(1), {product(k.c.shape(1))})}, {with("axis", -1)}));
}

Item in_float32(Composer& k, const Item& x) { return x.dtype() == DType::kFloat32 ? x : k.cast(x, DType::kFloat32); }

void compose_scaler(Composer& k) {
  Item x = in_float32(k, k.input(0));
  if (const Item offset = listed_floats(k, "offset", x)) x = k("Sub", {x, offset});
  const Item scale = listed_floats(k, "scale", x);
  k.set_output(scale ? k("Mul", {x, scale}) : x);
}

// A row whose norm is zero stays as it is.
void compose_normalizer(Composer& k) {
  k.c.require_rank(0, 1, 2);
  const Item x = in_float32(k, k.input(0));
  const std::string kind = k.c.choice("norm", {"MAX", "L1", "L2"});
  const Item norm = k("Reduce" + (kind == "MAX" ? "Max" : kind), {x, list({-1})});
  k.set_output(k("Div", {x, k("Where", {k("Equal", {norm, Composer::number(x, 0)}), Composer::number(x, 1), norm})}));
}

void compose_imputer(Composer& k) {
  const Item x = k.input(0);
  const double missing = k.c.number("replaced_value_float", 0);
  const Item of_integers = k.cast(list({k.c.integer("replaced_value_int64", 0)}), x.dtype());
  const Item integers = k.cast(list(k.c.integers("imputed_value_int64s", Dims{})), x.dtype());
  const Item floats = listed_floats(k, "imputed_value_floats", x);
  if (!is_float(x.dtype())) return k.set_output(k("Where", {k("Equal", {x, of_integers}), integers, x}));
  const Item is_missing = std::isnan(missing) ? k("IsNaN", {x}) : k("Equal", {x, Composer::number(x, missing)});
  k.set_output(k("Where", {is_missing, floats, x}));
}

// Each input is cut or padded to its stated width.
void compose_vectorizer(Composer& k) {
  const Dims widths = k.c.integers("inputdimensions");
  if (widths.size() != k.c.input_count()) invalid_model("it needs a width for each input");
  std::vector<Item> parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    k.c.require_rank(i, 1);
    if (widths[i] < 0) invalid_model("an input cannot have the width {}", widths[i]);
    const Item rows = k("Flatten", {in_float32(k, k.input(i))}, {with("axis", k.c.rank(i) > 1 ? 1 : 0)});
    const Item padded = k("Pad", {rows, list({0, 0, 0, widths[i]})});
    parts.push_back(k.slice(padded, 1, 0, widths[i]));
  }
  k.set_output(k("Concat", parts, {with("axis", 1)}));
}

const Register kFeaturesOps{Kind::kCompute,
                            {
                                composite("ai.onnx.ml.ArrayFeatureExtractor", 1, compose_extractor),
                                composite("ai.onnx.ml.Binarizer", 1, compose_binarizer),
                                composite("ai.onnx.ml.FeatureVectorizer", 1, compose_vectorizer),
                                composite("ai.onnx.ml.Imputer", 1, compose_imputer),
                                composite("ai.onnx.ml.Normalizer", 1, compose_normalizer),
                                composite("ai.onnx.ml.Scaler", 1, compose_scaler),
                            }};

}  // namespace
}  // namespace assay::ops
