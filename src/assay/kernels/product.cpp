#include "assay/kernels/product.h"

#include <cblas.h>

#include <algorithm>
#include <memory>

#include "assay/base/parallel.h"
#include "assay/kernels/simd.h"
#include "assay/kernels/vec.h"
#include "assay/tensor/elements.h"

extern "C" int blas_thread_shutdown_();  // NOLINT(readability-identifier-naming): OpenBLAS's name

namespace assay::kernels {
namespace {

// Tiles are spread over our own pool, and BLAS works on one at a time. The threads that OpenBLAS starts when it is
// loaded would only spin.
[[maybe_unused]] const int kBlasWithoutThreads = (openblas_set_num_threads(1), blas_thread_shutdown_());

constexpr int64_t kDepthStep = 256;
// A device adds so many products exactly before it rounds its running sum.
constexpr int64_t kImitatedStep = 16;
constexpr int64_t kLongestSide = 512;
constexpr int64_t kShortestSide = 96;
constexpr int64_t kTilesWanted = 8;
constexpr int64_t kMultiplicationsPerTask = 1 << 18;

struct Tiling {
  int64_t down, across;  // the number of tiles in one matrix
  int64_t rows, cols;    // of a whole tile
};

// Large tiles read the operands less often, and many tiles feed more threads. The choice depends on the sizes alone.
Tiling choose_tiling(const Product& p) {
  int64_t down = ceil_div(p.rows, kLongestSide);
  int64_t across = ceil_div(p.cols, kLongestSide);
  while (p.batches * down * across < kTilesWanted && std::max(p.rows / down, p.cols / across) >= 2 * kShortestSide) {
    (p.rows / down > p.cols / across ? down : across) *= 2;
  }
  if (down * across > 1 && down * across % 2 == 1) ++(p.rows / down > p.cols / across ? down : across);
  const int64_t rows = ceil_div(ceil_div(p.rows, down), 8) * 8;
  const int64_t cols = ceil_div(ceil_div(p.cols, across), 8) * 8;
  return {.down = ceil_div(p.rows, rows), .across = ceil_div(p.cols, cols), .rows = rows, .cols = cols};
}

// One operand's share of a step through the depth.
struct Panel {
  std::array<double, kLongestSide * kDepthStep> values, variance;
  std::array<float, kLongestSide * kDepthStep> squares;
  Block stored{};
  bool has_variance = false;
  CBLAS_TRANSPOSE order = CblasNoTrans;

  void load(const Operand& operand, const Block& block, bool wants_variance) {
    stored = operand.is_transposed ? block.transposed() : block;
    order = operand.is_transposed ? CblasTrans : CblasNoTrans;
    operand.values(stored, values.data());
    has_variance = wants_variance && operand.variance;
    if (has_variance) operand.variance(stored, variance.data());
  }

  // Sets `squares` to weight·values², plus the variance if asked, and returns their scale.
  double square(double weight, bool add_variance) {
    return simd::scaled_squares(values.data(), add_variance && has_variance ? variance.data() : nullptr, weight,
                                std::span(squares).first(stored.size()));
  }
};

// A thread's working memory, and the work on one tile.
class TileWorker {
 public:
  void run(const Product& p, const Rounding& rounding, const Block& tile, double* values, double* variance) {
    const int64_t start = (tile.batch * p.rows + tile.row) * p.cols + tile.col;
    // F(va + (c + u²)·a², b²) + F(a², vb), where u is what the factors are rounded to.
    const double term_weight =
        rounding.of_sum(p.depth) - rounding.unit * rounding.unit + rounding.factors * rounding.factors;
    scale_ = 0;
    const Profile* imitated = rounding.imitated;
    const int64_t step =
        imitated != nullptr && imitated->accumulator != Profile().accumulator ? kImitatedStep : kDepthStep;
    for (int64_t k = 0; k < p.depth; k += step) {
      const int64_t depth = std::min(step, p.depth - k);
      a_.load(p.a, {tile.batch, tile.row, tile.rows, k, depth}, variance != nullptr);
      b_.load(p.b, {tile.batch, k, depth, tile.col, tile.cols}, variance != nullptr);
      if (imitated != nullptr && imitated->factors != imitated->storage) {
        for (Panel* panel : {&a_, &b_})
          imitated->factors.round(std::span(panel->values).first(panel->stored.size()), panel->values.data());
      }
      cblas_dgemm(CblasRowMajor, a_.order, b_.order, blas(tile.rows), blas(tile.cols), blas(depth), p.alpha,
                  a_.values.data(), blas(a_.stored.cols), b_.values.data(), blas(b_.stored.cols), k == 0 ? 0 : 1,
                  sums_.data(), blas(tile.cols));
      if (imitated != nullptr)
        imitated->accumulator.round(std::span(sums_).first(tile.size()), sums_.data(), imitated->flushes);
      if (variance == nullptr) continue;
      add_squares(tile, depth, a_.square(term_weight, true) * b_.square(1, false));
      if (b_.has_variance) add_squares(tile, depth, a_.square(1, false) * b_.square(0, true));
    }
    if (p.depth == 0) std::fill_n(sums_.begin(), tile.size(), 0);

    const int64_t rows_at_once = std::max<int64_t>(kPiece / tile.cols, 1);
    for (int64_t row = 0; row < tile.rows; row += rows_at_once) {
      const Block strip{tile.batch, tile.row + row, std::min(rows_at_once, tile.rows - row), tile.col, tile.cols};
      const int64_t at = start + row * p.cols;
      finish(p, rounding, strip, row * tile.cols, values + at, variance != nullptr ? variance + at : nullptr);
    }
  }

 private:
  static blasint blas(int64_t size) { return static_cast<blasint>(size); }

  static Vec read(const BlockReader& reader, const Block& block) {
    if (!reader) return 0;
    Vec vec = Vec::uninitialized(block.size());
    reader(block, vec.mutable_values().data());
    return vec;
  }

  static void store(const Vec& vec, const Block& block, double* out, int64_t row_stride) {
    for (int64_t row = 0; row < block.rows; ++row) {
      std::copy_n(&vec.values()[row * block.cols], block.cols, out + row * row_stride);
    }
  }

  // The variance needs no more than float32. It is kept relative to the largest scale so far.
  void add_squares(const Block& tile, int64_t depth, double scale) {
    const double largest = std::clamp(std::max(scale, scale_), 1e-300, 1e300);
    cblas_sgemm(CblasRowMajor, a_.order, b_.order, blas(tile.rows), blas(tile.cols), blas(depth),
                static_cast<float>(std::min(scale / largest, 1.0)), a_.squares.data(), blas(a_.stored.cols),
                b_.squares.data(), blas(b_.stored.cols), static_cast<float>(scale_ / largest), squares_.data(),
                blas(tile.cols));
    scale_ = largest;
  }

  void finish(const Product& p, const Rounding& rounding, const Block& strip, int64_t offset, double* values,
              double* variance) {
    const Vec addend = p.beta == 1 ? read(p.addend.values, strip) : read(p.addend.values, strip) * p.beta;
    Vec y = Vec::view(std::span(sums_).subspan(offset, strip.size()));
    if (p.addend.values) y = y + addend;
    store(y, strip, values, p.cols);
    if (variance == nullptr) return;

    Vec v = Vec::uninitialized(strip.size());
    const double scale = scale_ * p.alpha * p.alpha;
    const double underflow = static_cast<double>(p.depth + 1) * rounding.tiny * rounding.tiny;
    std::ranges::transform(std::span(squares_).subspan(offset, strip.size()), v.mutable_values().begin(),
                           [&](float square) { return (p.depth > 0 ? scale * square : 0) + underflow; });
    const double weight = rounding.of_sum(p.depth);
    if (p.addend.values) v = add_square(v, weight, addend);
    if (p.addend.variance) v = v + read(p.addend.variance, strip) * (p.beta * p.beta);
    store(add_square(v, weight, y), strip, variance, p.cols);
  }

  alignas(64) Panel a_;
  alignas(64) Panel b_;
  alignas(64) std::array<double, kLongestSide * kLongestSide> sums_;
  alignas(64) std::array<float, kLongestSide * kLongestSide> squares_;
  double scale_ = 0;
};

std::vector<double> read_block(const Operand& operand, const Block& block) {
  std::vector<double> values(block.size());
  operand.values(operand.is_transposed ? block.transposed() : block, values.data());
  return values;
}

}  // namespace

BlockReader matrix_reader(Tensor tensor, std::vector<int64_t> offsets, int64_t row_stride, int64_t col_stride) {
  return [=, tensor = std::move(tensor), offsets = std::move(offsets)](const Block& block, double* out) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const std::span to(out + row * block.cols, block.cols);
      const int64_t from = offsets[block.batch] + (block.row + row) * row_stride + block.col * col_stride;
      if (col_stride == 0) {
        std::ranges::fill(to, number_at(tensor, from));
      } else {
        read(tensor, from, to);
      }
    }
  };
}

void multiply(const Product& product, const Rounding& rounding, double* values, double* variance) {
  if (product.batches * product.rows * product.cols == 0) return;

  const Tiling tiling = choose_tiling(product);
  const int64_t tiles = tiling.down * tiling.across;
  const int64_t work = std::min(tiling.rows, product.rows) * tiling.cols * (product.depth + 16);
  parallel_for(product.batches * tiles, kMultiplicationsPerTask / 8 / work, [&](int64_t begin, int64_t end) {
    thread_local const auto kWorker = std::make_unique_for_overwrite<TileWorker>();
    for (int64_t index = begin; index < end; ++index) {
      const int64_t row = index % tiles / tiling.across * tiling.rows;
      const int64_t col = index % tiling.across * tiling.cols;
      const Block tile{index / tiles, row, std::min(tiling.rows, product.rows - row), col,
                       std::min(tiling.cols, product.cols - col)};
      kWorker->run(product, rounding, tile, values, variance);
    }
  });
}

double imitate_sum(std::span<const double> terms, const Profile& profile) {
  double total = 0;
  for (size_t at = 0; at < terms.size(); at += kImitatedStep) {
    total += sum_of(Vec::view(terms.subspan(at, std::min<size_t>(kImitatedStep, terms.size() - at))));
    profile.accumulator.round({&total, 1}, &total, profile.flushes);
  }
  return total;
}

std::vector<double> terms_of(const Product& product, int64_t index) {
  const int64_t batch = index / (product.rows * product.cols);
  const int64_t row = index / product.cols % product.rows;
  const int64_t col = index % product.cols;
  std::vector<double> terms = read_block(product.a, {batch, row, 1, 0, product.depth});
  const std::vector<double> column = read_block(product.b, {batch, 0, product.depth, col, 1});
  for (size_t k = 0; k < terms.size(); ++k) terms[k] *= product.alpha * column[k];
  if (product.addend.values) terms.push_back(product.beta * read_block(product.addend, {batch, row, 1, col, 1})[0]);
  return terms;
}

}  // namespace assay::kernels
