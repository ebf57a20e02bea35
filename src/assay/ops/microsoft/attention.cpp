#include "assay/ops/heads.h"
#include "assay/ops/quantized.h"
#include "assay/tensor/elements.h"

// Attention, QAttention and MultiHeadAttention, which ONNX Runtime's optimisers write into encoders.
namespace assay::ops {
namespace {

// What padding adds to the scores. Input `i` marks each key, or gives each sample's end and then perhaps its start.
Item padding_bias(Composer& k, size_t i, const AttentionInputs& a) {
  const double penalty = k.c.number("mask_filter_value", -10000);
  if (!k.c.has_input(i)) return {};
  const Item mask = k.input(i);
  const Dim& batch = a.query.shape()[0];
  const Dim& keys = a.key.shape()[2];
  if (mask.rank() < 1 || mask.rank() > 3)
    unsupported("the reference does not read a mask of {}", to_text(mask.shape()));
  Item is_seen;
  if (mask.rank() == 1) {
    is_seen = visibility_mask(k, {batch, 1, keys}, [&](int64_t sample, int64_t, int64_t key) {
      const Tensor& limits = k.c.elements(i);
      const bool has_starts = limits.size() == 2 * batch.value();
      if (!has_starts && limits.size() < batch.value()) invalid_model("its mask has too few lengths");
      return key < integer_at(limits, sample) && (!has_starts || key >= integer_at(limits, batch.value() + sample));
    });
  } else {
    is_seen = k("Greater", {mask, Composer::number(mask, 0)});
    is_seen =
        Composer::reshape(is_seen, {mask.shape()[0], 1, mask.rank() == 3 ? mask.shape()[1] : 1, mask.shape().back()});
  }
  return k("Where", {is_seen, Composer::number(a.query, 0), Composer::number(a.query, penalty)});
}

// The past comes before the new keys and values.
void finish(Composer& k, AttentionInputs& a, const Item& past_key, const Item& past_value, size_t mask,
            const Item& bias) {
  if (k.c.flag("do_rotary") || k.c.flag("past_present_share_buffer")) {
    unsupported("the reference has it without rotation and without a shared buffer");
  }
  k.c.ignore("rotary_embedding_dim");
  if (past_key) a.key = k("Concat", {past_key, a.key}, {with("axis", 2)});
  if (past_value) a.value = k("Concat", {past_value, a.value}, {with("axis", 2)});
  a.scale = k.c.number("scale", 0);
  a.biases = {padding_bias(k, mask, a), bias};
  if (k.c.flag("unidirectional")) {
    const int64_t past = past_key && past_key.shape()[2].is_number() ? past_key.shape()[2].value() : 0;
    a.visible = visibility_mask(k, {1, a.query.shape()[2], a.key.shape()[2]},
                                [&](int64_t, int64_t query, int64_t key) { return key <= past + query; });
  }
  k.set_output(attend(k, a));
}

// From the query, key and value side by side. The past and the present are the keys stacked on the values.
void attend_to_self(Composer& k, const Item& projected, const Item& past, size_t mask, const Item& bias) {
  if (projected.rank() != 3) invalid_model("its input must have 3 axes");
  const int64_t heads = k.c.integer("num_heads");
  const Dim& width = projected.shape()[2];
  const Shape sizes = k.c.has("qkv_hidden_sizes") ? shape_of(k.c.integers("qkv_hidden_sizes")) : Shape(3, width / 3);
  if (sizes.size() != 3) invalid_model("qkv_hidden_sizes needs 3 values");
  const auto part = [&](const Dim& first, const Dim& last) {
    return split_heads(k, k.slice(projected, 2, first, last), heads);
  };
  AttentionInputs a{.query = part(0, sizes[0]),
                    .key = part(sizes[0], sizes[0] + sizes[1]),
                    .value = part(sizes[0] + sizes[1], width)};
  const auto half = [&](int64_t i) { return past ? k("Squeeze", {k.slice(past, 0, i, i + 1), list({0})}) : past; };
  finish(k, a, half(0), half(1), mask, bias);
  if (!k.c.has_output(1)) return;
  k.set_output(
      k("Concat", {k("Unsqueeze", {a.key, list({0})}), k("Unsqueeze", {a.value, list({0})})}, {with("axis", 0)}), 1);
}

void compose_attention(Composer& k) {
  attend_to_self(k, k.plus(k("MatMul", {k.input(0), k.input(1)}), k.input(2)), k.input(4), 3, k.input(5));
}

void compose_quantized(Composer& k) {
  const Item product = k(
      "MatMul", {dequantize(k, k.input(0), k.input(3), k.input(6)), dequantize(k, k.input(1), k.input(4), k.input(7))});
  attend_to_self(k, k("Add", {k.cast(product, k.c.dtype(2)), k.input(2)}), k.input(8), 5, {});
}

// The key and the value may be packed into the query or the key, or come in heads already.
void compose_multi_head(Composer& k) {
  ShapeContext& c = k.c;
  if (c.has_input(8) || c.has_input(9) || c.has_output(3))
    unsupported("the reference has it without beams and without its scores");
  const int64_t heads = c.integer("num_heads");
  Dim used = 0;  // of the bias
  const auto part = [&](size_t i) {
    size_t source = i;
    while (source > 0 && !c.has_input(source)) --source;
    Item x = k.input(source);
    const Shape shape = x.shape();
    if (shape.size() == 4) return x;
    const auto index = static_cast<int64_t>(i - source);
    if (shape.size() == 5)
      x = Composer::reshape(k.slice(x, 3, index, index + 1), {shape[0], shape[1], shape[2] * shape[4]});
    if (x.rank() == 3 && c.has_input(3)) {
      const Dim first = used;
      used = used + x.shape()[2];
      x = k("Add", {x, k.slice(k.input(3), 0, first, used)});
    }
    return split_heads(k, x, heads);
  };
  AttentionInputs a{.query = part(0), .key = part(1), .value = part(2)};
  finish(k, a, k.input(6), k.input(7), 4, k.input(5));
  k.set_output(a.key, 1);
  k.set_output(a.value, 2);
}

const Register kAttentionOps{Kind::kCompute,
                             {
                                 composite("com.microsoft.Attention", 1, compose_attention),
                                 composite("com.microsoft.QAttention", 1, compose_quantized),
                                 composite("com.microsoft.MultiHeadAttention", 1, compose_multi_head),
                             }};

}  // namespace
}  // namespace assay::ops
