#pragma once

#include "assay/base/random.h"
#include "assay/scenario/runs.h"
#include "assay/scenario/state.h"
#include "assay/scenario/text_config.h"
#include "assay/scenario/text_feeds.h"

// A decoder reads tokens and keeps a cache. Its first run, the prefill, reads a prompt, and each step one more token.
namespace assay::scenario {

// The output that has the scores of the next token, or else the first that is no state. The graph must have one.
size_t result_among(const Graph& graph, std::span<const State> states);
// The graph must have a token_input().
bool gives_token_scores(const Graph& graph, std::span<const State> states);

// The widest sliding window, or any other limit on positions in the graph. 0 if there is none.
int64_t window_of(const Model& model);

struct Decoder {
  // The model must have a token_input(). Throws if it cannot be started.
  Decoder(Model decoder, std::vector<State> its_states, std::map<std::string, Type> its_types);

  // Whether the model reads tokens, and has a cache or is known to give the next token.
  static bool fits(const Model& model, std::span<const State> states);

  Model model;
  const Value& tokens;
  std::map<std::string, Type> types;  // of its inputs, with the sizes that the user gave
  std::vector<State> states;
  EmptyStates empty_states;
  std::optional<Model> prefill_model;  // if the model itself only makes steps
  TextConfig config;
  size_t result = 0;  // see result_among()

  [[nodiscard]] const Model& first_model() const { return prefill_model ? *prefill_model : model; }
  // Whether one run can read several tokens.
  [[nodiscard]] bool can_prefill() const { return fixed_size(*token_input(*first_model().graph), 1) == 0; }
  [[nodiscard]] bool has_scores() const { return gives_token_scores(*model.graph, states); }
  [[nodiscard]] int64_t least_batch() const { return std::max<int64_t>(fixed_size(tokens, 0), 1); }
  // How many tokens a text may have.
  [[nodiscard]] int64_t longest() const;
  [[nodiscard]] int64_t window() const { return window_of(model); }
};

// One run.
struct Turn {
  const Model* model = nullptr;
  TensorMap feeds;
  std::vector<Tensor> outputs;
};

// Some texts that a decoder reads side by side.
class Generation {
 public:
  // `others` has the inputs that follow neither from the text nor from the state, for one row. With `room`, the cache
  // stays in the engine, and is made for that many tokens.
  Generation(const Decoder& decoder, const TensorMap& others, int64_t rows, int64_t room = 0);

  // Reads more tokens for each row, or the same ones for all. Only the first call may have rows of unequal length.
  void read(std::vector<Tokens> tokens, const Run& run);
  // The inputs of such a run, which is not made.
  [[nodiscard]] TensorMap feeds_to_read(std::vector<Tokens> tokens) const;
  // Acts as if it had read that many tokens, by repeating the rows of the cache.
  void stretch_to(int64_t length);

  // The last run. If that failed, it has no outputs.
  [[nodiscard]] const Turn& last() const { return last_; }
  // The decoder's result for the last token of a row, or for one further `back`. Empty if it gives none for that.
  [[nodiscard]] Tensor result(int64_t row = 0, int64_t back = 0) const;

 private:
  [[nodiscard]] Reading reading_of(std::vector<Tokens> tokens) const;
  [[nodiscard]] Turn turn_for(const Reading& reading) const;
  void keep_states();

  const Decoder& decoder_;
  TensorMap others_, states_;
  std::vector<engines::Carry> carried_;
  Reading reading_;
  Turn last_;
};

// The token with the highest score. With `random`, one that is drawn by the scores.
int64_t next_token(const Tensor& scores, Random* random = nullptr);

}  // namespace assay::scenario
