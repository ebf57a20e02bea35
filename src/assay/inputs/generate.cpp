#include "assay/inputs/generate.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_set>

#include "assay/base/error.h"
#include "assay/base/random.h"
#include "assay/inputs/settings.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/strings.h"

namespace assay::inputs {
namespace {

constexpr size_t kItemsInSequence = 3;

// Operators that pass their first input's values on.
constexpr auto kCarriers =
    std::to_array<std::string_view>({"Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice",
                                     "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});

// Operators whose integers are only numbers to them, at any input. Those of the second list give no integers back.
constexpr auto kArithmetic =
    std::to_array<std::string_view>({"Abs", "Add", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "Clip",
                                     "Concat", "MatMul", "Max", "Min", "Mul", "Neg", "Relu", "Sign", "Sub", "Where"});
constexpr auto kTests = std::to_array<std::string_view>(
    {"ArgMax", "ArgMin", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Shape", "Size"});

constexpr auto kListsOfWords = std::to_array<std::string_view>({"keys_strings", "cats_strings", "pool_strings"});

// Products of two such integers, and sums of many, still fit 32 bits.
constexpr double kLargestInteger = 100;
constexpr double kLargestId = 30000;
constexpr double kGainOfLargeRow = 30;

// What the model does with an input's values.
struct Role {
  std::optional<int64_t> table_size;      // they index a table: the smallest one
  std::vector<const Node*> open_lookups;  // they index tensors whose sizes are open
  bool must_be_positive = false;
  bool is_hashed = false;  // by a Mod
  bool may_be_nan = false;
  std::optional<double> awaited;    // a constant that they are tested for, such as a sample rate
  std::vector<int64_t> categories;  // the integers that they are looked up among
  std::vector<std::string> words;   // the strings that they are looked up among
};

std::optional<int64_t> table_size_of(const Node& gather) {
  const Value* table = gather.inputs()[0];
  // A quantised model keeps its table behind a DequantizeLinear.
  while (table != nullptr && table->constant() == nullptr && table->producer() != nullptr &&
         (table->producer()->is("DequantizeLinear") || table->producer()->is("Cast") ||
          table->producer()->is("Identity")) &&
         !table->producer()->inputs().empty()) {
    table = table->producer()->inputs()[0];
  }
  const Tensor* values = table != nullptr ? table->constant() : nullptr;
  if (table == nullptr) return std::nullopt;
  const Shape shape = values != nullptr ? shape_of(values->dims()) : table->type.shape.value_or(Shape());
  int64_t axis = gather.integer_or("axis", 0);
  if (axis < 0) axis += std::ssize(shape);
  const bool is_known = axis >= 0 && axis < std::ssize(shape) && shape[axis].is_number();
  return is_known ? std::optional(shape[axis].value()) : std::nullopt;
}

Role role_of(const Value& input) {
  Role role;
  std::vector<const Value*> pending{&input};
  std::unordered_set<const Node*> passed;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const auto& [node, index] : value->uses()) {
      for (const std::string_view name : kListsOfWords) {
        const Attribute* attribute = node->attribute(name);
        const auto* words = attribute != nullptr ? std::get_if<std::vector<std::string>>(&attribute->content) : nullptr;
        if (words != nullptr) role.words.append_range(*words);
      }
      if (const Attribute* listed = node->attribute("cats_int64s")) {
        if (const auto* categories = std::get_if<Dims>(&listed->content)) role.categories = *categories;
      }
      role.is_hashed |= node->is("Mod") && index == 0;
      role.may_be_nan |= node->is("IsNaN");
      if (node->is("Equal") && node->inputs().size() == 2 && node->inputs()[1 - index] != nullptr) {
        const Tensor* other = node->inputs()[1 - index]->constant();
        if (other != nullptr && other->size() == 1 && is_integer(other->dtype()) && !role.awaited)
          role.awaited = number_at(*other, 0);
      } else if ((node->is("Gather") || node->is("GatherElements") || node->is("ScatterElements")) && index == 1) {
        const std::optional<int64_t> size = table_size_of(*node);
        if (size) role.table_size = std::min(*size, role.table_size.value_or(*size));
        if (!size) role.open_lookups.push_back(node);
      } else if (node->is("Log") || node->is("Sqrt") || ((node->is("Div") || node->is("Mod")) && index == 1) ||
                 (node->is("Pow") && index == 0)) {
        const Value* exponent = node->is("Pow") ? node->inputs().back() : nullptr;
        role.must_be_positive |= exponent == nullptr || exponent->constant() == nullptr;
      } else if ((index == 0 || node->is("Concat")) &&
                 (std::ranges::contains(kCarriers, node->op_name()) ||
                  (node->is("Neg") && is_integer(input.type.dtype))) &&
                 passed.insert(node).second) {
        std::ranges::copy_if(node->outputs(), std::back_inserter(pending), [](const Value* v) { return v != nullptr; });
      }
    }
  }
  return role;
}

// Whether integers are only computed with, and never become an index, a size or a divisor.
bool are_plain_numbers(const Value& input) {
  std::vector<const Value*> pending{&input};
  std::unordered_set<const Node*> passed;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const auto& [node, index] : value->uses()) {
      const std::string name = node->op_name();
      if (std::ranges::contains(kTests, name)) continue;
      const bool reads_data = std::ranges::contains(kCarriers, name) || name.starts_with("Reduce") ||
                              name == "CumSum" || name == "Div" || name == "Mod";
      if (!std::ranges::contains(kArithmetic, name) && !(index == 0 && reads_data)) return false;
      if (!passed.insert(node).second) continue;
      std::ranges::copy_if(node->outputs(), std::back_inserter(pending), [](const Value* v) { return v != nullptr; });
    }
  }
  return true;
}

// Whole numbers in the range, where the type has no others.
std::function<double()> uniform_in(Range range, DType dtype, Random& random) {
  if (is_float(dtype)) return [=, &random] { return range.low + (range.high - range.low) * random.uniform(); };
  const double low = std::max(std::ceil(range.low), lowest_of(dtype));
  const double high = std::min(std::floor(range.high), highest_of(dtype));
  if (low > high) bad_input("no {} lies between {} and {}", dtype, range.low, range.high);
  return [=, &random] { return std::min(low + std::floor((high - low + 1) * random.uniform()), high); };
}

std::function<double()> source_for(const Value& input, const Dims& dims, Random& random) {
  const DType dtype = input.type.dtype;
  const Role role = role_of(input);
  if (role.table_size && *role.table_size > 0 && !is_float(dtype)) {
    auto pick = uniform_in({0, static_cast<double>(*role.table_size - 1)}, dtype, random);
    const double padding = role.awaited.value_or(-1);
    if (dims.empty() || padding < 0 || padding >= static_cast<double>(*role.table_size)) return pick;
    // An id that the model tests for fills the ends of the rows, as padding does.
    return [=, length = dims.back(), i = int64_t{0}]() mutable {
      const int64_t place = i++;
      return place % length < unpadded_length(length, place / length) ? pick() : padding;
    };
  }
  if (!role.categories.empty())
    return [known = role.categories, &random] { return static_cast<double>(known[random.next() % known.size()]); };
  if (is_mask(input) && !dims.empty()) {
    // PyTorch's padding mask is true where a key is to be ignored.
    const bool marks_padding = lowercase(input.name).contains("padding_mask") && dtype == DType::kBool;
    return [=, length = dims.back(), i = int64_t{0}]() mutable {
      const int64_t place = i++;
      return (place % length < unpadded_length(length, place / length)) != marks_padding ? 1 : 0;
    };
  }
  if (is_float(dtype)) {
    if (role.must_be_positive) return uniform_in({0.25, 4}, dtype, random);
    return [&random] { return random.normal(); };
  }
  if (role.awaited && count_of(dims) == 1) return [number = *role.awaited] { return number; };
  if (role.must_be_positive) return uniform_in({1, 8}, dtype, random);
  if (dtype == DType::kBool || bits_of(dtype) <= 8)
    return uniform_in({lowest_of(dtype), highest_of(dtype)}, dtype, random);
  if (role.is_hashed && !are_plain_numbers(input)) return uniform_in({0, kLargestId}, dtype, random);
  if (are_plain_numbers(input)) return uniform_in({-kLargestInteger, kLargestInteger}, dtype, random);
  // An integer of unknown use may be an index or a count. Small values are the likeliest to be valid.
  return uniform_in({count_of(dims) == 1 ? 1.0 : 0.0, 1}, dtype, random);
}

Tensor generate_tensor(const Value& input, const Dims& dims, const std::optional<Range>& range, Random& random) {
  const DType dtype = input.type.dtype;
  if (dtype == DType::kString) {
    std::vector<std::string> words = role_of(input).words;
    words.emplace_back(words.empty() ? "Two words" : "unlisted");
    if (words.size() == 1) words.append_range(std::array{"one", "12", "café"});
    std::vector<std::string> picks(count_of(dims));
    for (std::string& pick : picks) pick = words[random.next() % words.size()];
    return tensor_of_strings(dims, picks);
  }
  if (!is_numeric(dtype)) {
    throw Error(Cause::kBadInput, text("cannot generate the {} input \"{}\"", dtype, input.name),
                "give it in a file after --inputs");
  }
  const auto next = range ? uniform_in(*range, dtype, random) : source_for(input, dims, random);
  Tensor values = Tensor::uninitialized(DType::kFloat64, dims);
  std::generate_n(values.mutable_data<double>(), values.size(), std::cref(next));
  return convert(values, dtype);
}

}  // namespace

bool is_mask(const Value& input) { return lowercase(input.name).contains("mask"); }

Tensor generate(const Value& input, const Dims& dims, const std::optional<Range>& range, uint64_t seed) {
  Random random(seed, input.name);
  if (!input.type.is_sequence()) return generate_tensor(input, dims, range, random);
  std::vector<Tensor> items(kItemsInSequence);
  for (Tensor& item : items) item = generate_tensor(input, dims, range, random);
  return Tensor::sequence_of(input.type.dtype, std::move(items));
}

std::vector<const Node*> lookups_of_open_size(const Value& input) {
  return is_integer(input.type.dtype) ? role_of(input).open_lookups : std::vector<const Node*>();
}

Tensor with_edge_values(const Value& input, const Tensor& values) {
  if (!is_numeric(values.dtype()) || values.size() == 0 || is_setting(input)) return {};
  const Role role = role_of(input);
  std::vector<double> numbers = numbers_of(values);
  if (role.is_hashed && values.dtype() == DType::kInt64) {
    for (double& number : numbers) number += 0x1p40;
    return tensor_of(values.dtype(), values.dims(), numbers);
  }
  if (values.size() < 2) return {};
  const auto row = static_cast<size_t>(values.dims().back());
  if (is_mask(input) && values.rank() == 2) {
    for (auto each : numbers | std::views::chunk(row)) std::ranges::reverse(each);
    return tensor_of(values.dtype(), values.dims(), numbers);
  }
  if (!is_float(values.dtype()) || is_mask(input) || role.must_be_positive) return {};
  for (size_t i = 0; i < row && bits_of(values.dtype()) > 16; ++i) numbers[numbers.size() - 1 - i] *= kGainOfLargeRow;
  std::ranges::fill_n(numbers.begin(),
                      std::ssize(numbers) == values.dims().back() && values.rank() == 1 ? 1 : values.dims().back(),
                      0.0);
  if (role.may_be_nan) numbers.back() = NAN;
  return tensor_of(values.dtype(), values.dims(), numbers);
}

}  // namespace assay::inputs
