#pragma once

#include "assay/io/wire.h"
#include "assay/tensor/tensor.h"

// NumPy's format for one array.
namespace assay::io {

// Takes either byte order and either axis order. Pickled arrays are refused.
Tensor decode_npy(const Bytes& content);

// A type that NumPy lacks is widened exactly.
Rope encode_npy(const Tensor& tensor);

}  // namespace assay::io
