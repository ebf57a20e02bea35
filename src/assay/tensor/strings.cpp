#include "assay/tensor/strings.h"

#include <utility>
#include <vector>

namespace assay {

Tensor tensor_of_strings(Dims dims, std::span<const std::string> strings) {
  return Tensor::of_strings(std::move(dims), std::vector<std::string_view>(strings.begin(), strings.end()));
}

Tensor vector_of_strings(std::span<const std::string> strings) {
  return tensor_of_strings({std::ssize(strings)}, strings);
}

Tensor addresses_of(const Tensor& strings) { return {DType::kInt64, strings.dims(), strings.bytes()}; }

}  // namespace assay
