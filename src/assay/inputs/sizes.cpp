#include "assay/inputs/sizes.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/base/error.h"
#include "assay/inputs/generate.h"
#include "assay/inputs/options.h"
#include "assay/interp/inference.h"

namespace assay::inputs {
namespace {

using interp::Types;

struct Guess {
  int64_t batch, length, side;  // `side` is for the height and width of an image
};

// The first that fits is taken. A transformer for images needs the size that it was trained at.
constexpr auto kGuesses = std::to_array<Guess>({
    {1, 16, 64},
    {1, 128, 224},
    {1, 512, 256},
    {1, 77, 384},
    {1, 3000, 512},
    {1, 1, 32},
    {1, 16000, 640},
    {2, 16, 64},
    {128, 16, 64},
    {1024, 16, 64},
});

// An input with so many dynamic axes gets this size for each, or it would not fit in memory.
constexpr int64_t kManyAxes = 6;
constexpr int64_t kSizeOfManyAxes = 3;

// There are fewer bags than ids, so that none is empty.
constexpr int64_t kBags = 4;

// Each axis that is tried alone costs a pass over the model.
constexpr size_t kMostAxesTried = 16;

// Sizes that replace the guessed ones. An axis goes by its name, or if it has none by its guessed size, since axes that
// were guessed alike may have to agree.
using Changes = std::map<std::string, int64_t>;

bool is_read_time_first(const Value& input) {
  return std::ranges::any_of(input.uses(), [](const Use& use) {
    const Node& node = *use.node;
    return use.index == 0 && (node.is("RNN") || node.is("GRU") || node.is("LSTM")) && node.integer_or("layout", 0) == 0;
  });
}

bool mentions(const Dim& dim, std::string_view word) { return lowercase(dim.to_text()).contains(word); }

// The size that the weights of a first layer demand of an axis.
std::optional<int64_t> size_from_weights(const Value& input, size_t axis, size_t rank) {
  for (const auto& [node, index] : input.uses()) {
    const Value* second = index == 0 && node->inputs().size() > 1 ? node->inputs()[1] : nullptr;
    const Tensor* weights = second != nullptr ? second->constant() : nullptr;
    if (weights == nullptr || weights->rank() < 2) continue;
    const auto setting = [&](std::string_view name, int64_t fallback) {
      return std::clamp<int64_t>(node->integer_or(name, fallback), 0, INT16_MAX);
    };
    if (node->is("Conv") && axis == 1) return weights->dims()[1] * setting("group", 1);
    if (node->is("MatMul") && axis + 1 == rank) return weights->dims().end()[-2];
    if (node->is("Gemm") && axis + (setting("transA", 0) != 0 && rank > 1 ? 2 : 1) == rank)
      return weights->dims()[setting("transB", 0) != 0 ? 1 : 0];
  }
  return std::nullopt;
}

// A recurrent state is [layers, batch, hidden].
bool is_state(const Value& input) {
  const Shape declared = input.type.shape.value_or(Shape());
  const std::string name = lowercase(input.name);
  constexpr std::array kShortNames{"h", "c", "h0", "c0", "h_0", "c_0", "hx", "cx"};
  return (name.contains("state") || std::ranges::contains(kShortNames, name)) && declared.size() == 3 &&
         declared[0].is_number() && declared[0].value() > 1 && declared[2].is_number();
}

// Whether an input picks rows of a tensor whose size is open, as a graph's edges pick its nodes. Then a first axis is
// no batch.
bool picks_rows(const Graph& graph) {
  return std::ranges::any_of(graph.required_inputs(), [](const Value* input) {
    return std::ranges::any_of(lookups_of_open_size(*input),
                               [](const Node* node) { return node->integer_or("axis", 0) == 0; });
  });
}

int64_t guess_size(const Value& input, const Shape& shape, size_t axis, const Guess& guess) {
  const Dim& dim = shape[axis];
  if (const auto size = size_from_weights(input, axis, shape.size())) return *size;
  if (mentions(dim, "channel")) return 3;
  if (mentions(dim, "batch") || dim.to_text() == "B") return guess.batch;
  if (mentions(dim, "seq") || mentions(dim, "len") || mentions(dim, "time") || dim.to_text() == "T")
    return guess.length;
  if (axis < 2 && is_read_time_first(input)) return axis == 0 ? guess.length : guess.batch;
  if (is_state(input)) return guess.batch;
  if (shape.size() == 1 && lowercase(input.name).ends_with("offsets")) return kBags;
  const Shape declared = input.type.shape.value_or(Shape());
  if (std::ssize(declared) - std::ranges::count_if(declared, &Dim::is_number) >= kManyAxes) return kSizeOfManyAxes;
  if (axis == 0 && shape.size() > 1 && !(shape.size() == 2 && picks_rows(input.graph()))) return guess.batch;
  return shape.size() >= 4 ? guess.side : guess.length;
}

// An axis named "past + new" is the sum of those two.
std::optional<int64_t> size_from_name(const std::string& name, const std::map<std::string, int64_t>& sizes) {
  int64_t total = 0;
  for (const std::string& term : split(name, '+')) {
    const auto known = sizes.find(std::string(trim(term)));
    const auto size = known != sizes.end() ? std::optional(known->second) : parse_integer(term);
    if (!size || *size < 0 || *size > INT32_MAX) return std::nullopt;
    total += *size;
  }
  return total;
}

// Adds each axis that it meets to `changes`, with the size that it gets.
Types with_guess(const Graph& graph, Types types, const Guess& guess, Changes& changes) {
  std::map<std::string, int64_t> sizes;
  for (const Value* input : graph.required_inputs()) {
    const Shape declared = input->type.shape.value_or(Shape{});
    for (const auto& [name, size] : std::views::zip(declared, types.at(input->name).shape.value_or(Shape{}))) {
      if (size.is_number() && !name.is_number() && !name.is_unknown()) sizes[name.to_text()] = size.value();
    }
  }
  for (const bool sums : {false, true}) {
    for (const Value* input : graph.required_inputs()) {
      std::optional<Shape>& shape = types.at(input->name).shape;
      for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
        Dim& dim = (*shape)[axis];
        const std::string name = dim.to_text();
        if (dim.is_number() || name.contains('+') != sums) continue;
        const std::optional<int64_t> known = size_from_name(name, sizes);
        int64_t size = known.value_or(guess_size(*input, *shape, axis, guess));
        if (!known) size = changes.try_emplace(dim.is_unknown() ? text("?{}", size) : name, size).first->second;
        if (!dim.is_unknown()) sizes.emplace(name, size);
        dim = size;
      }
    }
  }
  return types;
}

bool fits(const Model& model, const Types& types, const RunsOn& runs_on) {
  return interp::Inference(model, types).conflicts().empty() && (!runs_on || runs_on(types));
}

// In arithmetic operations, as far as sizes are known. Judging a value costs as much as many of those.
double work_at(const Model& model, const Types& types) {
  constexpr double kWorkPerValue = 100;
  const interp::Inference inference(model, types);
  double work = 0;
  for (const Node* node : all_nodes(*model.graph)) {
    if (const Dim cost = inference.cost_of(*node); cost.is_number()) work += static_cast<double>(cost.value());
    for (const Value* output : node->outputs()) {
      const std::optional<Dims> dims = inference.known(output).type.dims();
      work += dims ? kWorkPerValue * static_cast<double>(count_of(*dims)) : 0;
    }
  }
  return work;
}

bool is_static(const Types& types) {
  return std::ranges::all_of(types, [](const auto& entry) { return entry.second.dims().has_value(); });
}

std::optional<Guess> fitting_guess(const Model& model, const Types& types, const RunsOn& runs_on) {
  for (const Guess& guess : kGuesses) {
    if (Changes none; fits(model, with_guess(*model.graph, types, guess, none), runs_on)) return guess;
  }
  return std::nullopt;
}

// Smaller sizes come first, since a model may have a table of positions. Each axis has its `place`, by which axes of
// one size get different ones: a fault that swaps two axes shows only then.
std::array<int64_t, 2> other_sizes(int64_t size, int64_t place) {
  if (size < 8) return {size + 1, size * 2};
  if (size % 32 == 0) return {size + 32 * (1 + place % 2), size * 2};
  return {size - size / 4 - 1 - place % 2 * 2, size * 2};
}

}  // namespace

std::optional<Types> choose_second_sizes(const Model& model, const Types& types, const RunsOn& runs_on) {
  const std::optional<Guess> guess = is_static(types) ? std::nullopt : fitting_guess(model, types, runs_on);
  if (!guess) return std::nullopt;
  Changes first;
  const Types first_types = with_guess(*model.graph, types, *guess, first);
  Changes best = first;
  // Changes the axes of which `picks` holds and that still have their first size, if the model's shapes then agree.
  const auto change = [&](const std::function<bool(const std::string&)>& picks) {
    for (const auto& [choice, are_apart] : {std::pair(0, true), {0, false}, {1, false}}) {
      Changes trial = best;
      std::map<int64_t, int64_t> places;
      for (const auto& [axis, size] : first) {
        if (picks(axis) && best.at(axis) == size)
          trial[axis] = other_sizes(size, are_apart ? places[size]++ : 0).at(choice);
      }
      if (trial == best) return;
      if (!fits(model, with_guess(*model.graph, types, *guess, trial), runs_on)) continue;
      best = trial;
      return;
    }
  };
  change([](const std::string&) { return true; });
  for (const auto& [own, size] : first | std::views::take(kMostAxesTried)) {
    change([&](const std::string& axis) { return first.at(axis) == size; });
    change([&](const std::string& axis) { return axis == own; });
  }
  const Types second = with_guess(*model.graph, types, *guess, best);
  return second != first_types ? std::optional(second) : std::nullopt;
}

std::optional<Types> choose_large_sizes(const Model& model, const Types& types, int64_t size, double most_work,
                                        const RunsOn& runs_on) {
  const std::optional<Guess> guess = is_static(types) ? std::nullopt : fitting_guess(model, types, runs_on);
  if (!guess) return std::nullopt;
  Changes first;
  with_guess(*model.graph, types, *guess, first);
  std::vector<std::vector<std::string>> choices(1);
  for (const auto& [axis, own] : first | std::views::take(kMostAxesTried)) {
    if (own >= size) continue;
    const bool is_length = own == guess->length && !lowercase(axis).contains("batch");
    if (is_length) choices[0].push_back(axis);
    if (is_length || own == guess->batch) choices.insert(is_length ? choices.begin() + 1 : choices.end(), {axis});
  }
  for (const std::vector<std::string>& axes : choices) {
    Changes trial = first;
    for (const std::string& axis : axes) trial[axis] = size;
    Types sized = with_guess(*model.graph, types, *guess, trial);
    if (!axes.empty() && work_at(model, sized) <= most_work && fits(model, sized, runs_on)) return sized;
  }
  return std::nullopt;
}

Types with_ranks(const Model& model, const Types& types) {
  const auto is_open = [](const Type& type) { return type.is_tensor() && !type.shape; };
  if (std::ranges::none_of(types | std::views::values, is_open)) return types;
  for (const size_t rank : {2, 4, 3, 1, 5, 0}) {
    Types ranked = types;
    for (Type& type : ranked | std::views::values) {
      if (is_open(type)) type.shape = Shape(rank, Dim::unknown());
    }
    if (fitting_guess(model, ranked, nullptr)) return ranked;
  }
  return types;
}

Types choose_sizes(const Model& model, const Types& types, const RunsOn& runs_on) {
  for (const auto& [name, type] : types) {
    if (!type.is_tensor() && !type.is_sequence()) {
      unsupported(R"(the input "{}" is of the kind "{}", which assay cannot feed)", name, type.to_text());
    }
    if (!type.shape) {
      throw Error(Cause::kBadInput, text("the model does not say how many axes the input \"{}\" has", name),
                  text("give its shape, such as --shape {}:1x3x224x224, or a file after --inputs", name));
    }
  }
  if (is_static(types)) return types;
  Changes none;
  return with_guess(*model.graph, types, fitting_guess(model, types, runs_on).value_or(kGuesses[0]), none);
}

}  // namespace assay::inputs
