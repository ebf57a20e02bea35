#include "assay/scenario/decoder.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "assay/inputs/companions.h"
#include "assay/inputs/limits.h"
#include "assay/inputs/made_up.h"
#include "assay/io/model_file.h"
#include "assay/kernels/vec.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::scenario {
namespace {

// The axis on which a cache of fixed size differs from its output, if it does.
std::optional<int64_t> shifting_axis(const Shape& input, const Shape& output) {
  if (input.size() != output.size()) return std::nullopt;
  for (const auto [axis, own, other] : std::views::zip(std::views::iota(int64_t{0}), input, output)) {
    if (axis > 0 && own.is_number() && own != other && (other.is_number() || axis + 2 == std::ssize(input)))
      return axis;
  }
  return std::nullopt;
}

// Such a model gives only its new rows, or the old with the new. Its application keeps the last ones.
bool shifts_cache(const Decoder& decoder) {
  return std::ranges::any_of(decoder.states, [&](const State& state) {
    return state.output && attention_on(*state.input) == nullptr &&
           shifting_axis(state.input->type.shape.value_or(Shape()),
                         decoder.model.graph->outputs[*state.output]->type.shape.value_or(Shape()));
  });
}

Tensor next_state(const Value& input, const Tensor& before, const Tensor& output) {
  const std::optional<int64_t> axis = shifting_axis(input.type.shape.value_or(Shape()), shape_of(output.dims()));
  if (!axis || !before) return output;
  const Tensor all = concatenate(std::array{convert(before, output.dtype()), output}, *axis);
  const int64_t count = all.dims()[*axis];
  return take_along(all, *axis, Dims(std::from_range, std::views::iota(count - before.dims()[*axis], count)));
}

// GroupQueryAttention takes the count of a row's tokens for the place of its last, so its padding comes after them.
bool pads_right(const Decoder& decoder) {
  return std::ranges::any_of(decoder.states, [](const State& state) { return attention_on(*state.input) != nullptr; });
}

}  // namespace

size_t result_among(const Graph& graph, std::span<const State> states) {
  const auto is_state = [&](size_t i) { return std::ranges::contains(states, i, &State::output); };
  return std::ranges::max(std::views::iota(size_t{0}, graph.outputs.size()), {}, [&](size_t i) {
    return std::pair(!is_state(i), lowercase(graph.outputs[i]->name).contains("logit"));
  });
}

bool gives_token_scores(const Graph& graph, std::span<const State> states) {
  const Value& output = *graph.outputs[result_among(graph, states)];
  return is_integer(token_input(graph)->type.dtype) && is_float(output.type.dtype) &&
         !lowercase(output.name).contains("hidden");
}

Decoder::Decoder(Model decoder, std::vector<State> its_states, std::map<std::string, Type> its_types)
    : model(std::move(decoder)),
      tokens(*token_input(*model.graph)),
      types(std::move(its_types)),
      states(std::move(its_states)),
      empty_states(model, states, types),
      config(TextConfig::of(model)),
      result(result_among(*model.graph, states)) {
  if (const Path first = inputs::prefill_model_beside(model.origin); !first.empty() && !states.empty()) {
    prefill_model = io::load_in_order(first);
    if (token_input(*prefill_model->graph) == nullptr) bad_input("{} reads no tokens", first.string());
  }
  for (const State& state : states) {
    if (!state.output && !prefill_model)
      throw Error(Cause::kBadInput, text("no output continues the input \"{}\"", state.input->name),
                  "name one with --carry, or put the decoder_model.onnx that gives it beside the model");
  }
  if (const int64_t count = fixed_size(tokens, 1); count > 1 && !states.empty())
    throw Error(Cause::kBadInput, text("the model reads {} tokens in each run, so it makes no steps of one", count),
                "export it with an open length");
}

bool Decoder::fits(const Model& model, std::span<const State> states) {
  const Value* tokens = token_input(*model.graph);
  if (tokens == nullptr || model.graph->outputs.size() <= states.size()) return false;
  if (!states.empty()) return true;
  const auto is_cache = [](const Value* output) { return output->name.starts_with("present"); };
  return fixed_size(*tokens, 1) == 0 &&
         (std::ranges::any_of(model.graph->outputs, is_cache) || TextConfig::of(model).is_causal);
}

int64_t Decoder::longest() const {
  int64_t most = config.most_positions.value_or(INT32_MAX);
  const auto limit = [&](int64_t size) { most = size > 0 ? std::min(most, size) : most; };
  for (const Value* input : model.graph->required_inputs()) {
    if (is_text_mask(*input)) limit(fixed_size(*input, -1));
  }
  for (const State& state : states) {
    const Node* attention = attention_on(*state.input);
    if (attention != nullptr && attention->integer_or("sliding_window_cache", 0) == 0)
      limit(fixed_size(*state.input, 2));
  }
  return most;
}

int64_t window_of(const Model& model) {
  const Group nodes(std::from_range, all_nodes(*model.graph));
  int64_t widest = inputs::size_that_reaches(model, nodes);
  for (const Node* node : nodes) {
    for (const char* name : {"local_window_size", "left_window_size"})
      widest = std::max(widest, std::min<int64_t>(node->integer_or(name, 0), INT32_MAX));
  }
  return widest;
}

Generation::Generation(const Decoder& decoder, const TensorMap& others, int64_t rows, int64_t room)
    : decoder_(decoder), reading_{.mask = std::vector<Tokens>(rows), .ends_fixed_mask = shifts_cache(decoder)} {
  for (const auto& [name, tensor] : others) {
    const auto& declared = decoder.first_model().graph->inputs;
    const auto input = std::ranges::find(declared, name, &Value::name);
    const bool has_rows = input != declared.end() && tensor.is_array() && tensor.rank() > 0 && tensor.dims()[0] == 1 &&
                          fixed_size(**input, 0) == 0;
    others_[name] = has_rows && rows > 1 ? inputs::resized(tensor, 0, rows) : tensor;
  }
  const bool stays = room > 0 && !reading_.ends_fixed_mask;
  const auto is_in_place = [](const State& state) {
    return std::ranges::all_of(state.input->uses(),
                               [&](const Use& use) { return use.node == attention_on(*state.input); });
  };
  const bool has_room = stays && std::ranges::all_of(decoder.states, [&](const State& state) {
                          return attention_on(*state.input) == nullptr || is_in_place(state);
                        });
  states_ = decoder.empty_states.for_batch(rows, has_room ? room : 0);
  for (const State& state : decoder.states) {
    if (stays && state.output)
      carried_.push_back(
          {decoder.model.graph->outputs[*state.output]->name, state.input->name, has_room && is_in_place(state)});
  }
}

Reading Generation::reading_of(std::vector<Tokens> tokens) const {
  Reading next = reading_;
  tokens.resize(next.mask.size(), Tokens(tokens[0]));
  // With no cache, it reads the whole text again.
  for (const auto [row, before, mask] : std::views::zip(tokens, next.tokens, next.mask)) {
    if (!decoder_.states.empty()) break;
    row.insert(row.begin(), before.end() - std::ranges::count(mask, 1), before.end());
    mask.clear();
  }
  const size_t length = std::ranges::max(tokens, {}, &Tokens::size).size();
  for (const auto [row, mask] : std::views::zip(tokens, next.mask)) {
    const size_t padding = length - row.size();
    const bool is_right = pads_right(decoder_);
    mask.insert(mask.end(), is_right ? row.size() : padding, is_right ? 1 : 0);
    mask.insert(mask.end(), is_right ? padding : row.size(), is_right ? 0 : 1);
    row.insert(is_right ? row.end() : row.begin(), padding, int64_t{row[0]});
  }
  next.tokens = std::move(tokens);
  return next;
}

Turn Generation::turn_for(const Reading& reading) const {
  Turn turn{reading.past() == 0 ? &decoder_.first_model() : &decoder_.model};
  turn.feeds = feeds_for(*turn.model->graph, reading);
  for (const Value* input : turn.model->graph->inputs) {
    for (const TensorMap* source : {&others_, &states_}) {
      if (const auto found = source->find(input->name); found != source->end()) turn.feeds[input->name] = found->second;
    }
  }
  return turn;
}

TensorMap Generation::feeds_to_read(std::vector<Tokens> tokens) const {
  return turn_for(reading_of(std::move(tokens))).feeds;
}

void Generation::read(std::vector<Tokens> tokens, const Run& run) {
  if (tokens[0].size() > 1 && !decoder_.can_prefill()) {
    for (size_t i = 0; i < tokens[0].size(); ++i)
      read({std::from_range, tokens | std::views::transform([&](const Tokens& row) { return Tokens{row.at(i)}; })},
           run);
    return;
  }
  reading_ = reading_of(std::move(tokens));
  last_ = turn_for(reading_);
  last_.outputs = run(*last_.model, last_.feeds, last_.model == &decoder_.model ? carried_ : decltype(carried_)());
  keep_states();
}

void Generation::keep_states() {
  for (const State& state : decoder_.states) {
    std::optional<size_t> place = state.output;
    if (last_.model != &decoder_.model) {
      const std::vector<Value*>& outputs = last_.model->graph->outputs;
      place =
          std::ranges::find_if(outputs, [&](const Value* each) { return continues(state.input->name, each->name); }) -
          outputs.begin();
      if (place == outputs.size())
        bad_input("{} gives nothing for \"{}\"", last_.model->origin.string(), state.input->name);
    }
    if (!place) continue;
    const Tensor& output = last_.outputs.at(*place);
    // The engine has kept one that it does not give, and a merged decoder gives no rows for one that has not changed.
    if (!output) states_.erase(state.input->name);
    if (output.is_array() && output.size() > 0)
      states_[state.input->name] = next_state(*state.input, states_[state.input->name], output);
  }
}

void Generation::stretch_to(int64_t length) {
  for (const State& state : decoder_.states) {
    const std::optional<size_t> axis = growing_axis(*state.input);
    const Node* attention = attention_on(*state.input);
    Tensor& cache = states_.at(state.input->name);
    if (axis && cache.dims()[*axis] == std::ssize(reading_.mask[0]) && !state.input->name.contains("encoder") &&
        (attention == nullptr || attention->integer_or("sliding_window_cache", 0) == 0))
      cache = inputs::resized(cache, static_cast<int64_t>(*axis), length);
  }
  for (Tokens& row : reading_.mask) row.resize(length, 1);
}

Tensor Generation::result(int64_t row, int64_t back) const {
  const Tensor& all = last_.outputs.at(last_.model == &decoder_.model ? decoder_.result : 0);
  const int64_t rows = std::ssize(reading_.mask);
  if (!all.is_array() || !is_numeric(all.dtype()) || all.size() == 0 || all.rank() == 0 ||
      all.size() % (rows * all.dims().back()) != 0)
    invalid_model("its result is {}, which has nothing for each token", all.type_text());
  const int64_t width = all.dims().back();
  const int64_t places = all.size() / rows / width;
  const Tokens& mask = reading_.mask[row];
  const int64_t after = std::ranges::find(mask.rbegin(), mask.rend(), 1) - mask.rbegin();
  if (back >= places) return {};
  return take_blocks(all, Dims{(row * places) + std::max<int64_t>(places - 1 - after - back, 0)}, width, {width});
}

int64_t next_token(const Tensor& scores, Random* random) {
  constexpr double kTemperature = 0.9;
  const std::vector<double> values = numbers_of(scores);
  int64_t best = 0;
  // With the highest score in a variable, no comparison waits for a load.
  double highest = -std::numeric_limits<double>::infinity();
  for (const auto [token, score] : std::views::enumerate(values)) {
    if (score > highest) [[unlikely]] {
      highest = score;
      best = token;
    }
  }
  if (random == nullptr) return best;
  std::vector<double> odds(values.size());
  for (size_t at = 0; at < values.size(); at += kernels::kPiece) {
    const size_t count = std::min<size_t>(kernels::kPiece, values.size() - at);
    exp((kernels::Vec::view(std::span(values).subspan(at, count)) - values[best]) / kTemperature)
        .copy_to(std::span(odds).subspan(at, count));
  }
  double left = random->uniform() * std::ranges::fold_left(odds, 0.0, std::plus{});
  for (const auto [token, own] : std::views::enumerate(odds)) {
    left -= own;
    if (left < 0) return token;
  }
  return best;
}

}  // namespace assay::scenario
