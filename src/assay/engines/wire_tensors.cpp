#include "assay/engines/wire_tensors.h"

#include <algorithm>
#include <utility>

namespace assay::engines {
namespace {

using wire::TensorView;

// Takes one value from the front of `views`.
Tensor take_value(std::span<const TensorView>& views, const std::shared_ptr<const wire::Message>& owner) {
  const TensorView& view = views[0];
  views = views.subspan(1);
  if (view.dtype == TensorView::kNothing) return Tensor::none();
  if (view.dtype == TensorView::kSequence) {
    std::vector<Tensor> items;
    while (std::ssize(items) < view.dims.at(0) && !views.empty()) items.push_back(take_value(views, owner));
    return Tensor::sequence_of(dtype_from_onnx(view.dims.at(1)), std::move(items));
  }
  if (view.dtype == TensorView::kNotATensor) return {};
  if (view.dtype == TensorView::kString) return Tensor::of_strings(view.dims, wire::unpack_strings(view.data));
  return {dtype_from_onnx(view.dtype), view.dims, Bytes(view.data, owner)};
}

}  // namespace

void add_tensor(wire::Message& message, const std::string& name, const Tensor& tensor) {
  TensorView view{name, std::to_underlying(tensor.dtype()), tensor.dims(), tensor.bytes().view()};
  if (tensor.dtype() == DType::kNone) view.dtype = TensorView::kNothing;
  if (tensor.is_sequence()) {
    view.dtype = TensorView::kSequence;
    view.dims.push_back(std::to_underlying(tensor.item_dtype()));
  }
  if (tensor.dtype() == DType::kString) {
    std::vector<std::string_view> strings;
    for (int64_t i = 0; i < tensor.size(); ++i) strings.emplace_back(tensor.string_at(i));
    view.data = message.keep(wire::pack_strings(strings));
  }
  message.add_tensor(view).keep(std::make_shared<Tensor>(tensor));
  for (const Tensor& item : tensor.items()) add_tensor(message, name, item);
}

Tensor unwritten(DType dtype, const Dims& dims) {
  if (!is_numeric(dtype)) return Tensor::zeros(dtype, dims);
  Tensor tensor = Tensor::uninitialized(dtype, dims);
  std::fill_n(tensor.mutable_data<char>(), tensor.bytes().size(), dtype == DType::kBool ? '\1' : '\xff');
  return tensor;
}

std::vector<NamedTensor> tensors_in(wire::Message message) {
  const auto owner = std::make_shared<const wire::Message>(std::move(message));
  const std::vector<TensorView> views = owner->tensors();
  std::vector<NamedTensor> tensors;
  for (std::span rest(views); !rest.empty();) {
    tensors.emplace_back(rest[0].name);
    tensors.back().tensor = take_value(rest, owner);
  }
  return tensors;
}

}  // namespace assay::engines
