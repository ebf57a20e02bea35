#pragma once

#include <span>
#include <string>

#include "assay/tensor/tensor.h"

namespace assay {

Tensor tensor_of_strings(Dims dims, std::span<const std::string> strings);
Tensor vector_of_strings(std::span<const std::string> strings);

// Equal strings are one string in the pool, so their addresses, as int64, are equal too.
Tensor addresses_of(const Tensor& strings);

}  // namespace assay
