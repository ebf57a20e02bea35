// An imaginary accelerator with a few kernels. Each of its faults is one that real chips have had.
#ifndef CHIP_H
#define CHIP_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum ChipFault {
  CHIP_FLUSHES = 1 << 0,         // subnormal results of Add and Mul become zero
  CHIP_INT_AS_FLOAT = 1 << 1,    // int32 is added in the float unit
  CHIP_MATMUL_TAIL = 1 << 2,     // a long product loses the terms after its last whole vector
  CHIP_CONV_EDGE = 1 << 3,       // Conv's padding repeats the edge
  CHIP_POOL_ZEROS = 1 << 4,      // MaxPool's padding counts as zeros
  CHIP_SIGMOID_TABLE = 1 << 5,   // Sigmoid comes from a coarse table
  CHIP_SOFTMAX_NO_MAX = 1 << 6,  // Softmax does not subtract the largest value
  CHIP_ROUNDS_AWAY = 1 << 7,     // QuantizeLinear rounds ties away from zero, and not to even
};

// For one axis of an image.
typedef struct ChipAxis {
  int64_t in, out, kernel, stride, dilation, pad;
} ChipAxis;

// `b` has `b_count` values, which repeat.
void chip_add(unsigned faults, const float* a, const float* b, int64_t b_count, float* y, int64_t count);
void chip_add_int32(unsigned faults, const int32_t* a, const int32_t* b, int64_t b_count, int32_t* y, int64_t count);
void chip_mul(unsigned faults, const float* a, const float* b, int64_t b_count, float* y, int64_t count);

void chip_relu(const float* x, float* y, int64_t count);
void chip_sigmoid(unsigned faults, const float* x, float* y, int64_t count);
void chip_softmax(unsigned faults, const float* x, float* y, int64_t rows, int64_t length);
void chip_quantize(unsigned faults, const float* x, float scale, int8_t zero, int8_t* y, int64_t count);
void chip_matmul(unsigned faults, const float* a, const float* b, float* y, int64_t rows, int64_t terms,
                 int64_t columns);

// One output channel of one image.
void chip_conv(unsigned faults, const float* x, const float* weights, float bias, int64_t channels, ChipAxis v,
               ChipAxis h, float* y);
void chip_max_pool(unsigned faults, const float* x, ChipAxis v, ChipAxis h, float* y);

#ifdef __cplusplus
}
#endif

#endif
