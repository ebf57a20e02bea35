#include "assay/ops/estimate.h"

#include <algorithm>

#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay {

Tensor Estimate::rounded() const { return convert(values, dtype); }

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

}  // namespace assay
