#include <cmath>

#include "assay/ops/compose.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

// The layers of hybrid language models, such as Qwen3.5 and LFM2, which keep a state of fixed size in place of a cache.
namespace assay::ops {
namespace {

Item silu(Composer& k, const Item& x) { return k("Mul", {x, k("Sigmoid", {x})}); }

// The state is the last inputs, as many as the kernel reaches back.
void compose_causal_conv(Composer& k) {
  ShapeContext& c = k.c;
  if (c.integer("ndim", 1) != 1 || c.integer("state_window", 0) != 0 || c.has_output(2))
    unsupported("the reference has it along one axis, and with one state");
  c.require_rank(1, 3, 3);
  const bool is_last = c.flag("channels_last");
  c.require_rank(0, 3, is_last ? INT64_MAX : 3);
  const int64_t dilation = c.integer("dilation", 1);
  const Dim& channels = c.shape(1)[0];
  if (dilation < 1 || dilation > INT16_MAX) invalid_model("its dilation is {}", dilation);
  if (!channels.is_number()) throw NotKnown();
  const auto channels_first = [&](const Item& x) {
    if (x && x.rank() < 3) invalid_model("its state has too few axes");
    return x && is_last ? k.transpose(Composer::reshape(x, {x.shape()[0], x.shape()[1], channels}), {0, 2, 1}) : x;
  };
  const auto as_given = [&](const Item& x) {
    Shape shape = c.shape(0);
    shape[1] = x.shape()[2];
    return is_last ? Composer::reshape(k.transpose(x, {0, 2, 1}), shape) : x;
  };
  const Item x = channels_first(k.input(0));
  const Dim reach = (c.shape(1)[2] - 1) * dilation;
  const Item past = c.has_input(3) ? channels_first(k.input(3)) : k.zeros(x.dtype(), {x.shape()[0], channels, reach});
  unify(past.shape().back(), reach, "the state's length and the kernel's reach");
  const Item all = k("Concat", {past, x}, {with("axis", 2)});
  const Item y =
      k("Conv", {all, k.input(1), k.input(2)}, {with("group", channels.value()), with("dilations", Dims{dilation})});
  k.set_output(as_given(c.choice("activation", {"none", "silu", "swish"}) == "none" ? y : silu(k, y)));
  k.set_output(as_given(k.slice(all, 2, x.shape()[2], x.shape()[2] + reach)), 1);
}

// These have the axes [batch, tokens, heads, size], and the state [batch, heads, key size, value size].
struct Recurrence {
  Item query, key, value;
  Item decay;  // a logarithm, for each head or for each place of a key
  Item rate;   // β
  Item state;
};

Item with_heads(Composer& k, const Item& x, const Dim& heads) {
  const Shape& shape = x.shape();
  if (shape[2] == heads) return x;
  if (!heads.is_number() || !shape[2].is_number()) throw NotKnown();
  if (shape[2].value() < 1 || heads.value() % shape[2].value() != 0)
    invalid_model("{} heads cannot share {}", heads.value(), shape[2].value());
  Dims picks(heads.value());
  for (int64_t head = 0; head < heads.value(); ++head) picks[head] = head / (heads.value() / shape[2].value());
  return k("Gather", {x, list(picks)}, {with("axis", 2)});
}

// For each token S ← exp(g)·S, then S ← S + k ⊗ β(v − Sᵀk), and the result is scale·Sᵀq. The rule says which terms
// there are. Gives the results, and leaves the last state in `r`.
Item recur(Composer& k, Recurrence& r) {
  ShapeContext& c = k.c;
  c.ignore("chunk_size");
  const std::string rule = c.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const Shape shape = r.value.shape();
  const Dim& heads = shape[2];
  const Dim depth = r.query.shape()[3];
  const Dim results = larger(heads, r.query.shape()[2]);
  if (!depth.is_number()) throw NotKnown();
  const double given_scale = c.number("scale", 0);
  const double scale = given_scale != 0 ? given_scale : 1 / std::sqrt(static_cast<double>(depth.value()));
  const Item query = with_heads(k, r.query, results);
  const Item key = with_heads(k, r.key, heads);
  if (!r.state) r.state = k.zeros(r.value.dtype(), {shape[0], heads, depth, shape[3]});
  r.state = Composer::reshape(r.state, {shape[0], heads, depth, shape[3]});
  if ((rule.contains("gated") && !r.decay) || (rule.contains("delta") && !r.rate))
    invalid_model("the rule {} lacks an input", rule);
  const bool computes = k.computes();
  std::vector<Item> outputs;
  for (int64_t token = 0; token < (computes ? shape[1].value() : 1); ++token) {
    // As [batch, heads, size, 1], or as a row.
    const auto at = [&](const Item& x, bool is_row = false) {
      const Shape& own = x.shape();
      const Shape wanted{own[0], own[2], is_row ? 1 : own[3], is_row ? own[3] : 1};
      return computes ? Composer::reshape(k.slice(x, 1, token, token + 1), wanted)
                      : Item(Type::tensor(x.dtype(), wanted), {});
    };
    if (rule.contains("gated")) r.state = k.settle(k("Mul", {r.state, k("Exp", {at(r.decay)})}));
    Item news = at(r.value, true);
    if (rule.contains("delta"))
      news = k.settle(k("Mul", {at(r.rate), k("Sub", {news, k("MatMul", {at(key, true), r.state})})}));
    r.state = k.settle(k("Add", {r.state, k("Mul", {at(key), news})}));
    const Item asked = Composer::reshape(at(query), {shape[0], heads, results / heads, depth});
    const Item output = k("Mul", {k("MatMul", {asked, r.state}), Composer::number(asked, scale)});
    outputs.push_back(k.settle(Composer::reshape(output, {shape[0], 1, results, shape[3]})));
  }
  const Shape whole{shape[0], shape[1], results, shape[3]};
  c.set_cost(6 * product(whole) * depth);
  return computes && !outputs.empty() ? k("Concat", outputs, {with("axis", 1)}) : k.zeros(r.value.dtype(), whole);
}

void compose_linear_attention(Composer& k) {
  ShapeContext& c = k.c;
  if (c.integer("state_window", 0) != 0) unsupported("the reference has it with one state");
  const int64_t heads = c.integer("kv_num_heads");
  const auto split = [&](size_t i, const Dim& count) {
    if (!c.has_input(i)) return Item();
    c.require_rank(i, 3, 3);
    if (count.is_number() && count.value() < 1) invalid_model("it has no heads");
    const Shape& shape = c.shape(i);
    return Composer::reshape(k.input(i), {shape[0], shape[1], count, shape[2] / count});
  };
  const Item query = split(0, c.integer("q_num_heads"));
  if (query.shape()[3] == 0) invalid_model("its heads are empty");
  c.require_rank(1, 3, 3);
  const bool has_one_rate = c.has_input(5) && product(c.shape(5)) == product(std::span(c.shape(1)).first(2));
  Recurrence r{query,           split(1, c.shape(1)[2] / query.shape()[3]), split(2, heads),
               split(4, heads), split(5, has_one_rate ? 1 : heads),         k.input(3)};
  const Item y = recur(k, r);
  k.set_output(Composer::reshape(y, {y.shape()[0], y.shape()[1], y.shape()[2] * y.shape()[3]}));
  k.set_output(r.state, 1);
}

// The same recurrence with its gates built in. Its state is transposed, and in float32.
void compose_gated_delta_net(Composer& k) {
  enum : uint8_t { kQuery, kKey, kValue, kLengths, kDecay, kRate, kState, kLogScale, kBias };
  ShapeContext& c = k.c;
  if (c.has_input(kLengths) || c.integer("state_update_capacity", 0) != 0 || c.has_output(2))
    unsupported("the reference has it for texts of one length, and with one state");
  if (c.has_input(kState) || !c.has_input(kKey) || c.rank(kQuery) < 4) c.require_rank(kState, 4, 4);
  c.require_rank(kQuery, 2, 4);
  const size_t leading = c.rank(kQuery) - (c.has_input(kKey) ? 2 : 1);
  const Dim batch = leading == 2 ? c.shape(kQuery)[0] : c.shape(kState)[0];
  if (batch == 0 || leading == 0 || leading > 2) invalid_model("its query does not split into texts");
  const Dim tokens = product(std::span(c.shape(kQuery)).first(leading)) / batch;
  const auto wide = [&](const Item& x) { return x && x.dtype() != DType::kFloat32 ? k.cast(x, DType::kFloat32) : x; };
  const auto in_heads = [&](const Item& x, const Dim& heads) {
    if (heads == 0 || tokens == 0) unsupported("it has no heads or no tokens");
    return x ? Composer::reshape(wide(x),
                                 {batch, tokens, heads,
                                  product(std::span(x.shape()).subspan(std::min<size_t>(leading, x.rank()))) / heads})
             : x;
  };
  Recurrence r{.state = c.has_input(kState) ? k.transpose(k.input(kState), {0, 1, 3, 2}) : Item()};
  if (c.has_input(kKey)) {
    for (const auto& [x, i] : {std::pair(&r.query, kQuery), {&r.key, kKey}, {&r.value, kValue}}) {
      c.require_rank(i, c.rank(kQuery), c.rank(kQuery));
      *x = in_heads(k.input(i), c.shape(i)[leading]);
    }
  } else {
    const Shape& state = c.shape(kState);
    if (state[3] == 0) invalid_model("its heads are empty");
    const Dim width = (c.shape(kQuery).back() - (state[1] * state[2])) / 2;
    r.query = in_heads(k.slice(k.input(kQuery), -1, 0, width), width / state[3]);
    r.key = in_heads(k.slice(k.input(kQuery), -1, width, 2 * width), width / state[3]);
    r.value = in_heads(k.slice(k.input(kQuery), -1, 2 * width, c.shape(kQuery).back()), state[1]);
  }
  const Dim heads = r.value.shape()[2];
  r.decay = in_heads(k.input(kDecay), heads);
  r.rate = in_heads(k.input(kRate), heads);
  if (c.choice("beta_activation", {"none", "sigmoid"}) == "sigmoid") r.rate = k.settle(k("Sigmoid", {r.rate}));
  const double lowest = c.number("gate_lower_bound", -5);
  if (const std::string gate = c.choice("gate_activation", {"none", "softplus", "qwen", "sigmoid", "kda"});
      gate != "none") {
    const Item speed = k("Exp", {Composer::reshape(k.input(kLogScale), {heads, 1})});
    const Item raw = k("Add", {r.decay, Composer::reshape(k.input(kBias), {heads, product(c.shape(kBias)) / heads})});
    r.decay = k.settle(gate == "softplus" || gate == "qwen"
                           ? k("Neg", {k("Mul", {speed, k("Softplus", {raw})})})
                           : k("Mul", {k("Sigmoid", {k("Mul", {speed, raw})}), Composer::number(raw, lowest)}));
  }
  for (Item* x : c.flag("qk_l2_norm") ? std::vector{&r.query, &r.key} : std::vector<Item*>()) {
    const Item squares = k("ReduceSumSquare", {*x, list({-1})});
    *x = k.settle(k("Div", {*x, k("Sqrt", {k("Add", {squares, Composer::number(squares, 1e-12)})})}));
  }
  const Item y = recur(k, r);
  Shape shape(std::from_range, std::span(c.shape(kQuery)).first(leading));
  shape.append_range(std::span(y.shape()).last(2));
  k.set_output(Composer::reshape(c.dtype(kQuery) == DType::kFloat32 ? y : k.settle(k.cast(y, c.dtype(kQuery))), shape));
  k.set_output(k.transpose(r.state, {0, 1, 3, 2}), 1);
}

// These two compute in float32, whatever their inputs are.
void compose_attention_gate(Composer& k) {
  const Item raw = k("Add", {k.cast(k.input(0), DType::kFloat32), k.input(1)});
  k.set_output(k.cast(k("Mul", {k.input(2), k("Softplus", {raw})}), k.c.dtype(0)));
  if (k.c.has_output(1)) k.set_output(k("Sigmoid", {k.input(3)}), 1);
}

void compose_gated_norm(Composer& k) {
  const auto wide = [&](size_t i) { return k.cast(k.input(i), DType::kFloat32); };
  const Dim width = product(k.c.shape(1));
  if (width == 0) invalid_model("its scale is empty");
  const Item rows = Composer::reshape(wide(0), {product(k.c.shape(0)) / width, width});
  const Item normed = k("RMSNormalization", {rows, wide(1)}, {with_number("epsilon", k.c.number("epsilon", 1e-5F))});
  const Item gate =
      k.c.choice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid" ? k("Sigmoid", {wide(2)}) : silu(k, wide(2));
  k.set_output(k.cast(k("Mul", {Composer::reshape(normed, k.c.shape(0)), gate}), k.c.dtype(0)));
}

void compose_gated_add(Composer& k) {
  if (k.c.has_input(3)) unsupported("the reference has it without a gate's weights");
  k.set_output(k("Add", {k.input(0), k("Mul", {k.input(1), k.input(2)})}));
}

const Register kGateOps{Kind::kCompute,
                        {
                            composite("com.microsoft.CausalConvWithState", 1, compose_causal_conv),
                            composite("com.microsoft.GatedAdd", 1, compose_gated_add),
                            composite("com.microsoft.GatedRMSNorm", 1, compose_gated_norm),
                            composite("com.microsoft.LinearAttentionGate", 1, compose_attention_gate),
                        }};

const Register kRecurrenceOps{Kind::kSteps,
                              {
                                  composite("com.microsoft.GatedDeltaNet", 1, compose_gated_delta_net),
                                  composite("com.microsoft.LinearAttention", 1, compose_linear_attention),
                              }};

}  // namespace
}  // namespace assay::ops
