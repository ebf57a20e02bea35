#include "assay/scenario/state.h"

#include <re2/re2.h>

#include <algorithm>
#include <ranges>

#include "assay/interp/inference.h"

namespace assay::scenario {
namespace {

// The words of a name, without those that say whether it comes before or after the run.
std::string without_tense(std::string_view name) {
  static const RE2 kTense(
      "(^| )(past key values|present key values|past|present|prev|previous|old|new|next|updated|initial|init|final|in|"
      "out|input|output)( |$)");
  static const RE2 kBreak("[^a-z0-9]+");
  static const RE2 kNext("(state)n$|^([hc]) ?[0nx]$");
  std::string words = lowercase(name);
  RE2::GlobalReplace(&words, kBreak, " ");
  while (RE2::Replace(&words, kTense, " ")) {
  }
  words = trim(words);
  RE2::Replace(&words, kNext, R"(\1\2)");
  return words;
}

// A transformer's `hidden_states` pass through it once.
bool sounds_like_state(std::string_view input, std::string_view output) {
  static const RE2 kWords("past|present|cache|memor|state|hidden|(^|[^a-z])(prev|next|new|[hc][0nx]?)([^a-z]|$)");
  const std::string both = lowercase(text("{} {}", input, output));
  return RE2::PartialMatch(both, kWords) && (!both.contains("hidden_states") || both.contains("past"));
}

bool is_batch(const Dim& dim) { return lowercase(dim.to_text()).contains("batch") || dim.to_text() == "B"; }

State named_state(const Graph& graph, const std::string& pair) {
  std::vector<std::string> names;
  for (const auto [index, output] : std::views::enumerate(graph.outputs)) {
    if (pair.starts_with(output->name + "="))
      return {&inputs::input_named(graph, pair.substr(output->name.size() + 1)), index};
    names.push_back(output->name);
  }
  throw Error(Cause::kBadInput, text("--carry {} does not start with an output of the model and \"=\"", pair),
              suggest(pair.substr(0, pair.find('=')), names, "write OUTPUT=INPUT; the outputs are " + abridge(names)));
}

// The width of a head follows from that of the queries, where the file only names it.
std::optional<int64_t> head_size(const Node& attention, const interp::Inference& types) {
  const bool is_packed = attention.inputs()[1] == nullptr;
  const auto heads = [&](const char* name) { return std::clamp<int64_t>(attention.integer_or(name, 1), 1, INT32_MAX); };
  const Shape shape = types.known(attention.inputs()[0]).type.shape.value_or(Shape());
  if (shape.empty() || !shape.back().is_number()) return std::nullopt;
  return shape.back().value() / (heads("num_heads") + (is_packed ? 2 * heads("kv_num_heads") : 0));
}

}  // namespace

bool continues(std::string_view input, std::string_view output) {
  return sounds_like_state(input, output) && without_tense(input) == without_tense(output);
}

std::vector<State> find_states(const Graph& graph, const inputs::ScenarioOptions& options) {
  std::vector<State> states;
  if (options.is_off()) return states;
  const auto may_fit = [&](const Value& input, size_t output) {
    const Type& type = graph.outputs[output]->type;
    return input.type.is_tensor() && (!type.is_tensor() || type.dtype == input.type.dtype) &&
           (!type.shape || !input.type.shape || type.shape->size() == input.type.shape->size());
  };
  for (const std::string& pair : options.carries) {
    const State state = named_state(graph, pair);
    if (std::ranges::contains(states, state.input, &State::input))
      bad_input("--carry feeds {} twice", state.input->name);
    if (!may_fit(*state.input, state.output.value_or(0)))
      bad_input("--carry {}: the output is {}, and the input {}", pair,
                graph.outputs[state.output.value_or(0)]->type.to_text(), state.input->type.to_text());
    states.push_back(state);
  }
  const std::vector<const Value*> required = graph.required_inputs();
  std::multimap<std::string, size_t> outputs;
  for (const auto [index, output] : std::views::enumerate(graph.outputs))
    outputs.emplace(without_tense(output->name), index);
  for (const Value* input : required.size() > 1 ? required : decltype(required)()) {
    if (std::ranges::contains(states, input, &State::input)) continue;
    const auto [first, last] = outputs.equal_range(without_tense(input->name));
    const auto found = std::find_if(first, last, [&](const auto& entry) {
      return sounds_like_state(input->name, graph.outputs[entry.second]->name) && may_fit(*input, entry.second) &&
             !std::ranges::contains(states, entry.second, &State::output);
    });
    if (found != last) {
      states.push_back({input, found->second});
    } else if (input->name.starts_with("past_key") && is_float(input->type.dtype)) {
      states.push_back({input});
    }
  }
  return states;
}

const Node* attention_on(const Value& input) {
  for (const auto& [node, index] : input.uses()) {
    if (node->op_name() == "com.microsoft.GroupQueryAttention" && (index == 3 || index == 4)) return node;
    if (node->is("Cast") && node->outputs()[0] != nullptr && node->outputs()[0]->uses().size() == 1) {
      const Use& next = node->outputs()[0]->uses()[0];
      if (next.node->op_name() == "com.microsoft.GroupQueryAttention") return next.node;
    }
  }
  return nullptr;
}

std::optional<size_t> growing_axis(const Value& input) {
  const Shape shape = input.type.shape.value_or(Shape());
  if (attention_on(input) != nullptr)
    return shape.size() == 4 && !shape[2].is_number() ? std::optional(2) : std::nullopt;
  std::vector<size_t> open;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string name = lowercase(shape[axis].to_text());
    if (shape[axis].is_number() || is_batch(shape[axis])) continue;
    if (name.contains("past") || name.contains("seq") || name.contains("len")) return axis;
    open.push_back(axis);
  }
  // Of axes with other names, the first is the batch.
  const size_t least =
      std::ranges::any_of(shape, is_batch) || (shape.size() >= 3 && shape[0] == 1 && open != std::vector<size_t>{1})
          ? 1
          : 2;
  return open.size() >= least ? std::optional(open[least - 1]) : std::nullopt;
}

EmptyStates::EmptyStates(const Model& model, std::span<const State> states, const std::map<std::string, Type>& types) {
  std::optional<interp::Inference> inferred;
  std::map<std::string, int64_t> head_sizes;  // by the name of their axis
  for (const Value* input : states | std::views::transform(&State::input)) {
    const std::optional<Shape> shape = types.contains(input->name) ? types.at(input->name).shape : input->type.shape;
    if (!shape) bad_input("the model does not say how many axes its state \"{}\" has", input->name);
    const Shape declared = input->type.shape.value_or(*shape);
    Form& form = forms_.emplace_back(input);
    const Node* attention = attention_on(*input);
    for (const auto [axis, dim, name] : std::views::zip(std::views::iota(size_t{0}), *shape, declared)) {
      int64_t& size = form.dims.emplace_back(dim.is_number() ? dim.value() : 0);
      if (axis == growing_axis(*input)) {
        const bool is_windowed = attention != nullptr && attention->integer_or("sliding_window_cache", 0) != 0;
        size = is_windowed ? std::max<int64_t>(attention->integer_or("local_window_size", 0), 0) : 0;
        if (attention != nullptr && !is_windowed) form.room_axis = axis;
      } else if (!name.is_number() && !form.batch_axis &&
                 (is_batch(name) || std::ranges::none_of(declared, is_batch))) {
        form.batch_axis = axis;
      } else if (!dim.is_number()) {
        if (attention != nullptr && axis == 3) {
          if (!inferred) inferred.emplace(model, interp::with_named_axes(*model.graph));
          if (const auto own = head_size(*attention, *inferred)) head_sizes[name.to_text()] = *own;
        }
        if (!head_sizes.contains(name.to_text()))
          throw Error(Cause::kBadInput,
                      text("the state \"{}\" is {}, and the size of its axis {} is not known", input->name,
                           input->type.to_text(), axis),
                      "give that with --shape, and --steps too");
        size = head_sizes.at(name.to_text());
      }
    }
  }
}

TensorMap EmptyStates::for_batch(int64_t batch, int64_t room) const {
  TensorMap states;
  for (auto [input, dims, batch_axis, room_axis] : forms_) {
    if (batch_axis) dims[*batch_axis] = batch;
    if (room_axis) dims[*room_axis] = room;
    states[input->name] = Tensor::zeros(input->type.dtype, dims);
  }
  return states;
}

}  // namespace assay::scenario
