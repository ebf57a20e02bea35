#include "assay/inputs/sizes.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/base/error.h"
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
});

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

int64_t guess_size(const Value& input, const Shape& shape, size_t axis, const Guess& guess) {
  const Dim& dim = shape[axis];
  if (const auto size = size_from_weights(input, axis, shape.size())) return *size;
  if (mentions(dim, "channel")) return 3;
  if (mentions(dim, "batch")) return guess.batch;
  if (mentions(dim, "seq") || mentions(dim, "len")) return guess.length;
  if (axis == 0 && shape.size() > 1) return guess.batch;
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

Types with_guess(const Graph& graph, Types types, const Guess& guess) {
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
        const int64_t size = size_from_name(name, sizes).value_or(guess_size(*input, *shape, axis, guess));
        if (!dim.is_unknown()) sizes.emplace(name, size);
        dim = size;
      }
    }
  }
  return types;
}

}  // namespace

Types choose_sizes(const Model& model, const Types& types) {
  for (const auto& [name, type] : types) {
    if (!type.is_tensor() && !type.is_sequence()) {
      unsupported(R"(the input "{}" is of the kind "{}", which assay cannot feed)", name, type.to_text());
    }
    if (!type.shape) {
      throw Error(Cause::kBadInput, text("the model does not say how many axes the input \"{}\" has", name),
                  text("give its shape, such as --shape {}:1x3x224x224, or a file after --inputs", name));
    }
  }
  if (std::ranges::all_of(types, [](const auto& entry) { return entry.second.dims().has_value(); })) return types;
  for (const Guess& guess : kGuesses) {
    Types sized = with_guess(*model.graph, types, guess);
    if (interp::Inference(model, sized).conflicts().empty()) return sized;
  }
  return with_guess(*model.graph, types, kGuesses[0]);
}

}  // namespace assay::inputs
