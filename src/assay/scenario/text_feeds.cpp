#include "assay/scenario/text_feeds.h"

#include <algorithm>
#include <ranges>

#include "assay/base/random.h"
#include "assay/inputs/generate.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::scenario {
namespace {

enum class TextRole : uint8_t {
  kNone,
  kMask,
  kPositions,
  kCachePlaces,
  kHasPast,
  kPastLength,
  kTotalLength,
  kLastPlaces,
  kZeros
};

int64_t rank_of(const Value& input) { return input.type.shape ? std::ssize(*input.type.shape) : 2; }

TextRole text_role(const Value& input) {
  const std::string name = lowercase(input.name);
  const bool is_whole = is_integer(input.type.dtype);
  if (name.starts_with("encoder") || name.contains("cross") || !input.type.is_tensor()) return TextRole::kNone;
  if (name.contains("mask") && (rank_of(input) == 2 || rank_of(input) == 4)) return TextRole::kMask;
  if (name.starts_with("use_cache")) return TextRole::kHasPast;
  if (!is_whole) return TextRole::kNone;
  if (name.contains("cache_pos") || name == "input_pos") return TextRole::kCachePlaces;
  if (name.contains("position")) return TextRole::kPositions;
  if (name.starts_with("past_") && name.contains("len")) return TextRole::kPastLength;
  if (name.starts_with("total_") && name.contains("len")) return TextRole::kTotalLength;
  if (name == "seqlens_k") return TextRole::kLastPlaces;
  return name.contains("token_type") || name.contains("segment") || name.ends_with("logits_to_keep") ? TextRole::kZeros
                                                                                                     : TextRole::kNone;
}

Tensor matrix_of(DType dtype, const std::vector<Tokens>& rows) {
  return tensor_of(dtype, {std::ssize(rows), std::ssize(rows[0])}, Tokens(std::from_range, rows | std::views::join));
}

// [rows, length], without or with further axes in front, as the input has them. Qwen's has three sets of positions.
Tensor in_rank_of(const Value& input, const Tensor& matrix) {
  if (rank_of(input) < 2)
    return take_along(matrix, 0, Dims{0}).reshaped(rank_of(input) == 1 ? Dims{matrix.dims()[1]} : Dims());
  if (rank_of(input) == 2) return matrix;
  return broadcast_to(matrix, {std::max<int64_t>(fixed_size(input, 0), 1), matrix.dims()[0], matrix.dims()[1]});
}

// A mask with four axes is causal, and if it holds floats they are added to the scores.
Tensor mask_for(const Value& input, const Reading& reading) {
  const int64_t total = reading.past() + reading.fresh();
  const int64_t length = fixed_size(input, -1) > 0 ? fixed_size(input, -1) : total;
  if (total > length && !reading.ends_fixed_mask)
    bad_input("the model takes at most {}, and there are {}", counted(length, "token"), total);
  const int64_t first = reading.ends_fixed_mask ? length - total : 0;
  const bool is_square = rank_of(input) == 4;
  const bool is_added = is_square && is_float(input.type.dtype);
  const double seen = is_added ? 0 : 1;
  const double unseen = is_added ? lowest_of(input.type.dtype) : 0;
  std::vector<double> values;
  for (const Tokens& row : reading.mask) {
    for (int64_t last = is_square ? reading.past() : total - 1; last < total; ++last) {
      for (int64_t key = -first; key < length - first; ++key) {
        const bool is_seen = key >= 0 && key <= last && row[key] != 0;
        values.push_back(is_seen ? seen : unseen);
      }
    }
  }
  const int64_t rows = std::ssize(reading.mask);
  return tensor_of(input.type.dtype, is_square ? Dims{rows, 1, reading.fresh(), length} : Dims{rows, length}, values);
}

// A token's position is the number of tokens before it. Padding has none of its own.
std::vector<Tokens> positions_in(const Reading& reading) {
  std::vector<Tokens> positions;
  for (const Tokens& row : reading.mask) {
    Tokens& own = positions.emplace_back();
    int64_t count = 0;
    for (const auto [place, is_token] : std::views::enumerate(row)) {
      count += is_token;
      if (place >= reading.past()) own.push_back(std::max<int64_t>(count - 1, 0));
    }
  }
  return positions;
}

Tensor embeddings_for(const Value& input, const Reading& reading) {
  constexpr double kUsualSize = 0.1;
  const int64_t width = fixed_size(input, -1);
  std::vector<double> values;
  for (const int64_t token : reading.tokens | std::views::join) {
    Random random(token, "embedding");
    for (int64_t i = 0; i < width; ++i) values.push_back(kUsualSize * random.normal());
  }
  return tensor_of(input.type.dtype, {std::ssize(reading.tokens), reading.fresh(), width}, values);
}

Tensor feed_of(const Value& input, TextRole role, const Reading& reading) {
  const DType dtype = input.type.dtype;
  const auto filled = [&](int64_t value) {
    Dims dims;
    for (const Dim& dim : input.type.shape.value_or(Shape()))
      dims.push_back(dim.is_number() ? dim.value() : std::ssize(reading.tokens));
    if (role == TextRole::kZeros && dims.size() == 2) dims[1] = reading.fresh();
    return broadcast_to(scalar_of(dtype, static_cast<double>(value)), dims);
  };
  const int64_t total = reading.past() + reading.fresh();
  switch (role) {
    case TextRole::kMask: return mask_for(input, reading);
    case TextRole::kPositions: return in_rank_of(input, matrix_of(dtype, positions_in(reading)));
    case TextRole::kCachePlaces:
      return in_rank_of(
          input, matrix_of(dtype, {reading.tokens.size(), {std::from_range, std::views::iota(reading.past(), total)}}));
    case TextRole::kHasPast: return filled(reading.past() > 0 ? 1 : 0);
    case TextRole::kPastLength: return filled(reading.past());
    case TextRole::kTotalLength: return filled(total);
    case TextRole::kLastPlaces: {
      const Tokens lasts(std::from_range,
                         positions_in(reading) | std::views::transform([](const Tokens& row) { return row.back(); }));
      return tensor_of(dtype, rank_of(input) == 2 ? Dims{std::ssize(lasts), 1} : Dims{std::ssize(lasts)}, lasts);
    }
    default: return filled(0);
  }
}

}  // namespace

int64_t fixed_size(const Value& input, int64_t axis) {
  const Shape shape = input.type.shape.value_or(Shape());
  if (axis < 0) axis += std::ssize(shape);
  return axis >= 0 && axis < std::ssize(shape) && shape[axis].is_number() ? shape[axis].value() : 0;
}

const Value* token_input(const Graph& graph) {
  const Value* best = nullptr;
  int best_rank = 0;
  for (const Value* input : graph.required_inputs()) {
    const std::string name = lowercase(input->name);
    const bool has_ids = is_integer(input->type.dtype) && rank_of(*input) == 2 &&
                         text_role(*input) == TextRole::kNone && !inputs::is_mask(*input) &&
                         !name.starts_with("encoder");
    int rank =
        name.contains("embed") && is_float(input->type.dtype) && rank_of(*input) == 3 && fixed_size(*input, -1) > 0 ? 2
                                                                                                                    : 0;
    if (has_ids) rank = name.contains("id") || name.contains("token") ? 3 : 1;
    if (rank > best_rank) std::tie(best, best_rank) = std::pair(input, rank);
  }
  return best;
}

bool is_text_mask(const Value& input) { return text_role(input) == TextRole::kMask; }
bool is_positions(const Value& input) { return text_role(input) == TextRole::kPositions; }
bool follows_from_text(const Value& input) {
  return text_role(input) != TextRole::kNone || &input == token_input(input.graph());
}

TensorMap feeds_for(const Graph& graph, const Reading& reading) {
  const Value& tokens = *token_input(graph);
  TensorMap feeds{{tokens.name, is_float(tokens.type.dtype) ? embeddings_for(tokens, reading)
                                                            : matrix_of(tokens.type.dtype, reading.tokens)}};
  for (const Value* input : graph.required_inputs()) {
    if (const TextRole role = text_role(*input); role != TextRole::kNone)
      feeds[input->name] = feed_of(*input, role, reading);
  }
  return feeds;
}

}  // namespace assay::scenario
