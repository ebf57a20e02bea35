#include "assay/engines/storage_layout.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <utility>

#include "assay/base/error.h"
#include "assay/base/parallel.h"
#include "assay/kernels/whole.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::engines {
namespace {

using kernels::combine;
using kernels::Vec;

constexpr std::string_view kChannelsLast = "channels-last";
constexpr int64_t kLargestBlock = 4096;

struct Layout {
  Dims order;         // the model's axis at each stored position
  int64_t block = 1;  // channels side by side, as a last axis
};

std::optional<Layout> layout_for(const std::string& spec_string, size_t rank) {
  Layout layout{.order = ops::indices_below(static_cast<int64_t>(rank))};
  if (spec_string.empty()) return layout;
  if (lowercase(spec_string) == kChannelsLast) {
    if (rank < 3) return std::nullopt;
    std::ranges::rotate(layout.order.begin() + 1, layout.order.begin() + 2, layout.order.end());
    return layout;
  }
  std::string letters = lowercase(spec_string);
  if (const size_t digits = letters.find_first_of("0123456789"); digits != std::string::npos) {
    layout.block = parse_integer(letters.substr(digits, letters.size() - digits - 1)).value_or(0);
    if (layout.block < 1 || layout.block > kLargestBlock || !letters.ends_with('c')) return std::nullopt;
    letters.resize(digits);
  }
  std::ranges::replace(letters, 'l', 'w');
  constexpr auto kUsual = std::to_array<std::string_view>({"", "", "nc", "ncw", "nchw", "ncdhw"});
  if (rank < 2 || rank >= kUsual.size()) return std::nullopt;
  const std::string_view usual = rank == 3 && letters.contains('h') ? "chw" : kUsual.at(rank);
  if (!std::ranges::is_permutation(letters, usual) || (layout.block > 1 && usual[1] != 'c')) return std::nullopt;
  for (size_t i = 0; i < rank; ++i) layout.order[i] = static_cast<int64_t>(usual.find(letters[i]));
  return layout;
}

Layout require_layout(const StorageLayout& form, size_t rank) {
  const std::optional<Layout> layout = layout_for(form.layout, rank);
  if (!layout) bad_input("it has {} axes, which the layout {} does not fit", rank, form.layout);
  return *layout;
}

// The sizes in the model's order, with their padding.
Dims padded_dims(const Dims& dims, const StorageLayout& form, const Layout& layout) {
  Dims padded = dims;
  if (!form.shape) {
    const int64_t multiple = std::lcm(form.align_channels, layout.block);
    if (dims.size() > 1) padded[1] = ceil_div(dims[1], multiple) * multiple;
    return padded;
  }
  const bool has_rank = form.shape->size() == dims.size() + (layout.block > 1 ? 1 : 0);
  for (size_t i = 0; has_rank && i < dims.size(); ++i) {
    padded[layout.order[i]] = (*form.shape)[i] * (layout.order[i] == 1 ? layout.block : 1);
  }
  if (!has_rank || !std::ranges::equal(padded, dims, std::greater_equal{})) {
    bad_input("it is {}, which does not fit in the stored shape {}", to_text(dims), to_text(*form.shape));
  }
  return padded;
}

// With blocks, the stored axes are those of [N, C / block, block, ...] in this order.
Dims order_of_split_axes(const Layout& layout) {
  Dims order = layout.order;
  if (layout.block == 1) return order;
  for (int64_t& axis : order) axis += axis > 1 ? 1 : 0;
  order.push_back(2);
  return order;
}

Dims split_dims(Dims padded, const Layout& layout) {
  if (layout.block == 1) return padded;
  padded[1] /= layout.block;
  padded.insert(padded.begin() + 2, layout.block);
  return padded;
}

Dims inverse(const Dims& order) {
  Dims back(order.size());
  for (size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<int64_t>(i);
  return back;
}

// The model's sizes where only the stored ones are known, which then have no padding.
std::optional<Dims> sizes_from(const Tensor& stored, const StorageLayout& form, const Type& type) {
  const Dims& given = form.shape ? *form.shape : stored.dims();
  const size_t rank = type.shape ? type.shape->size() : given.size();
  if (given.size() != rank) {
    // A flat file can give one size.
    if (!type.shape || std::ranges::count(*type.shape, false, &Dim::is_number) != 1) return std::nullopt;
    Dims dims;
    for (const Dim& dim : *type.shape) dims.push_back(dim.is_number() ? dim.value() : 1);
    const auto open = std::ranges::find(*type.shape, false, &Dim::is_number) - type.shape->begin();
    dims[open] = stored.size() / std::max<int64_t>(count_of(stored_dims(dims, form)), 1);
    return dims;
  }
  const Layout layout = require_layout(form, rank);
  Dims dims(rank);
  for (size_t i = 0; i < rank; ++i) {
    const int64_t axis = layout.order[i];
    dims[axis] = type.shape && (*type.shape)[axis].is_number() ? (*type.shape)[axis].value() : given[i];
  }
  return dims;
}

std::optional<Tensor> rearranged(const Tensor& stored, const StorageLayout& form, const Dims& dims) {
  const Dims wanted = stored_dims(dims, form);
  if (stored.size() != count_of(wanted)) return std::nullopt;
  if (stored.rank() > 1 && !form.shape && without_ones(stored.dims()) != without_ones(wanted)) return std::nullopt;
  if (wanted == dims && form.layout.empty()) return stored.reshaped(dims);
  const Layout layout = require_layout(form, dims.size());
  const Dims padded = padded_dims(dims, form, layout);
  const Tensor whole = convert(stored, unpacked(stored.dtype())).reshaped(wanted);
  return strided_copy(transpose(whole, inverse(order_of_split_axes(layout))), dims, strides_of(padded));
}

// A scale or a zero point at each position.
Tensor spread(const std::vector<double>& values, const StorageLayout& form, const Dims& dims) {
  if (values.size() <= 1) return broadcast_to(scalar_of(DType::kFloat64, values.empty() ? 0 : values[0]), dims);
  const int64_t rank = std::ssize(dims);
  const int64_t axis = form.axis < 0 ? form.axis + rank : form.axis;
  if (axis < 0 || axis >= rank || dims[axis] != std::ssize(values)) {
    bad_input("it is {}, which has no axis {} of {} for as many scales or zero points", to_text(dims), form.axis,
              values.size());
  }
  Dims along(rank - axis, 1);
  along[0] = dims[axis];
  return broadcast_to(tensor_of(DType::kFloat64, along, values), dims);
}

Recorded dequantized(const Tensor& q, const StorageLayout& form, DType dtype) {
  const Tensor step = spread(form.scale, form, q.dims());
  const Tensor zero = spread(form.zero_point, form, q.dims());
  const auto value_of = [&](const Tensor& steps) {
    return combine(combine(steps, zero, std::minus{}), step, std::multiplies{});
  };
  const auto end = [&](double steps) { return value_of(broadcast_to(scalar_of(DType::kFloat64, steps), q.dims())); };
  return {convert(value_of(q), dtype), QuantGrid{step, end(lowest_of(q.dtype())), end(highest_of(q.dtype()))}};
}

}  // namespace

bool fits_rank(const std::string& layout, size_t rank) { return layout_for(layout, rank).has_value(); }

bool is_layout(const std::string& layout) {
  return std::ranges::any_of(std::views::iota(2U, 6U), [&](size_t rank) { return fits_rank(layout, rank); });
}

Dims stored_dims(const Dims& dims, const StorageLayout& form) {
  const Layout layout = require_layout(form, dims.size());
  const Dims split = split_dims(padded_dims(dims, form, layout), layout);
  Dims stored;
  for (const int64_t axis : order_of_split_axes(layout)) stored.push_back(split[axis]);
  return stored;
}

std::vector<int64_t> stored_places(const Dims& dims, const StorageLayout& form, std::vector<int64_t> indices) {
  const Layout layout = require_layout(form, dims.size());
  const Dims order = order_of_split_axes(layout);
  const Dims stored = strides_of(stored_dims(dims, form));
  Dims strides(order.size());  // of the model's axes, with the channels split into blocks
  for (size_t i = 0; i < order.size(); ++i) strides[order[i]] = stored[i];
  const size_t split = layout.block > 1 ? 1 : 0;
  for (int64_t& index : indices) {
    int64_t rest = std::exchange(index, 0);
    for (size_t axis = dims.size(); axis-- > 0; rest /= dims[axis]) {
      const int64_t at = rest % dims[axis];
      index += axis == 1 && split > 0 ? at / layout.block * strides[1] + at % layout.block * strides[2]
                                      : at * strides[axis > 1 ? axis + split : axis];
    }
  }
  return indices;
}

Tensor clipped(const Tensor& values, const QuantGrid& grid) {
  using kernels::Vec;
  const Tensor above = kernels::combine(values, grid.low, [](const Vec& y, const Vec& low) { return max(y, low); });
  return kernels::combine(above, grid.high, [](const Vec& y, const Vec& high) { return min(y, high); });
}

Dims without_ones(Dims dims) {
  std::erase(dims, 1);
  return dims;
}

Recorded from_stored(Tensor stored, const StorageLayout& form, const Type& type) {
  // NumPy has no bfloat16, so its bits come as integers.
  if (form.dtype != DType::kUndefined && !is_float(stored.dtype()) && bits_of(form.dtype) == bits_of(stored.dtype())) {
    stored = Tensor(form.dtype, stored.dims(), stored.bytes());
  }
  const std::optional<Dims> dims = type.dims() ? type.dims() : sizes_from(stored, form, type);
  const std::optional<Tensor> arranged = dims ? rearranged(stored, form, *dims) : std::nullopt;
  const Tensor tensor = arranged.value_or(stored);
  if (!is_numeric(type.dtype) || !is_numeric(tensor.dtype())) return {tensor};
  if (is_float(type.dtype) && !is_float(tensor.dtype())) {
    return form.scale.empty() || !arranged ? Recorded{tensor} : dequantized(tensor, form, type.dtype);
  }
  const Tensor typed = convert(tensor, type.dtype);
  const bool loses =
      !is_float(type.dtype) && typed.dtype() != tensor.dtype() && numbers_of(typed) != numbers_of(tensor);
  return {loses ? tensor : typed};
}

Tensor to_stored(const Tensor& tensor, const StorageLayout& form) {
  Tensor stored = convert(tensor, unpacked(tensor.dtype()));
  if (is_float(tensor.dtype()) && is_integer(form.dtype)) {
    if (form.scale.empty()) bad_input("it holds floats, so it needs a scale to be stored as {}", form.dtype);
    const Tensor steps = combine(stored, spread(form.scale, form, tensor.dims()), std::divides{});
    stored = combine(steps, spread(form.zero_point, form, tensor.dims()), [&](const Vec& x, const Vec& zero) {
      return min(max(round(x) + zero, lowest_of(form.dtype)), highest_of(form.dtype));
    });
  }
  const Layout layout = require_layout(form, tensor.dims().size());
  const Dims padded = padded_dims(tensor.dims(), form, layout);
  for (size_t axis = 0; axis < padded.size(); ++axis) {
    if (padded[axis] == tensor.dims()[axis]) continue;
    Dims picks = ops::indices_below(tensor.dims()[axis]);
    picks.resize(padded[axis], -1);
    stored = take_along(stored, axis, picks, Tensor::zeros(stored.dtype(), {}));
  }
  if (!form.layout.empty())
    stored = transpose(stored.reshaped(split_dims(padded, layout)), order_of_split_axes(layout));
  return convert(stored, form.dtype != DType::kUndefined ? form.dtype : tensor.dtype());
}

}  // namespace assay::engines
