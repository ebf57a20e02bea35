#include "assay/inputs/generate.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "assay/base/error.h"
#include "assay/base/random.h"
#include "assay/tensor/elements.h"

namespace assay::inputs {
namespace {

constexpr size_t kItemsInSequence = 3;

// Operators that pass their first input's values on.
constexpr auto kCarriers =
    std::to_array<std::string_view>({"Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice",
                                     "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});

// What the model does with an input's values.
struct Role {
  std::optional<int64_t> table_size;  // they index a table: the smallest one
  bool must_be_positive = false;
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
  if (values == nullptr) return std::nullopt;
  int64_t axis = gather.integer_or("axis", 0);
  if (axis < 0) axis += values->rank();
  return axis >= 0 && axis < values->rank() ? std::optional(values->dims()[axis]) : std::nullopt;
}

Role role_of(const Value& input) {
  Role role;
  std::vector<const Value*> pending{&input};
  std::unordered_set<const Node*> passed;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const auto& [node, index] : value->uses()) {
      if (node->is("Gather") && index == 1) {
        if (const auto size = table_size_of(*node)) role.table_size = std::min(*size, role.table_size.value_or(*size));
      } else if (node->is("Log") || node->is("Sqrt") || (node->is("Div") && index == 1) ||
                 (node->is("Pow") && index == 0)) {
        const Value* exponent = node->is("Pow") ? node->inputs().back() : nullptr;
        role.must_be_positive |= exponent == nullptr || exponent->constant() == nullptr;
      } else if ((index == 0 || node->is("Concat")) && std::ranges::contains(kCarriers, node->op_name()) &&
                 passed.insert(node).second) {
        std::ranges::copy_if(node->outputs(), std::back_inserter(pending), [](const Value* v) { return v != nullptr; });
      }
    }
  }
  return role;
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
  const std::string name = lowercase(input.name);
  if (role.table_size && *role.table_size > 0 && !is_float(dtype)) {
    return uniform_in({0, static_cast<double>(*role.table_size - 1)}, dtype, random);
  }
  if (name.contains("mask") && !dims.empty()) {
    // As if the last quarter of each row were padding.
    return [length = dims.back(), i = int64_t{0}]() mutable { return i++ % length < length - length / 4 ? 1 : 0; };
  }
  if (is_float(dtype)) {
    if (role.must_be_positive) return uniform_in({0.25, 4}, dtype, random);
    return [&random] { return random.normal(); };
  }
  if (role.must_be_positive) return uniform_in({1, 8}, dtype, random);
  if (dtype == DType::kBool || bits_of(dtype) <= 8)
    return uniform_in({lowest_of(dtype), highest_of(dtype)}, dtype, random);
  // An integer of unknown use may be an index or a count. Small values are the likeliest to be valid.
  return uniform_in({count_of(dims) == 1 ? 1.0 : 0.0, 1}, dtype, random);
}

Tensor generate_tensor(const Value& input, const Dims& dims, const std::optional<Range>& range, Random& random) {
  const DType dtype = input.type.dtype;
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

Tensor generate(const Value& input, const Dims& dims, const std::optional<Range>& range, uint64_t seed) {
  Random random(seed, input.name);
  if (!input.type.is_sequence()) return generate_tensor(input, dims, range, random);
  std::vector<Tensor> items(kItemsInSequence);
  for (Tensor& item : items) item = generate_tensor(input, dims, range, random);
  return Tensor::sequence_of(input.type.dtype, std::move(items));
}

}  // namespace assay::inputs
