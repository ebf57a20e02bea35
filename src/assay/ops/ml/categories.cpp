#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "assay/ops/ml/scores.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/strings.h"

// Operators of ai.onnx.ml that look categories up.
namespace assay::ops {
namespace {

// The attribute `prefix`_strings, _int64s, _floats or _tensor.
Tensor listed(ShapeContext& c, const std::string& prefix) {
  if (c.has(prefix + "_strings")) return vector_of_strings(c.strings(prefix + "_strings"));
  if (c.has(prefix + "_floats")) {
    const std::vector<double> numbers(std::from_range, c.numbers(prefix + "_floats"));
    return tensor_of(DType::kFloat32, {std::ssize(numbers)}, numbers);
  }
  return c.has(prefix + "_int64s") ? list(c.integers(prefix + "_int64s")).estimate.values
                                   : c.tensor(prefix + "_tensor");
}

Tensor fallback_of(ShapeContext& c, DType dtype) {
  const std::string text_value = c.string("default_string", "_Unused");
  const double number = c.number("default_float", -0.0F);
  const int64_t integer = c.integer("default_int64", -1);
  if (c.has("default_tensor")) {
    const Tensor given = c.tensor("default_tensor");
    if (given.dtype() != dtype || given.size() != 1) invalid_model("its default must be one {}", dtype);
    return given;
  }
  if (dtype == DType::kString) return tensor_of_strings({}, {&text_value, 1});
  return is_float(dtype) ? scalar_of(dtype, number) : tensor_of(dtype, {}, Dims{integer});
}

// Equal elements get equal numbers: a string its address in the pool, and a float its bits, with all NaNs alike.
Dims identities_of(const Tensor& x) {
  if (x.dtype() == DType::kString) return integers_of(addresses_of(x));
  if (!is_float(x.dtype())) return integers_of(x);
  Dims bits;
  for (const double value : numbers_of(x)) bits.push_back(std::isnan(value) ? -1 : std::bit_cast<int64_t>(value + 0.0));
  return bits;
}

// Each element's place among the keys, or -1. Of repeated keys, the last counts.
Dims places_among(EvalContext& c, const Tensor& keys, const Tensor& x) {
  if (c.input(0).variance) c.leave_unjudged("it looks up floats that the engine does not show");
  std::unordered_map<int64_t, int64_t> places;
  for (int64_t place = 0; const int64_t key : identities_of(keys)) places[key] = place++;
  Dims picks = identities_of(x);
  for (int64_t& pick : picks) pick = places.contains(pick) ? places[pick] : -1;
  return picks;
}

// The keys, and their values.
std::pair<Tensor, Tensor> mapping_of(ShapeContext& c) {
  const bool is_encoder = c.node().op_type == "LabelEncoder";
  if (is_encoder && c.opset() > 1) return {listed(c, "keys"), listed(c, "values")};
  const Tensor strings = vector_of_strings(c.strings(is_encoder ? "classes_strings" : "cats_strings"));
  const Tensor integers = list(is_encoder ? indices_below(strings.size()) : c.integers("cats_int64s")).estimate.values;
  return c.dtype(0) == DType::kString ? std::pair(strings, integers) : std::pair(integers, strings);
}

void infer_encoder(ShapeContext& c) {
  const auto [keys, values] = mapping_of(c);
  if (keys.dtype() != c.dtype(0) || keys.size() != values.size() || bits_of(values.dtype()) < 8) {
    invalid_model("it cannot map {} from the keys {} to the values {}", c.dtype(0), keys.type_text(),
                  values.type_text());
  }
  c.set_type(values.dtype(), c.shape(0));
}

void evaluate_encoder(EvalContext& c) {
  const auto [keys, values] = mapping_of(c);
  c.set_output(
      take_blocks(values, places_among(c, keys, c.input(0).values), 1, c.dims(0), fallback_of(c, c.output_dtype())));
}

Tensor one_hot_categories(ShapeContext& c) {
  return c.dtype(0) == DType::kString ? vector_of_strings(c.strings("cats_strings"))
                                      : list(c.integers("cats_int64s")).estimate.values;
}

void infer_one_hot_encoder(ShapeContext& c) {
  Shape shape = c.shape(0);
  shape.emplace_back(one_hot_categories(c).size());
  c.set_type(DType::kFloat32, shape);
}

void evaluate_one_hot_encoder(EvalContext& c) {
  const Tensor& x = c.input(0).values;
  const Tensor categories = one_hot_categories(c);
  const Dims places = places_among(c, categories, is_numeric(x.dtype()) ? convert(x, DType::kInt64) : x);
  if (!c.flag("zeros", true) && std::ranges::contains(places, -1)) invalid_model("its input is none of its categories");
  Tensor result = Tensor::zeros(DType::kFloat32, c.output_dims());
  for (int64_t i = 0; i < x.size(); ++i) {
    if (places[i] >= 0) result.mutable_data<float>()[i * categories.size() + places[i]] = 1;
  }
  c.set_output(result);
}

void infer_zip_map(ShapeContext& c) {
  c.require_float(0);
  c.require_rank(0, 1, 2);
  unify(c.shape(0).back(), class_labels(c, "classlabels_int64s").size(), "the numbers of scores and of labels");
  c.set_type({.kind = Type::Kind::kOpaque});
}

// The maps are held as two tensors: the keys, in order, and a row of floats for each map.
void evaluate_zip_map(EvalContext& c) {
  const Tensor keys = class_labels(c, "classlabels_int64s");
  Dims order = indices_below(keys.size());
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    return keys.dtype() == DType::kString ? keys.string_at(a) < keys.string_at(b)
                                          : integer_at(keys, a) < integer_at(keys, b);
  });
  const Estimate rows = c.input(0).reshaped({c.input(0).values.size() / keys.size(), keys.size()});
  const std::array parts{Estimate(take_along(keys, 0, order)),
                         rows.moved([&](const Tensor& each) { return take_along(each, 1, order); })};
  c.set_output(Estimate::sequence_of(DType::kFloat32, std::span(parts).first(rows.dims()[0] > 0 ? 2 : 0)));
}

const Register kCategoriesOps{
    Kind::kCompute,
    {
        {.name = "ai.onnx.ml.CategoryMapper", .infer = infer_encoder, .evaluate = evaluate_encoder},
        {.name = "ai.onnx.ml.LabelEncoder", .infer = infer_encoder, .evaluate = evaluate_encoder},
        {.name = "ai.onnx.ml.OneHotEncoder", .infer = infer_one_hot_encoder, .evaluate = evaluate_one_hot_encoder},
    }};

const Register kZipMapOps{Kind::kMove,
                          {{.name = "ai.onnx.ml.ZipMap", .infer = infer_zip_map, .evaluate = evaluate_zip_map}}};

}  // namespace
}  // namespace assay::ops
