#include "assay/ir/may_be_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "assay/base/text.h"
#include "assay/tensor/elements.h"

namespace assay {
namespace {

constexpr size_t kLongestShape = 16;

// A longer string is a vocabulary, or an engine's compiled model.
constexpr size_t kLongestWord = 64;

// A list of integers or strings is a setting if its name holds one of these. Other lists are tables, such as a tree's.
constexpr std::array kSettings{"axes",  "axis", "shape", "size", "pad",       "stride",      "dilation",  "perm",
                               "split", "dim",  "start", "ends", "direction", "activations", "value_ints"};

// With three digits, as 0.5, 1e-05 and 255 are. A trained float32 is that by a chance of one in ten thousand.
bool is_round(double number) {
  return !std::isfinite(number) ||
         static_cast<float>(parse_number(text("{:.3g}", number)).value_or(0)) == static_cast<float>(number);
}

bool is_word(const std::string& string) { return string.size() <= kLongestWord && printable(string) == string; }

}  // namespace

bool may_be_weights(const Tensor& tensor) {
  if (!tensor.is_array() || !is_numeric(tensor.dtype())) return true;
  if (is_float(tensor.dtype())) return tensor.size() != 1 || !is_round(number_at(tensor, 0));
  if (tensor.dtype() != DType::kInt64) return tensor.size() != 1;
  return tensor.rank() > 1 || std::cmp_greater(tensor.size(), kLongestShape);
}

bool may_be_weights(const Attribute& attribute) {
  const bool is_setting =
      std::ranges::any_of(kSettings, [&](const char* part) { return attribute.name.contains(part); });
  const auto may_be = [&]<class T>(const T& content) {
    if constexpr (std::is_same_v<T, float>) {
      return !is_round(content);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return !is_word(content);
    } else if constexpr (std::is_same_v<T, StoredTensor>) {
      return may_be_weights(content.tensor);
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
