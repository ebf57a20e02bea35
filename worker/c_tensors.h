#pragma once

#include <algorithm>

#include "include/assay/tensor.h"
#include "worker/message.h"

// Between the tensors of messages and those of the public headers. Neither owns its data.
namespace assay::wire {

inline AssayTensor to_c(const TensorView& view) {
  return {view.name.c_str(),
          static_cast<int32_t>(std::max<int64_t>(view.dtype, ASSAY_ABSENT)),
          static_cast<int32_t>(view.dims.size()),
          view.dims.data(),
          const_cast<char*>(view.data.data()),
          view.data.size()};
}

inline TensorView from_c(const AssayTensor& tensor) {
  return {tensor.name != nullptr ? tensor.name : "",
          tensor.type != ASSAY_ABSENT ? tensor.type : TensorView::kNothing,
          {tensor.dims, tensor.dims + tensor.rank},
          {static_cast<const char*>(tensor.data), tensor.bytes}};
}

}  // namespace assay::wire
