#pragma once

#include <span>

#include "assay/tensor/tensor.h"

// Moves of elements that never look at their values. Packed types must be unpacked first.
namespace assay {

// The tensor whose element at position p is the one at offset + Σ p·strides in `source`.
Tensor strided_copy(const Tensor& source, Dims dims, std::span<const int64_t> strides, int64_t offset = 0);

Tensor transpose(const Tensor& source, std::span<const int64_t> permutation);
Tensor broadcast_to(const Tensor& source, Dims dims);

// Cuts `source` into blocks of `block` elements, and copies those numbered `picks` into a tensor of `dims`.
// A negative pick gives a block of the scalar `fill`.
Tensor take_blocks(const Tensor& source, std::span<const int64_t> picks, int64_t block, Dims dims,
                   const Tensor& fill = {});

// The slices numbered `picks` along one axis, with `fill` as above.
Tensor take_along(const Tensor& source, size_t axis, std::span<const int64_t> picks, const Tensor& fill = {});

// The parts must agree in type, and in every size but that along `axis`.
Tensor concatenate(std::span<const Tensor> parts, int64_t axis);

}  // namespace assay
