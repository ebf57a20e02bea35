#include <bit>
#include <cmath>
#include <unordered_map>

#include "assay/ops/compose.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/strings.h"

// Operators of ai.onnx.ml that prepare features.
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

void infer_encoder(ShapeContext& c) {
  const Tensor keys = listed(c, "keys");
  const Tensor values = listed(c, "values");
  if (keys.dtype() != c.dtype(0) || keys.size() != values.size() || bits_of(values.dtype()) < 8) {
    invalid_model("it cannot map {} from the keys {} to the values {}", c.dtype(0), keys.type_text(),
                  values.type_text());
  }
  c.set_type(values.dtype(), c.shape(0));
}

// Of repeated keys, the last counts.
void evaluate_encoder(EvalContext& c) {
  if (c.input(0).variance) c.leave_unjudged("it looks up floats that the engine does not show");
  std::unordered_map<int64_t, int64_t> places;
  for (int64_t place = 0; const int64_t key : identities_of(listed(c, "keys"))) places[key] = place++;
  Dims picks = identities_of(c.input(0).values);
  for (int64_t& pick : picks) pick = places.contains(pick) ? places[pick] : -1;
  c.set_output(take_blocks(listed(c, "values"), picks, 1, c.dims(0), fallback_of(c, c.output_dtype())));
}

const Register kFeaturesOps{
    Kind::kCompute,
    {
        composite("ai.onnx.ml.Binarizer", 1, compose_binarizer),
        composite("ai.onnx.ml.ArrayFeatureExtractor", 1, compose_extractor),
        {.name = "ai.onnx.ml.LabelEncoder", .since = 2, .infer = infer_encoder, .evaluate = evaluate_encoder},
    }};

}  // namespace
}  // namespace assay::ops
