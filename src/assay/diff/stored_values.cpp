#include "assay/diff/stored_values.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/text.h"
#include "assay/ir/may_be_weights.h"
#include "assay/tensor/elements.h"

namespace assay::diff {
namespace {

constexpr size_t kMostItems = 16;
constexpr size_t kMostLetters = 200;

template <class Number>
std::string numbers_differ(const std::vector<Number>& a, const std::vector<Number>& b) {
  if (a.size() != b.size()) return text("has {} in A, and {} in B", counted(std::ssize(a), "value"), b.size());
  int64_t count = 0;
  double largest = 0;
  for (const auto [x, y] : std::views::zip(a, b)) {
    count += x != y ? 1 : 0;
    largest = std::max(largest, std::abs(static_cast<double>(x) - static_cast<double>(y)));
  }
  return text("differs at {} of {}, by up to {:.2g}", count, counted(std::ssize(a), "value"), largest);
}

}  // namespace

bool can_show(const Attribute* attribute, ValueDisplay display) {
  if (attribute == nullptr) return true;
  const auto is_short = []<class T>(const T& content) {
    if constexpr (std::ranges::sized_range<T>) {
      return content.size() <= (std::is_same_v<T, std::string> ? kMostLetters : kMostItems);
    } else {
      return !std::is_same_v<T, StoredTensor> && !std::is_same_v<T, std::shared_ptr<Graph>>;
    }
  };
  return std::visit(is_short, attribute->content) && (display == ValueDisplay::kAll || !may_be_weights(*attribute));
}

std::string constants_differ(const Tensor& a, const Tensor& b, ValueDisplay display) {
  if (a.dtype() != b.dtype() || a.dims() != b.dims())
    return text("is {} in A, and {} in B", a.type_text(), b.type_text());
  if (!is_numeric(a.dtype())) return "has other values";
  if (a.size() == 1 && (display == ValueDisplay::kAll || !(may_be_weights(a, nullptr) || may_be_weights(b, nullptr))))
    return text("is {} in A, and {} in B", element_text(a, 0, 9), element_text(b, 0, 9));
  return numbers_differ(numbers_of(a), numbers_of(b));
}

std::string attributes_differ(const Attribute* a, const Attribute* b) {
  if (a == nullptr || b == nullptr) return text("is set only in {}", a != nullptr ? "A" : "B");
  const auto differ = [&]<class T>(const T& own) -> std::string {
    if constexpr (std::is_same_v<T, std::vector<float>> || std::is_same_v<T, std::vector<int64_t>>) {
      if (const T* other = std::get_if<T>(&b->content)) return numbers_differ(own, *other);
    }
    return "differs";
  };
  return std::visit(differ, a->content);
}

}  // namespace assay::diff
