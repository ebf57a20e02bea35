#include "assay/ops/estimate.h"

#include <algorithm>

#include "assay/base/error.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay {

double Estimate::variance_at(int64_t index) const { return variance ? number_at(variance, index) : 0; }

Tensor Estimate::rounded() const {
  if (!values.is_sequence()) return convert(values, dtype);
  std::vector<Tensor> tensors;
  for (const Estimate& each : items()) tensors.push_back(each.rounded());
  return Tensor::sequence_of(values.item_dtype(), std::move(tensors));
}

Estimate Estimate::sequence_of(DType item_dtype, std::span<const Estimate> items) {
  std::vector<Tensor> all_values;
  std::vector<Tensor> variances;
  for (const Estimate& each : items) {
    all_values.push_back(each.values);
    variances.push_back(each.variance);
  }
  Estimate sequence(Tensor::sequence_of(item_dtype, std::move(all_values)));
  if (std::ranges::any_of(variances, &Tensor::is_array)) {
    sequence.variance = Tensor::sequence_of(DType::kFloat64, std::move(variances));
  }
  return sequence;
}

Estimate Estimate::item(int64_t index) const {
  Estimate one(values.items()[index]);
  if (is_float(one.dtype)) one.dtype = values.item_dtype();
  if (variance) one.variance = variance.items()[index];
  return one;
}

std::vector<Estimate> Estimate::items() const {
  std::vector<Estimate> all;
  for (int64_t i = 0; i < values.size(); ++i) all.push_back(item(i));
  return all;
}

Estimate Estimate::moved(const std::function<Tensor(const Tensor&)>& move) const {
  return move_together({this, 1}, [&](std::span<const Tensor> tensors) { return move(tensors[0]); });
}

Estimate Estimate::reshaped(const Dims& new_dims) const {
  Estimate result = *this;
  result.values = values.reshaped(new_dims);
  if (variance) result.variance = variance.reshaped(new_dims);
  return result;
}

Estimate Estimate::transposed(const Dims& permutation) const {
  Estimate result = moved([&](const Tensor& tensor) { return transpose(tensor, permutation); });
  if (!second_look) return result;
  result.second_look = [permutation, look = second_look, strides = strides_of(dims()), to = result.dims()](int64_t i) {
    const Dims position = position_of(i, to);
    int64_t source = 0;
    for (size_t axis = 0; axis < position.size(); ++axis) source += position[axis] * strides[permutation[axis]];
    return look(source);
  };
  return result;
}

Estimate move_together(std::span<const Estimate> sources, const std::function<Tensor(std::span<const Tensor>)>& move) {
  const DType dtype = sources[0].dtype;
  const bool any_wide = std::ranges::any_of(sources, [](const auto& s) { return s.values.dtype() == DType::kFloat64; });
  const DType storage = any_wide ? DType::kFloat64 : unpacked(dtype);

  std::vector<Tensor> tensors;
  for (const Estimate& source : sources) {
    tensors.push_back(source.values.dtype() == storage ? source.values : convert(source.values, storage));
  }
  Estimate result(move(tensors));
  result.dtype = dtype;
  if (std::ranges::none_of(sources, [](const Estimate& s) { return static_cast<bool>(s.variance); })) return result;

  tensors.clear();
  for (const Estimate& source : sources) {
    tensors.push_back(source.variance ? source.variance : Tensor::zeros(DType::kFloat64, source.dims()));
  }
  result.variance = move(tensors);
  return result;
}

Estimate stack(std::span<const Estimate> parts, int64_t axis) {
  Dims dims = parts[0].dims();
  dims.push_back(1);
  std::rotate(dims.begin() + axis, dims.end() - 1, dims.end());
  std::vector<Estimate> slices;
  for (const Estimate& part : parts) {
    if (part.dtype != parts[0].dtype || part.dims() != parts[0].dims() || !part.values.is_array()) {
      invalid_model("it cannot stack {}{} and {}{}", parts[0].dtype, to_text(parts[0].dims()), part.dtype,
                    to_text(part.dims()));
    }
    slices.push_back(part.reshaped(dims));
  }
  return move_together(slices, [&](std::span<const Tensor> tensors) { return concatenate(tensors, axis); });
}

Estimate slice_at(const Estimate& whole, int64_t axis, int64_t position) {
  Dims dims = whole.dims();
  dims.erase(dims.begin() + axis);
  return whole.moved([&](const Tensor& x) { return take_along(x, axis, Dims{position}).reshaped(dims); });
}

}  // namespace assay
