#include "assay/inputs/made_up.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/kernels/whole.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::inputs {
namespace {

constexpr int64_t kFilledSize = 3;

bool holds_only(const Tensor& tensor, bool counts_zeros) {
  if (!tensor.is_array() || tensor.size() == 0) return tensor.is_array();
  if (!is_float(tensor.dtype()) || tensor.size() == 1) return false;
  for (int64_t begin = 0; begin < tensor.size(); begin += kernels::kPiece) {
    const kernels::Vec x = kernels::Vec::read(tensor, begin, std::min(kernels::kPiece, tensor.size() - begin));
    if (max_of(counts_zeros ? less(0, abs(x)) : equal(x, x)) > 0) return false;
  }
  return true;
}

}  // namespace

std::unordered_set<std::string_view> names_of_data(const Graph& graph,
                                                   const std::function<const Type&(const Value&)>& type_of) {
  std::unordered_set<std::string_view> data;
  const auto is_data = [&](const Value* value) { return data.contains(value->name); };
  const auto is_empty = [](const Dim& dim) { return dim.is_number() && dim.value() == 0; };
  const auto add = [&](const Value* value) {
    if (value != nullptr && std::ranges::none_of(type_of(*value).shape.value_or(Shape()), is_empty))
      data.insert(value->name);
  };
  std::ranges::for_each(graph.required_inputs(), add);
  for (const Node* node : graph.nodes()) {
    if (node->is("Shape") || node->is("Size") || std::ranges::none_of(node->dependencies(), is_data)) continue;
    std::ranges::for_each(node->outputs(), add);
  }
  return data;
}

bool is_blank(const Tensor& tensor) { return holds_only(tensor, true); }

bool is_void(const Tensor& tensor) { return holds_only(tensor, false); }

Tensor random_like(const Tensor& tensor, Spread spread, Random& random) {
  if (!is_numeric(tensor.dtype())) return tensor;
  Dims dims = tensor.dims();
  std::ranges::replace(dims, 0, kFilledSize);
  Tensor values = Tensor::uninitialized(DType::kFloat64, dims);
  std::generate_n(values.mutable_data<double>(), values.size(), [&] {
    if (tensor.dtype() == DType::kBool) return std::round(random.uniform());
    if (!is_float(tensor.dtype())) return 0.0;
    return spread == Spread::kNormal ? random.normal()
                                     : (spread == Spread::kLarge ? 40 : 0.8) * (random.uniform() + 0.125);
  });
  return convert(values, tensor.dtype());
}

Tensor with_empty_sizes_filled(const Tensor& tensor) {
  if (tensor.dtype() != DType::kInt64 || tensor.rank() != 1) return tensor;
  std::vector<int64_t> sizes = integers_of(tensor);
  std::ranges::replace(sizes, 0, kFilledSize);
  return tensor_of(DType::kInt64, tensor.dims(), sizes);
}

TensorMap made_negative(TensorMap values) {
  for (auto& [name, tensor] : values) {
    if (!is_float(tensor.dtype()) || tensor.size() <= kLargestSetting) continue;
    tensor =
        convert(kernels::combine(tensor, tensor, [](const kernels::Vec& x, const kernels::Vec&) { return 0 - abs(x); }),
                tensor.dtype());
  }
  return values;
}

Tensor resized(const Tensor& tensor, int64_t axis, int64_t size) {
  std::vector<int64_t> picks(size);
  for (int64_t i = 0; i < size; ++i) picks[i] = i % tensor.dims()[axis];
  if (!is_numeric(tensor.dtype())) return take_along(tensor, axis, picks);
  return convert(take_along(convert(tensor, unpacked(tensor.dtype())), axis, picks), tensor.dtype());
}

Tensor rotated(const Tensor& tensor) {
  if (!is_numeric(tensor.dtype()) || tensor.size() == 0) return tensor;
  if (tensor.size() == 1 && is_float(tensor.dtype()))
    return scalar_of(tensor.dtype(), number_at(tensor, 0) * 0.75).reshaped(tensor.dims());
  std::vector<int64_t> picks(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) picks[i] = i == 0 ? tensor.size() - 1 : i - 1;
  const Tensor flat = convert(tensor, unpacked(tensor.dtype())).reshaped({tensor.size()});
  return convert(take_along(flat, 0, picks), tensor.dtype()).reshaped(tensor.dims());
}

TensorMap with_values_moved(TensorMap feeds) {
  const auto is_data = [](const Tensor& tensor) {
    return is_numeric(tensor.dtype()) && tensor.size() > kLargestSetting;
  };
  const bool has_data = std::ranges::any_of(feeds | std::views::values, is_data);
  for (Tensor& tensor : feeds | std::views::values) {
    if (has_data ? is_data(tensor) : is_float(tensor.dtype())) tensor = rotated(tensor);
  }
  return feeds;
}

}  // namespace assay::inputs
