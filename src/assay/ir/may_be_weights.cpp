#include "assay/ir/may_be_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "assay/base/text.h"
#include "assay/tensor/elements.h"

namespace assay {
namespace {

constexpr size_t kLongestShape = 16;

// A longer string is a vocabulary, or an engine's compiled model.
constexpr size_t kLongestWord = 64;

// A list of integers or strings is a setting if its name holds one of these. Other lists are tables, such as a tree's.
constexpr std::array kSettings{"axes", "axis",  "shape", "size",  "pad",  "stride",    "dilation",
                               "perm", "split", "dim",   "start", "ends", "direction", "activations"};

// With three digits, as 0.5, 1e-05 and 255 are. A trained float32 is that by a chance of one in ten thousand.
bool is_round(double number) {
  return !std::isfinite(number) ||
         static_cast<float>(parse_number(text("{:.3g}", number)).value_or(0)) == static_cast<float>(number);
}

bool is_word(const std::string& string) { return string.size() <= kLongestWord && printable(string) == string; }

bool takes_sizes(const Use& use) {
  // For each operator, the first of its inputs that are sizes, axes or positions.
  static const std::map<std::string_view, size_t> kFirstSize{
      {"Reshape", 1},         {"Expand", 1},   {"Tile", 1},      {"Slice", 1},  {"Split", 1},
      {"SplitToSequence", 1}, {"Squeeze", 1},  {"Unsqueeze", 1}, {"Pad", 1},    {"Resize", 3},
      {"ConstantOfShape", 0}, {"Range", 0},    {"TopK", 1},      {"Col2Im", 1}, {"CenterCropPad", 1},
      {"AffineGrid", 1},      {"MaxUnpool", 2}};
  const auto found = kFirstSize.find(use.node->op_type);
  return found != kFirstSize.end() ? use.index >= found->second
                                   : use.node->op_type.starts_with("Reduce") && use.index == 1;
}

// Whether it reaches an input that takes sizes, through nothing but the arithmetic that exporters do on shapes.
bool is_used_as_sizes(const Value& start) {
  constexpr std::array kShapeArithmetic{"Concat",  "Gather",    "Slice", "Squeeze",  "Unsqueeze",
                                        "Reshape", "Transpose", "Cast",  "Identity", "Add",
                                        "Sub",     "Mul",       "Div",   "Equal",    "Where"};
  constexpr size_t kMostValues = 64;
  std::vector<const Value*> reached{&start};
  for (size_t i = 0; i < reached.size() && i < kMostValues; ++i) {
    for (const Use& use : reached[i]->uses()) {
      if (takes_sizes(use)) return true;
      if (!std::ranges::contains(kShapeArithmetic, use.node->op_type)) continue;
      for (const Value* output : use.node->outputs()) {
        if (output != nullptr) reached.push_back(output);
      }
    }
  }
  return false;
}

}  // namespace

bool may_be_weights(const Tensor& tensor, const Value* value) {
  if (!tensor.is_array() || !is_numeric(tensor.dtype())) return true;
  if (tensor.size() == 1 && is_round(number_at(tensor, 0))) return false;
  const bool may_be_shape =
      tensor.dtype() == DType::kInt64 && tensor.rank() <= 1 && std::cmp_less_equal(tensor.size(), kLongestShape);
  return !may_be_shape || value == nullptr || !is_used_as_sizes(*value);
}

bool may_be_weights(const Attribute& attribute) {
  const bool is_setting =
      std::ranges::any_of(kSettings, [&](const char* part) { return attribute.name.contains(part); });
  const auto may_be = [&]<class T>(const T& content) {
    if constexpr (std::is_same_v<T, float>) {
      return !is_round(content);
    } else if constexpr (std::is_same_v<T, int64_t>) {
      return attribute.name == "value_int" && !is_round(static_cast<double>(content));
    } else if constexpr (std::is_same_v<T, std::string>) {
      return !is_word(content);
    } else if constexpr (std::is_same_v<T, StoredTensor>) {
      return may_be_weights(content.tensor, nullptr);
    } else if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
      return !is_setting || content.size() > kLongestShape;
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      return !is_setting || content.size() > kLongestShape || !std::ranges::all_of(content, is_word);
    } else {
      return std::is_same_v<T, std::vector<float>>;
    }
  };
  return std::visit(may_be, attribute.content);
}

}  // namespace assay
