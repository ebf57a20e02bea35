#include "assay/inputs/settings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "assay/base/text.h"
#include "assay/inputs/generate.h"
#include "assay/interp/inference.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::inputs {
namespace {

// The sizes of one of a node's inputs. Empty if it is left out, or if they are not known.
using DimsOf = std::function<Dims(size_t input)>;

// Gives the value at one place of the setting, or nothing if the sizes that it depends on are not known.
using Rule = std::optional<double> (*)(const Node&, const DimsOf&, int64_t place);

std::optional<double> size_at(const Dims& dims, int64_t axis) {
  return axis >= 0 && axis < std::ssize(dims) ? std::optional<double>(dims[axis]) : std::nullopt;
}

std::optional<double> row_length(const Dims& dims, int64_t axis, int64_t row) {
  return size_at(dims, axis).transform([&](double size) -> double {
    return static_cast<double>(unpadded_length(static_cast<int64_t>(size), row));
  });
}

// The batch and the channels keep their sizes.
std::optional<double> scale(const Node& node, const DimsOf& dims_of, int64_t place) {
  const bool is_kept = node.attribute("axes") == nullptr && dims_of(0).size() > 2 && place < 2;
  if (is_kept) return 1;
  return place % 2 == 0 ? 2 : 1.5;
}

std::optional<double> resized_size(const Node& node, const DimsOf& dims_of, int64_t place) {
  const std::optional<double> size = node.attribute("axes") == nullptr ? size_at(dims_of(0), place) : 4;
  return size.transform([&](double own) { return std::ceil(own * scale(node, dims_of, place).value_or(1)); });
}

std::optional<double> recurrent_length(const Node& node, const DimsOf& dims_of, int64_t row) {
  return row_length(dims_of(0), node.integer_or("layout", 0), row);
}

std::optional<double> reversed_length(const Node& node, const DimsOf& dims_of, int64_t row) {
  return row_length(dims_of(0), node.integer_or("time_axis", 0), row);
}

// Several new tokens are a first prompt. One new token follows a full cache, or takes the last place of a fixed one.
std::optional<double> total_length(const Node& node, const DimsOf& dims_of, int64_t /*place*/) {
  const std::optional<double> fresh = size_at(dims_of(0), 1);
  const std::optional<double> past = size_at(dims_of(3), 2);
  if (fresh != 1 || !past) return fresh;
  const Shape declared = node.inputs()[3]->type.shape.value_or(Shape());
  return declared.size() > 2 && declared[2].is_number() ? std::max(*past, 1.0) : *past + 1;
}

// The first row is the longest, so that it agrees with the total.
std::optional<double> last_position(const Node& node, const DimsOf& dims_of, int64_t row) {
  return total_length(node, dims_of, 0).transform([&](double total) {
    return static_cast<double>(unpadded_length(static_cast<int64_t>(total), row + 1) - 1);
  });
}

struct Setting {
  std::string_view op_name;
  size_t input;
  Rule rule;
};

constexpr auto kSettings = std::to_array<Setting>({
    {"Resize", 2, scale},
    {"Resize", 3, resized_size},
    {"Upsample", 1, scale},
    {"RNN", 4, recurrent_length},
    {"GRU", 4, recurrent_length},
    {"LSTM", 4, recurrent_length},
    {"ReverseSequence", 1, reversed_length},
    {"com.microsoft.GroupQueryAttention", 5, last_position},
    {"com.microsoft.GroupQueryAttention", 6, total_length},
});

// The node that reads a value as a setting, perhaps in another type or shape.
std::optional<std::pair<const Node*, Rule>> reader_of(const Value& value, int depth = 3) {
  for (const auto& [node, index] : value.uses()) {
    const std::string name = node->op_name();
    for (const Setting& setting : kSettings) {
      if (setting.input == index && setting.op_name == name) return std::pair(node, setting.rule);
    }
    const bool passes_on = name == "Cast" || name == "Identity" || name == "Reshape" || name.ends_with("queeze");
    if (!passes_on || index != 0 || depth == 0 || node->outputs().empty() || node->outputs()[0] == nullptr) continue;
    if (const auto reader = reader_of(*node->outputs()[0], depth - 1)) return reader;
  }
  return std::nullopt;
}

// For integers that are called lengths: the size of the axis that they count along. That is the next dynamic one of the
// first input that has a row for each of them.
std::optional<int64_t> counted_size(const Value& lengths, const Graph& graph, const TensorMap& feeds) {
  const std::string name = lowercase(lengths.name);
  const Shape own = lengths.type.shape.value_or(Shape());
  if (!is_integer(lengths.type.dtype) || own.size() != 1 ||
      !(name.contains("length") || name.ends_with("lens") || name.ends_with("len")))
    return std::nullopt;
  for (const Value* input : graph.required_inputs()) {
    const Shape shape = input->type.shape.value_or(Shape());
    const Tensor& fed = feeds.at(input->name);
    const auto batch = std::ranges::find(shape, own[0].to_text(), &Dim::to_text);
    if (batch == shape.end() || !fed.is_array() || fed.rank() != std::ssize(shape)) continue;
    for (int64_t axis = 0; axis < fed.rank(); ++axis) {
      if (axis != batch - shape.begin() && !shape[axis].is_number()) return fed.dims()[axis];
    }
  }
  return std::nullopt;
}

// For integers that are called offsets: the length of the list of ids that they cut into bags.
std::optional<int64_t> bagged_size(const Value& offsets, const Graph& graph, const TensorMap& feeds) {
  const auto is_list = [&](const Value& input) {
    return is_integer(input.type.dtype) && feeds.at(input.name).rank() == 1;
  };
  if (!lowercase(offsets.name).ends_with("offsets") || !is_list(offsets)) return std::nullopt;
  for (const Value* input : graph.required_inputs()) {
    if (!lowercase(input->name).ends_with("offsets") && is_list(*input)) return feeds.at(input->name).size();
  }
  return std::nullopt;
}

}  // namespace

int64_t unpadded_length(int64_t length, int64_t row) {
  return length - std::array{length / 4, int64_t{0}, length / 2}.at(row % 3);
}

bool is_setting(const Value& input) { return reader_of(input).has_value(); }

std::optional<Range> range_of_indices(const Model& model, const Value& input, const TensorMap& feeds) {
  const std::vector<const Node*> lookups = lookups_of_open_size(input);
  const Tensor& fed = feeds.at(input.name);
  if (lookups.empty() || !fed.is_array() || fed.size() == 0) return std::nullopt;
  const interp::Inference types(model, interp::types_of(feeds));
  double size = INFINITY;
  for (const Node* node : lookups) {
    const Dims dims = types.known(node->inputs()[0]).type.dims().value_or(Dims());
    const int64_t axis = node->integer_or("axis", 0);
    size = std::min(size, size_at(dims, axis < 0 ? axis + std::ssize(dims) : axis).value_or(0));
  }
  // The indices may also serve a table of fixed size, whose limit they have kept so far.
  if (const double largest = statistics_of(fed).max; largest > 1) size = std::min(size, largest + 1);
  return size > 0 ? std::optional(Range{0, size - 1}) : std::nullopt;
}

TensorMap fitting_settings(const Model& model, const TensorMap& feeds) {
  TensorMap settings;
  std::optional<interp::Inference> types;
  for (const Value* input : model.graph->required_inputs()) {
    const auto reader = reader_of(*input);
    const Tensor& old = feeds.at(input->name);
    if (const std::optional<int64_t> size = reader ? std::nullopt : counted_size(*input, *model.graph, feeds)) {
      // The first row is whole, since a model may take the longest for the size of the axis.
      std::vector<double> numbers(old.size());
      for (int64_t row = 0; row < old.size(); ++row)
        numbers[row] = static_cast<double>(unpadded_length(*size, row + 1));
      settings[input->name] = tensor_of(old.dtype(), old.dims(), numbers);
    }
    if (const std::optional<int64_t> size = bagged_size(*input, *model.graph, feeds)) {
      Dims starts(old.size());
      for (int64_t bag = 0; bag < old.size(); ++bag) starts[bag] = bag * *size / old.size();
      settings[input->name] = tensor_of(old.dtype(), old.dims(), starts);
    }
    if (!reader || !is_numeric(old.dtype())) continue;
    if (!types) types.emplace(model, interp::types_of(feeds));
    const auto [node, rule] = *reader;
    const auto dims_of = [&](size_t i) {
      const Value* value = i < node->inputs().size() ? node->inputs()[i] : nullptr;
      return value != nullptr ? types->type_of(*value).dims().value_or(Dims()) : Dims();
    };
    std::vector<double> numbers = numbers_of(old);
    for (int64_t place = 0; place < old.size(); ++place)
      numbers[place] = rule(*node, dims_of, place).value_or(numbers[place]);
    settings[input->name] = tensor_of(old.dtype(), old.dims(), numbers);
  }
  return settings;
}

}  // namespace assay::inputs
