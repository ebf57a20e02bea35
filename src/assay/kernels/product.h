#pragma once

#include <functional>
#include <vector>

#include "assay/tensor/precision.h"
#include "assay/tensor/tensor.h"

namespace assay::kernels {

// A rectangle of one matrix in a batch.
struct Block {
  int64_t batch, row, rows, col, cols;

  [[nodiscard]] int64_t size() const { return rows * cols; }
  [[nodiscard]] Block transposed() const {
    return {.batch = batch, .row = col, .rows = cols, .col = row, .cols = rows};
  }
};

// Writes a block's elements, row by row. Operands are read this way, a cache's worth at a time, so that weights are
// never widened whole and a convolution's patches are never laid out whole.
using BlockReader = std::function<void(const Block&, double*)>;

// The matrix of batch b starts at offsets[b]. col_stride is 1, or 0 to repeat a value along each row.
BlockReader matrix_reader(Tensor tensor, std::vector<int64_t> offsets, int64_t row_stride, int64_t col_stride = 1);

struct Operand {
  BlockReader values;
  BlockReader variance;        // empty if the values are exact
  bool is_transposed = false;  // the readers give the transpose
};

// For each of a batch: alpha·a·b + beta·addend, where a is rows × depth and b is depth × cols.
struct Product {
  int64_t batches = 1, rows = 0, cols = 0, depth = 0;
  Operand a, b;
  Operand addend;  // optional, and never transposed
  double alpha = 1, beta = 1;
  int64_t places = 1;  // of a convolution's kernel: the depth has so many terms for each channel in turn

  // The term that comes at this step of a sum that takes all channels for one place, and then for the next.
  [[nodiscard]] int64_t channels_last(int64_t step) const {
    const int64_t channels = depth / places;
    return step % channels * places + step / channels;
  }
};

// Fills `values`, and unless it is null `variance`, which is that of a correct engine with this rounding.
void multiply(const Product& product, const Rounding& rounding, double* values, double* variance);

// The sum as an engine with this profile computes it, with its running sum rounded after every few terms.
double imitate_sum(std::span<const double> terms, const Imitation& imitation);

// The terms that add up to the result at a flat index.
std::vector<double> terms_of(const Product& product, int64_t index);

}  // namespace assay::kernels
