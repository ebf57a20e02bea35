#pragma once

#include <optional>

#include "assay/inputs/options.h"

// The state of a model is what one run hands to the next: a cache of keys and values, or a recurrent state.
namespace assay::scenario {

struct State {
  const Value* input = nullptr;
  std::optional<size_t> output;  // None if another model gives it, as for the keys of cross-attention.
};

// The pairs that --carry names, and those that their names show: `past.0` and `present.0`, or `state` and `stateN`.
std::vector<State> find_states(const Graph& graph, const inputs::ScenarioOptions& options);

// Whether the output's name is that of the input's next value.
bool continues(std::string_view input, std::string_view output);

// The GroupQueryAttention that has the input as its cache, or null.
const Node* attention_on(const Value& input);

// The axis along which a cache gets a row for each token, if it is open.
std::optional<size_t> growing_axis(const Value& input);

// The states before the first run: zeros, or with no rows. A cache that may have unused rows gets `room` for so many.
// Throws if a size is not known.
class EmptyStates {
 public:
  EmptyStates(const Model& model, std::span<const State> states, const std::map<std::string, Type>& types);

  [[nodiscard]] TensorMap for_batch(int64_t batch, int64_t room = 0) const;

 private:
  struct Form {
    const Value* input;
    Dims dims;
    std::optional<size_t> batch_axis, room_axis;
  };

  std::vector<Form> forms_;
};

}  // namespace assay::scenario
