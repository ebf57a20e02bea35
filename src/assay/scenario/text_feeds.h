#pragma once

#include "assay/ir/graph.h"
#include "assay/scenario/tokenizer.h"

// The inputs of a language model that follow from its text: tokens, masks, positions and lengths.
namespace assay::scenario {

// What a model reads in one run. Each row is one text.
struct Reading {
  std::vector<Tokens> tokens;    // the new ones, padded to one length
  std::vector<Tokens> mask;      // for all places so far, the new ones included: 1 for a token, and 0 for padding
  bool ends_fixed_mask = false;  // In a mask of fixed length, they take the last places and not the first.

  [[nodiscard]] int64_t fresh() const { return std::ssize(tokens[0]); }
  [[nodiscard]] int64_t past() const { return std::ssize(mask[0]) - fresh(); }
};

// The input that takes token ids, or else their embeddings. Null if there is none.
const Value* token_input(const Graph& graph);

bool is_text_mask(const Value& input);
bool is_positions(const Value& input);
// Whether feeds_for() gives the input.
bool follows_from_text(const Value& input);

// Embeddings are random, and the same for each id.
TensorMap feeds_for(const Graph& graph, const Reading& reading);

// The size of an input's axis, or 0 if it is open. -1 is the last.
int64_t fixed_size(const Value& input, int64_t axis);

}  // namespace assay::scenario
