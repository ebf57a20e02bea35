#pragma once

#include <cstdint>
#include <span>

// The inner loops of a matrix product, compiled for several instruction sets and chosen when the program runs.
//
// The right operand is laid out in panels: side by side runs of columns, each stored row after row, which the loops
// stream from the second-level cache. A strip of a few rows of the left operand stays in the first.
namespace assay::kernels::panels {

inline constexpr int64_t kStripRows = 8;

// The columns in a panel. This divides 48.
int64_t panel_width();

// The numbers in one row of a panel of so many columns, which is padded with zeros to whole vectors.
int64_t padded_width(int64_t cols);

// Copies `rows` rows of `cols` numbers to the rows from `first` on, of panels that are `depth` rows deep.
void pack(const double* from, int64_t rows, int64_t cols, double* panels, int64_t first, int64_t depth);

struct Run {
  int64_t offset, count;
};

// Lays runs end to end, whose numbers lie `step` apart.
void copy_runs(const double* from, std::span<const Run> runs, int64_t step, double* to);

template <class T>
struct Strip {
  const T* data;
  int64_t rows, depth;
  int64_t row_stride, depth_stride;
};

struct Target {
  double* data;
  int64_t cols, row_stride;
  bool is_fresh;  // it holds nothing yet
};

// Adds factor · strip · panel to the target.
void add_product(const Strip<double>& strip, const double* panel, double factor, const Target& target);
void add_product(const Strip<float>& strip, const float* panel, double factor, const Target& target);

// Ends a row of results: y += beta·addend, and variance += weight·((beta·addend)² + y²) + least. `addend` and
// `variance` may be null.
void finish_row(double* y, double* variance, const double* addend, int64_t count, double beta, double weight,
                double least);

}  // namespace assay::kernels::panels
