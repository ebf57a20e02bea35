// The tensors of assay's C interfaces.
#ifndef ASSAY_TENSOR_H
#define ASSAY_TENSOR_H

#include <stddef.h>
#include <stdint.h>

// ONNX's numbers for the usual types. Any other number of TensorProto.DataType may come too.
enum {
  ASSAY_ABSENT = 0,  // an optional input or output that is left out
  ASSAY_FLOAT32 = 1,
  ASSAY_UINT8 = 2,
  ASSAY_INT8 = 3,
  ASSAY_UINT16 = 4,
  ASSAY_INT16 = 5,
  ASSAY_INT32 = 6,
  ASSAY_INT64 = 7,
  ASSAY_STRING = 8,  // each follows its length, a uint64_t
  ASSAY_BOOL = 9,
  ASSAY_FLOAT16 = 10,
  ASSAY_FLOAT64 = 11,
  ASSAY_UINT32 = 12,
  ASSAY_UINT64 = 13,
  ASSAY_BFLOAT16 = 16
};

// Dense and row-major, as ONNX's raw_data.
typedef struct AssayTensor {
  const char* name;
  int32_t type;
  int32_t rank;
  const int64_t* dims;
  void* data;
  size_t bytes;
} AssayTensor;

static inline int64_t assay_element_count(const AssayTensor* tensor) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < tensor->rank; ++axis) count *= tensor->dims[axis];
  return count;
}

#endif
