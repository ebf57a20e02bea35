#include <algorithm>
#include <map>
#include <ranges>

#include "assay/ops/mapping.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/strings.h"

// TfIdfVectorizer
namespace assay::ops {
namespace {

Dims tokens_of(const Tensor& x) { return integers_of(x.dtype() == DType::kString ? addresses_of(x) : x); }

Dims pool_of(EvalContext& c) {
  const bool of_strings = c.dtype(0) == DType::kString;
  c.ignore(of_strings ? "pool_int64s" : "pool_strings");
  return of_strings ? tokens_of(vector_of_strings(c.strings("pool_strings"))) : c.integers("pool_int64s");
}

// Each n-gram's place in a row of the output. The pool lists those of length 1, then those of length 2, and so on.
std::map<Dims, int64_t> places_of(EvalContext& c) {
  const Dims pool = pool_of(c);
  const Dims indexes = c.integers("ngram_indexes");
  Dims starts = c.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (!std::ranges::is_sorted(starts) || starts[0] < 0) invalid_model("ngram_counts does not divide its pool");
  std::map<Dims, int64_t> places;
  size_t next = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t at = starts[length - 1]; at + length <= starts[length]; at += length) {
      if (next == indexes.size()) invalid_model("it has more n-grams than ngram_indexes");
      places.emplace(Dims(std::from_range, std::span(pool).subspan(at, length)), indexes[next++]);
    }
  }
  return places;
}

void infer_ngrams(ShapeContext& c) {
  c.require_rank(0, 1, 2);
  const Dims indexes = c.integers("ngram_indexes");
  if (indexes.empty() || std::ranges::min(indexes) < 0) invalid_model("ngram_indexes cannot be {}", to_text(indexes));
  Shape shape = c.shape(0);
  shape.back() = Dim(std::ranges::max(indexes)) + 1;
  c.set_type(DType::kFloat32, shape);
}

Tensor count_ngrams(EvalContext& c) {
  const std::map<Dims, int64_t> places = places_of(c);
  const Dims tokens = tokens_of(c.input(0).values);
  const int64_t width = c.dims(0).back();
  const int64_t shortest = c.integer("min_gram_length");
  const int64_t longest = std::min(c.integer("max_gram_length"), std::ssize(c.integers("ngram_counts")));
  const int64_t widest_step = std::clamp<int64_t>(c.integer("max_skip_count"), 0, width) + 1;
  Tensor counts = Tensor::zeros(DType::kFloat64, c.output_dims());
  for (int64_t start = 0; start < std::ssize(tokens); ++start) {
    const int64_t row = start / width;
    for (int64_t step = 1; step <= widest_step; ++step) {
      Dims gram;
      for (int64_t at = start; at < (row + 1) * width && std::ssize(gram) < longest; at += step) {
        gram.push_back(tokens[at]);
        const auto found = places.find(gram);
        // A single token counts once, whatever the step.
        if (found == places.end() || std::ssize(gram) < shortest || (gram.size() == 1 && step > 1)) continue;
        ++counts.mutable_data<double>()[row * counts.dims().back() + found->second];
      }
    }
  }
  return counts;
}

void evaluate_ngrams(EvalContext& c) {
  const std::string mode = c.choice("mode", {"TF", "IDF", "TFIDF"});
  const Tensor counts = count_ngrams(c);
  require_memory_for(byte_size(DType::kFloat64, counts.dims().back()));
  std::vector<double> weights(counts.dims().back(), 1);
  const std::vector<float> listed = c.has("weights") ? c.numbers("weights") : std::vector<float>();
  for (const auto [place, weight] : std::views::zip(c.integers("ngram_indexes"), listed)) {
    if (mode != "TF") weights[place] = weight;
  }
  const std::array inputs{Estimate(counts), Estimate(tensor_of(DType::kFloat64, {std::ssize(weights)}, weights))};
  c.set_output(map_elements(inputs, DType::kFloat32, counts.dims(), c.rounding(),
                            [&](std::span<const Approx> x) { return (mode == "IDF" ? min(x[0], 1) : x[0]) * x[1]; }));
}

const Register kNgramsOps{
    Kind::kCompute, {{.name = "TfIdfVectorizer", .since = 9, .infer = infer_ngrams, .evaluate = evaluate_ngrams}}};

}  // namespace
}  // namespace assay::ops
