#include <utility>

#include "assay/base/text.h"
#include "assay/conform/recipe.h"
#include "assay/tensor/elements.h"

namespace assay::conform {
namespace {

using Op = const std::string&;
using enum DType;

int64_t code_of(DType dtype) { return std::to_underlying(dtype); }

void recurrent(Draft& d, Op op) {
  const int64_t gates = std::map<std::string, int64_t>{{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}.at(op);
  const std::string direction = d.pick({"forward", "reverse", "bidirectional"});
  const int64_t ways = direction == "bidirectional" ? 2 : 1;
  const Dims sizes = d.integers_between(4, 1, 3);  // steps, batch, inputs, hidden
  const int64_t rows = gates * sizes[3];
  const auto weights = [&](const Dims& dims) { return d.constant(d.ranged(dims, -1, 1)); };
  const auto state = [&] { return d.maybe() ? d.input(d.ranged({ways, sizes[1], sizes[3]}, -1, 1)) : nullptr; };
  std::vector inputs{d.input(d.data({sizes[0], sizes[1], sizes[2]})),
                     weights({ways, rows, sizes[2]}),
                     weights({ways, rows, sizes[3]}),
                     d.maybe() ? weights({ways, 2 * rows}) : nullptr,
                     d.maybe() ? d.input(d.ranged({sizes[1]}, 1, static_cast<double>(sizes[0]), kInt32)) : nullptr,
                     state()};
  if (op == "LSTM") inputs.append_range(std::vector{state(), d.maybe() ? weights({ways, 3 * sizes[3]}) : nullptr});
  d.node(op, inputs,
         {{"hidden_size", sizes[3]},
          direction == "forward" ? Attributes::value_type() : std::pair("direction", direction),
          d.optional("linear_before_reset", {1})},
         d.between(1, op == "LSTM" ? 3 : 2));
}

void attention(Draft& d, Op op) {
  const Dims sizes = d.integers_between(4, 1, 3);  // batch, heads, queries, keys
  const int64_t width = d.pick({2, 4, 8});
  const Dims keys{sizes[0], sizes[1], sizes[3], width};
  d.node(op,
         {d.input(d.data({sizes[0], sizes[1] * d.between(1, 2), sizes[2], width})), d.input(d.ranged(keys, -1, 1)),
          d.input(d.ranged(keys, -1, 1)), d.maybe() ? d.input(d.ranged({sizes[2], sizes[3]}, -2, 0)) : nullptr},
         {d.optional("is_causal", {1}), d.optional("scale", {0.25}), d.optional("softcap", {2.0})});
}

void rotary(Draft& d, Op op) {
  const Dims sizes = d.integers_between(3, 1, 3);  // batch, heads, length
  const bool has_positions = d.maybe();
  const Dims table = has_positions ? Dims{6, 2} : Dims{sizes[0], sizes[2], 2};
  const bool is_partial = d.maybe();
  d.node(op,
         {d.input(d.data({sizes[0], sizes[1], sizes[2], is_partial ? 8 : 4})), d.operand(d.ranged(table, -1, 1)),
          d.operand(d.ranged(table, -1, 1)),
          has_positions ? d.input(d.ranged({sizes[0], sizes[2]}, 0, 5, kInt64)) : nullptr},
         {d.optional("interleaved", {1}), {"rotary_embedding_dim", int64_t{is_partial ? 4 : 0}}});
}

void fourier(Draft& d, Op op) {
  const int64_t length = d.pick({2, 4, 3, 8, 6, 13, 16});
  const int64_t parts = d.between(1, 2);
  if (op == "STFT") {
    Value* window = d.maybe() ? d.operand(d.ranged({length}, 0, 1)) : nullptr;
    d.node(op,
           {d.input(d.data({d.between(1, 2), length + d.between(0, 9), parts})),
            d.scalar(d.pick({1.0, 2.0, 3.0}), kInt64), window, d.scalar(static_cast<double>(length), kInt64)},
           {{"onesided", parts == 1 ? d.between(0, 1) : 0}});
    return;
  }
  Value* other_length = d.maybe() ? d.scalar(d.pick({4.0, 5.0, 16.0}), kInt64) : nullptr;
  d.node(op, {d.input(d.data({d.between(1, 2), length, parts})), other_length},
         {parts == 1 && d.maybe() ? d.optional("onesided", {1}) : d.optional("inverse", {1})});
}

void control(Draft& d, Op op) {
  Value* x = d.input(d.data({2, 3}));
  Value* truth = d.input(d.data({}, kBool));
  const auto body = [&](const std::string& source) { return body_from(source, d.type()); };
  if (op == "If") {
    const auto branch = [&](const std::string& output) {
      const std::shared_ptr<Graph> graph = body(text("() => (T[2] {0}) {{ {0} = Constant<value_int = 0>() }}", output));
      graph->nodes()[0]->attributes = {{"value", StoredTensor{d.data({2})}}};
      return graph;
    };
    d.node(op, {truth}, {{"then_branch", branch("one")}, {"else_branch", branch("other")}});
  } else if (op == "Loop") {
    d.node(op, {d.operand(scalar_of(kInt64, d.pick({1.0, 3.0, 0.0}))), truth, x},
           {{"body", body("(int64 i, bool go, T[2,3] s) => (bool on, T[2,3] t, T[2,3] each) "
                          "{ on = Identity(go) t = Add(s, s) each = Identity(s) }")}},
           2);
  } else {
    d.node(op, {d.input(d.data({3})), x},
           {{"body", body("(T[3] s, T[3] row) => (T[3] t, T[3] each) { t = Sub(row, s) each = Identity(t) }")},
            {"num_scan_inputs", int64_t{1}},
            d.optional("scan_input_directions", {Dims{1}}),
            d.optional("scan_output_directions", {Dims{1}}),
            d.optional("scan_output_axes", {Dims{1}, Dims{-1}})},
           2);
  }
}

// Sequences stay inside the graph, since most engines take and return only tensors.
void sequence(Draft& d, Op op) {
  const Dims dims = d.dims(1, 2);
  const auto item = [&] { return d.input(d.data(dims)); };
  const auto position = [&] { return d.scalar(d.pick({0.0, 1.0, -1.0, -2.0}), kInt64); };
  const auto optional_position = [&] { return d.maybe() ? position() : nullptr; };
  Value* items = nullptr;
  if (op == "SplitToSequence") {
    items = d.node(op, {item(), d.maybe() ? d.scalar(2, kInt64) : nullptr}, {d.flag("keepdims")});
  } else if (op == "SequenceEmpty") {
    items = d.node("SequenceInsert", {d.node(op, {}, {{"dtype", code_of(d.type())}}), item()});
  } else {
    items = d.node("SequenceConstruct", {item(), item(), item()});
  }
  if (op == "SequenceInsert") items = d.node(op, {items, item(), optional_position()});
  if (op == "SequenceErase") items = d.node(op, {items, optional_position()});
  if (op == "SequenceMap") {
    const char* shape = dims.size() == 1 ? "a" : "a,b";
    items = d.node(op, {items},
                   {{"body", body_from(text("(T[{0}] s) => (T[{0}] t) {{ t = Identity(s) }}", shape), d.type())}});
  }
  if (op == "SequenceAt" || op == "SequenceLength") {
    d.node(op, {items, op == "SequenceAt" ? position() : nullptr});
  } else {
    d.node("ConcatFromSequence", {items}, {{"axis", d.pick<int64_t>({0, -1})}, d.optional("new_axis", {1})});
  }
}

void draw(Draft& d, Op op) {
  const Dims dims{d.pick({2, 500}), 4};
  std::vector<Value*> inputs;
  if (op.ends_with("Like") || !op.starts_with("Random"))
    inputs.push_back(d.input(d.ranged(dims, 0, d.pick({1.0, 0.2}))));
  d.node(op, inputs,
         {{"shape", dims},
          inputs.empty() ? Attributes::value_type("dtype", code_of(d.type())) : Attributes::value_type(),
          d.optional("mean", {3.0}),
          d.optional("scale", {2.0}),
          d.optional("low", {-1.0}),
          d.optional("high", {4.0}),
          d.optional("sample_size", {5})});
}

void on_strings(Draft& d, Op op) {
  d.node(op, {d.input(d.data({d.size()}))},
         {{"pattern", std::string(d.pick({"a.*", "[A-Z] c", "\\w+"}))},
          d.optional("delimiter", {" ", "b"}),
          d.optional("maxsplit", {1}),
          d.optional("case_change_action", {"LOWER"}),
          d.optional("stopwords", {std::vector<std::string>{"a"}}),
          {"locale", std::string("C")}},
         op == "StringSplit" ? 2 : 1);
}

const Recipes kStructuredRecipes{
    {"GRU LSTM RNN", recurrent},
    {"Attention", attention},
    {"RotaryEmbedding", rotary},
    {"DFT STFT", fourier},
    {"BlackmanWindow HammingWindow HannWindow",
     [](Draft& d, Op op) {
       d.node(op, {d.input(scalar_of(kInt64, d.pick({2.0, 5.0, 16.0})))},
              {{"output_datatype", code_of(d.type())}, d.flag("periodic"), d.optional("alpha", {0.5})});
     },
     Recipe::kOutput,
     {kFloat32, kFloat16, kBfloat16, kFloat64}},
    {"MelWeightMatrix",
     [](Draft& d, Op op) {
       d.node(op,
              {d.input(scalar_of(kInt64, d.pick({2.0, 8.0}))), d.scalar(d.pick({16.0, 64.0}), kInt64),
               d.scalar(8192, kInt64), d.scalar(d.pick({0.0, 100.0}), kFloat32), d.scalar(4000, kFloat32)},
              {{"output_datatype", code_of(d.type())}});
     },
     Recipe::kOutput,
     {kFloat32, kFloat16, kFloat64}},
    {"If Loop Scan", control, Recipe::kOutput, {kFloat32, kFloat16, kInt32, kInt64}},
    {"ConcatFromSequence SequenceAt SequenceConstruct SequenceErase SequenceInsert SequenceLength SequenceMap "
     "SplitToSequence",
     sequence,
     0,
     {kFloat32, kFloat16, kInt64}},
    {"SequenceEmpty", sequence, Recipe::kOutput, {kFloat32, kFloat16, kInt64}},
    {"Optional OptionalGetElement OptionalHasElement",
     [](Draft& d, Op op) {
       d.node(op == "Optional" ? "OptionalGetElement" : op, {d.node("Optional", {d.input(d.data(d.dims(0, 2)))})});
     },
     0,
     {kFloat32, kInt64}},
    {"Bernoulli Multinomial RandomNormalLike RandomUniformLike", draw, 0, {kFloat32, kFloat16, kFloat64}},
    {"RandomNormal RandomUniform", draw, Recipe::kOutput},
    {"RegexFullMatch StringNormalizer StringSplit", on_strings},
    {"TfIdfVectorizer",
     [](Draft& d, Op op) {
       d.node(op, {d.input(d.ranged({d.between(1, 2), d.between(2, 9)}, 1, 4))},
              {{"mode", std::string(d.pick({"TF", "IDF", "TFIDF"}))},
               {"min_gram_length", d.between(1, 2)},
               {"max_gram_length", int64_t{2}},
               {"max_skip_count", d.between(0, 2)},
               {"ngram_counts", Dims{0, 2}},
               {"ngram_indexes", Dims{0, 1, 2, 3}},
               {"pool_int64s", Dims{1, 2, 1, 2, 3, 4}}});
     },
     0,
     {kInt32, kInt64}},
};

}  // namespace
}  // namespace assay::conform
