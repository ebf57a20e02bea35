#include <algorithm>

#include "assay/ops/compose.h"
#include "assay/ops/named_activation.h"
#include "assay/ops/quantized.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

// The chains of standard operators that ONNX Runtime's optimisers put into one node.
namespace assay::ops {
namespace {

Item activated(Composer& k, const Item& x, std::vector<double> parameters) {
  const std::string name = k.c.string("activation", "");
  return name.empty() ? x : NamedActivation{name, std::move(parameters)}.apply(k, x);
}

void compose_conv(Composer& k) {
  const Item y = k.conv(k.input(0), k.input(1), k.input(2));
  std::vector<double> parameters;
  if (k.c.has("activation_params")) parameters.assign_range(k.c.numbers("activation_params"));
  k.set_output(activated(k, k.plus(y, k.input(3)), parameters));
}

void compose_gemm(Composer& k) {
  const Item y = k("Gemm", {k.input(0), k.input(1), k.input(2)}, k.attributes({"alpha", "beta", "transA", "transB"}));
  std::vector<double> parameters;
  for (const std::string_view name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (k.c.has(name)) parameters.push_back(k.c.number(name));
  }
  k.set_output(activated(k, y, parameters));
}

// transBatch moves the first axis behind those of the batch, and trans then swaps the last two.
void compose_matmul(Composer& k) {
  const auto operand = [&](size_t i, std::string_view letter) {
    const bool moves_first = k.c.flag(text("transBatch{}", letter));
    const bool swaps_last = k.c.flag(text("trans{}", letter));
    Dims order = indices_below(k.c.rank(i));
    if (order.size() > 2 && moves_first) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (order.size() > 1 && swaps_last) std::swap(order.end()[-1], order.end()[-2]);
    return k.transpose(k.input(i), order);
  };
  const Item y = k("MatMul", {operand(0, "A"), operand(1, "B")});
  const double alpha = k.c.number("alpha", 1);
  k.set_output(alpha == 1 ? y : k("Mul", {y, Composer::number(y, alpha)}));
}

Op gelu(std::string_view name, const std::string& approximation) {
  return composite(name, 1, [=](Composer& k) {
    k.set_output(k("Gelu", {k.plus(k.input(0), k.input(1))}, {with_text("approximate", approximation)}));
  });
}

void compose_quick_gelu(Composer& k) {
  k.set_output(k("Swish", {k.input(0)}, {with_number("alpha", k.c.number("alpha", 1.702F))}));
}

Attribute epsilon_of(Composer& k) { return with_number("epsilon", k.c.number("epsilon", 1e-12F)); }

// The norm of input + skip + bias. The root-mean-square form has no beta, so its bias comes one input sooner.
void compose_skip_norm(Composer& k, bool centres) {
  if (k.c.has_output(1) || k.c.has_output(2))
    unsupported("its statistics are for training, and engines leave them unset");
  const Item sum = k.plus(k("Add", {k.input(0), k.input(1)}), k.input(centres ? 4 : 3));
  k.set_output(centres ? k("LayerNormalization", {sum, k.input(2), k.input(3)}, {epsilon_of(k)})
                       : k("RMSNormalization", {sum, k.input(2)}, {epsilon_of(k)}));
  k.set_output(sum, 3);
}

// The norm of the sum of the embeddings of each token, its position and its segment. The second output counts the
// tokens that the mask lets through. The quantised form has a scale for each of its five tables, and then zero points.
void compose_embedding(Composer& k, bool is_quantized) {
  k.c.require_rank(0, 2, 2);
  k.c.ignore("mask_index_type");
  const Shape& ids = k.c.shape(0);
  const Item positions =
      k.c.has_input(8) && !is_quantized ? k.input(8) : k.made(DType::kInt64, {ids[1]}, [](const Dims& dims) {
        return tensor_of(DType::kInt64, dims, indices_below(dims[0]));
      });
  const auto table = [&](size_t i, const Item& rows = {}) {
    const Item values = rows ? k("Gather", {k.input(i), rows}) : k.input(i);
    return is_quantized ? dequantize(k, values, k.input(i + 6), k.input(i + 11)) : values;
  };
  Item sum = k("Add", {table(2, k.input(0)), table(3, positions)});
  if (k.c.has_input(1)) sum = k("Add", {sum, table(4, k.input(1))});
  k.set_output(k("LayerNormalization", {sum, table(5), table(6)}, {epsilon_of(k)}));
  k.set_output(sum, 2);
  if (k.c.has_input(7)) {
    const Item is_seen = k("Equal", {k.input(7), Composer::number(k.input(7), 1)});
    k.set_output(k("ReduceSum", {k.cast(is_seen, DType::kInt32), list({1})}, {with("keepdims", 0)}), 1);
  } else {
    k.set_output(k.zeros(DType::kInt32, {ids[0]}), 1);
  }
}

const Register kFusedOps{
    Kind::kCompute,
    {
        composite("com.microsoft.FusedConv", 1, compose_conv),
        composite("com.microsoft.FusedGemm", 1, compose_gemm),
        composite("com.microsoft.FusedMatMul", 1, compose_matmul),
        gelu("com.microsoft.Gelu", "none"),
        gelu("com.microsoft.BiasGelu", "none"),
        gelu("com.microsoft.FastGelu", "tanh"),
        composite("com.microsoft.QuickGelu", 1, compose_quick_gelu),
        composite("com.microsoft.SkipLayerNormalization", 1, [](Composer& k) { compose_skip_norm(k, true); }),
        composite("com.microsoft.SkipSimplifiedLayerNormalization", 1,
                  [](Composer& k) { compose_skip_norm(k, false); }),
        composite("com.microsoft.EmbedLayerNormalization", 1, [](Composer& k) { compose_embedding(k, false); }),
        composite("com.microsoft.QEmbedLayerNormalization", 1, [](Composer& k) { compose_embedding(k, true); }),
    }};

}  // namespace
}  // namespace assay::ops
