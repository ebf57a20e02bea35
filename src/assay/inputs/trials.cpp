#include "assay/inputs/trials.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "assay/base/random.h"
#include "assay/ir/cut_out.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::inputs {
namespace {

using Numbers = std::vector<double>;

// Fills one row of features.
using RowMaker = std::function<void(std::span<double>, Random&)>;

constexpr double kLargestBound = 0x1p30;  // The neighbours of a larger one may not fit its type.
constexpr int64_t kMostRows = 1024;
constexpr int64_t kMostValues = 1 << 16;

// The first of these attributes that holds numbers.
Numbers numbers_in(const Node& node, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const Attribute* attribute = node.attribute(name);
    if (attribute == nullptr) continue;
    if (const auto* floats = std::get_if<std::vector<float>>(&attribute->content)) return {std::from_range, *floats};
    if (const auto* integers = std::get_if<Dims>(&attribute->content)) return {integers->begin(), integers->end()};
    const auto* stored = std::get_if<StoredTensor>(&attribute->content);
    if (stored != nullptr && is_numeric(stored->tensor.dtype())) return numbers_of(stored->tensor);
  }
  return {};
}

const Tensor* bound_of(const Node& node, size_t place) {
  const Tensor* constant = node.inputs()[place]->constant();
  const bool is_number =
      constant != nullptr && constant->size() > 0 && constant->size() <= kMostRows && is_numeric(constant->dtype());
  return is_number && constant->dtype() != DType::kBool && !is_constant(*node.inputs()[1 - place]) ? constant : nullptr;
}

// Each bound and its neighbours, along a new first axis. None is negative unless the bound is.
Tensor around(const Tensor& constant) {
  const Numbers bounds = numbers_of(constant);
  const auto is_usable = [](double bound) { return std::abs(bound) < kLargestBound; };
  if (std::ranges::none_of(bounds, is_usable)) return {};
  Numbers values;
  for (const double side : {-1, 0, 1}) {
    for (const double bound : bounds) {
      const double moved = bound + side * (is_float(constant.dtype()) ? std::max(std::abs(bound), 1.0) / 8 : 1);
      values.push_back(!is_usable(bound) ? 0 : std::max(moved, bound >= 0 ? 0 : moved));
    }
  }
  Dims dims = constant.size() == 1 ? Dims() : constant.dims();
  dims.insert(dims.begin(), 3);
  return tensor_of(constant.dtype(), dims, values);
}

// Each feature is one of its thresholds, or lies beside one. A few are missing, if the trees provide for that.
RowMaker near_thresholds(const Node& node, size_t features) {
  const Numbers ids = numbers_in(node, {"nodes_featureids"});
  const Numbers values = numbers_in(node, {"nodes_values", "nodes_values_as_tensor", "nodes_splits"});
  const Attribute* attribute = node.attribute("nodes_modes");
  const auto* modes = attribute != nullptr ? std::get_if<std::vector<std::string>>(&attribute->content) : nullptr;
  std::vector<Numbers> thresholds(features);
  for (size_t i = 0; i < std::min(ids.size(), values.size()); ++i) {
    const bool is_leaf = modes != nullptr && i < modes->size() && (*modes)[i] == "LEAF";
    if (!is_leaf && ids[i] >= 0 && ids[i] < static_cast<double>(features) && std::isfinite(values[i]))
      thresholds[static_cast<size_t>(ids[i])].push_back(values[i]);
  }
  const bool has_missing = node.attribute("nodes_missing_value_tracks_true") != nullptr;
  return [=](std::span<double> row, Random& random) {
    for (auto [x, own] : std::views::zip(row, thresholds)) {
      x = own.empty() ? 0 : own[random.next() % own.size()];
      const double chance = random.uniform();
      if (chance > 0.1) x += (std::abs(x) / 16 + 1e-3) * random.normal();
      if (chance < 0.02 && has_missing) x = NAN;
    }
  };
}

// Each row lies between two support vectors, mostly near one of them.
RowMaker near_support_vectors(const Node& node, size_t features) {
  const Numbers vectors = numbers_in(node, {"support_vectors"});
  if (vectors.size() < features) return nullptr;
  return [=, count = vectors.size() / features](std::span<double> row, Random& random) {
    const size_t from = random.next() % count * features;
    const size_t to = random.next() % count * features;
    const double share = std::pow(random.uniform(), 4);
    for (size_t i = 0; i < features; ++i) row[i] = std::lerp(vectors[from + i], vectors[to + i], share);
  };
}

// Each feature moves the scores by about one, so that no softmax is saturated.
RowMaker scaled_to_coefficients(const Node& node, size_t features) {
  Numbers largest(features, 1e-6);
  for (const auto [i, coefficient] : std::views::enumerate(numbers_in(node, {"coefficients"})))
    largest[i % features] = std::max(largest[i % features], std::abs(coefficient));
  return [=](std::span<double> row, Random& random) {
    for (size_t i = 0; i < features; ++i) row[i] = random.normal() / largest[i] / std::sqrt(features);
  };
}

RowMaker half_missing(const Node& node, size_t /*features*/) {
  const Attribute* attribute = node.attribute("replaced_value_float");
  const float* replaced = attribute != nullptr ? std::get_if<float>(&attribute->content) : nullptr;
  return [missing = replaced != nullptr ? *replaced : 0](std::span<double> row, Random& random) {
    for (double& x : row) x = random.uniform() < 0.5 ? missing : random.normal();
  };
}

// A compiler that assumes finite numbers takes these for always false.
bool finds_odd_floats(const Node& node) { return (node.is("IsNaN") || node.is("IsInf")) && node.inputs().size() == 1; }

struct Family {
  std::string_view start_of_name;
  RowMaker (*rows)(const Node&, size_t features);
};

constexpr auto kFamilies = std::to_array<Family>({
    {"ai.onnx.ml.TreeEnsemble", near_thresholds},
    {"ai.onnx.ml.SVM", near_support_vectors},
    {"ai.onnx.ml.Linear", scaled_to_coefficients},
    {"ai.onnx.ml.Imputer", half_missing},
});

const Family* family_of(const Node& node) {
  if (node.domain != "ai.onnx.ml") return nullptr;
  const auto* found = std::ranges::find_if(
      kFamilies, [&](const Family& each) { return node.op_name().starts_with(each.start_of_name); });
  return found != kFamilies.end() ? found : nullptr;
}

}  // namespace

bool is_comparison(const Node& node) {
  constexpr std::array kNames{"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"};
  return std::ranges::any_of(kNames, [&](const char* name) { return node.is(name); }) && node.inputs().size() == 2 &&
         !std::ranges::contains(node.inputs(), nullptr);
}

const Value* tried_input(const Node& node) {
  if (finds_odd_floats(node)) return node.inputs()[0];
  if (!is_comparison(node)) return family_of(node) != nullptr && !node.inputs().empty() ? node.inputs()[0] : nullptr;
  if (bound_of(node, 1) != nullptr) return node.inputs()[0];
  return bound_of(node, 0) != nullptr ? node.inputs()[1] : nullptr;
}

const Value* limited_input(const Node& node) {
  if (!(node.is("Clip") || node.is("Min") || node.is("Max"))) return nullptr;
  const auto is_free = [](const Value* value) { return value != nullptr && !is_constant(*value); };
  const auto free = std::ranges::find_if(node.inputs(), is_free);
  const bool is_alone = std::ranges::count_if(node.inputs(), is_free) == 1;
  return is_alone && (!node.is("Clip") || free == node.inputs().begin()) ? *free : nullptr;
}

Tensor values_past_limits(const Node& node, const Tensor& usual) {
  const Statistics seen = statistics_of(usual);
  Numbers values;
  for (const Value* input : node.inputs()) {
    const Tensor* limit = input != nullptr ? input->constant() : nullptr;
    if (limit == nullptr || limit->size() != 1 || limit->dtype() != usual.dtype()) continue;
    const double bound = number_at(*limit, 0);
    const bool is_upper = node.is("Min") || (node.is("Clip") && input != node.inputs()[1]);
    if (const Tensor near = around(*limit); near && (is_upper ? seen.max <= bound : seen.min >= bound))
      values.append_range(numbers_of(near));
  }
  return values.empty() ? Tensor() : tensor_of(usual.dtype(), {std::ssize(values)}, values);
}

Tensor trial_values(const Node& node, const Tensor& usual) {
  if (tried_input(node) == nullptr) return {};
  if (finds_odd_floats(node)) return tensor_of(usual.dtype(), {4}, Numbers{NAN, INFINITY, -INFINITY, 1});
  if (is_comparison(node)) return around(*bound_of(node, tried_input(node) == node.inputs()[0] ? 1 : 0));
  if (!is_float(usual.dtype()) || usual.rank() != 2 || usual.dims()[1] == 0) return {};
  const int64_t features = usual.dims()[1];
  const RowMaker make_row = family_of(node)->rows(node, features);
  if (!make_row) return {};
  const int64_t rows = std::clamp<int64_t>(kMostValues / features, 1, kMostRows);
  Numbers values(rows * features);
  Random random(0);
  for (int64_t row = 0; row < rows; ++row) make_row(std::span(values).subspan(row * features, features), random);
  return tensor_of(usual.dtype(), {rows, features}, values);
}

}  // namespace assay::inputs
