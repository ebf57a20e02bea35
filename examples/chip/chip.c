#include "chip.h"

#include <float.h>
#include <math.h>

enum { VECTOR = 8, LONG_PRODUCT = 32, TABLE_STEPS = 4 };

static float stored(unsigned faults, float x) { return (faults & CHIP_FLUSHES) && fabsf(x) < FLT_MIN ? 0 : x; }

static int64_t clamp(int64_t x, int64_t low, int64_t high) {
  if (x < low) return low;
  return x > high ? high : x;
}

// It may lie in the padding.
static int64_t source_of(ChipAxis axis, int64_t output, int64_t tap) {
  return output * axis.stride + tap * axis.dilation - axis.pad;
}

static bool is_inside(ChipAxis axis, int64_t source) { return source >= 0 && source < axis.in; }

void chip_add(unsigned faults, const float* a, const float* b, int64_t b_count, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = stored(faults, a[i] + b[i % b_count]);
}

void chip_add_int32(unsigned faults, const int32_t* a, const int32_t* b, int64_t b_count, int32_t* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t sum = (int64_t)a[i] + b[i % b_count];
    y[i] = (int32_t)((faults & CHIP_INT_AS_FLOAT) ? (int64_t)(float)sum : sum);
  }
}

void chip_mul(unsigned faults, const float* a, const float* b, int64_t b_count, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = stored(faults, a[i] * b[i % b_count]);
}

void chip_relu(const float* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? 0 : x[i];
}

static float sigmoid(float x) { return 1 / (1 + expf(-x)); }

void chip_sigmoid(unsigned faults, const float* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    y[i] = sigmoid(x[i]);
    if (!(faults & CHIP_SIGMOID_TABLE) || !(fabsf(x[i]) < 8)) continue;
    const float entry = floorf(x[i] * TABLE_STEPS);
    const float low = sigmoid(entry / TABLE_STEPS);
    y[i] = low + (sigmoid((entry + 1) / TABLE_STEPS) - low) * (x[i] * TABLE_STEPS - entry);
  }
}

void chip_softmax(unsigned faults, const float* x, float* y, int64_t rows, int64_t length) {
  for (int64_t row = 0; row < rows; ++row, x += length, y += length) {
    float largest = -INFINITY;
    float sum = 0;
    for (int64_t i = 0; i < length; ++i) largest = fmaxf(largest, x[i]);
    if (faults & CHIP_SOFTMAX_NO_MAX) largest = 0;
    for (int64_t i = 0; i < length; ++i) sum += y[i] = expf(x[i] - largest);
    for (int64_t i = 0; i < length; ++i) y[i] /= sum;
  }
}

void chip_quantize(unsigned faults, const float* x, float scale, int8_t zero, int8_t* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const float steps = (faults & CHIP_ROUNDS_AWAY) ? roundf(x[i] / scale) : nearbyintf(x[i] / scale);
    y[i] = (int8_t)fminf(fmaxf(steps + (float)zero, INT8_MIN), INT8_MAX);
  }
}

void chip_matmul(unsigned faults, const float* a, const float* b, float* y, int64_t rows, int64_t terms,
                 int64_t columns) {
  const int64_t added = (faults & CHIP_MATMUL_TAIL) && terms > LONG_PRODUCT ? terms / VECTOR * VECTOR : terms;
  for (int64_t row = 0; row < rows; ++row, a += terms, y += columns) {
    for (int64_t column = 0; column < columns; ++column) y[column] = 0;
    for (int64_t k = 0; k < added; ++k) {
      for (int64_t column = 0; column < columns; ++column) y[column] += a[k] * b[k * columns + column];
    }
  }
}

void chip_conv(unsigned faults, const float* x, const float* weights, float bias, int64_t channels, ChipAxis v,
               ChipAxis h, float* y) {
  for (int64_t at = 0; at < v.out * h.out; ++at) {
    float sum = 0;
    for (int64_t tap = 0; tap < v.kernel * h.kernel; ++tap) {
      const int64_t row = source_of(v, at / h.out, tap / h.kernel);
      const int64_t column = source_of(h, at % h.out, tap % h.kernel);
      if (!(is_inside(v, row) && is_inside(h, column)) && !(faults & CHIP_CONV_EDGE)) continue;
      const float* pixel = x + clamp(row, 0, v.in - 1) * h.in + clamp(column, 0, h.in - 1);
      for (int64_t c = 0; c < channels; ++c) sum += pixel[c * v.in * h.in] * weights[c * v.kernel * h.kernel + tap];
    }
    y[at] = sum + bias;
  }
}

void chip_max_pool(unsigned faults, const float* x, ChipAxis v, ChipAxis h, float* y) {
  const float padding = (faults & CHIP_POOL_ZEROS) ? 0 : -INFINITY;
  for (int64_t at = 0; at < v.out * h.out; ++at) {
    y[at] = -INFINITY;
    for (int64_t tap = 0; tap < v.kernel * h.kernel; ++tap) {
      const int64_t row = source_of(v, at / h.out, tap / h.kernel);
      const int64_t column = source_of(h, at % h.out, tap % h.kernel);
      y[at] = fmaxf(y[at], is_inside(v, row) && is_inside(h, column) ? x[row * h.in + column] : padding);
    }
  }
}
