#include "assay/kernels/product.h"

#include <algorithm>
#include <array>
#include <memory>

#include "assay/base/parallel.h"
#include "assay/kernels/panels.h"
#include "assay/kernels/simd.h"
#include "assay/kernels/vec.h"
#include "assay/tensor/elements.h"

namespace assay::kernels {
namespace {

using panels::kStripRows;

// A strip of this depth and its squares fit a first-level cache of 32 kB, and a tile's panels half a second one of 1
// MB.
constexpr int64_t kDepthStep = 192;
constexpr int64_t kWidestPanel = 48;
constexpr int64_t kWidestTile = 4 * kWidestPanel;
constexpr int64_t kMostPanels = kWidestTile / 3;

constexpr int64_t kTilesWanted = 4;
constexpr int64_t kFewestRows = 64;
constexpr int64_t kMostRows = 1024;
constexpr int64_t kMultiplicationsPerTask = 1 << 16;

// A device adds so many products exactly before it rounds its running sum.
constexpr int64_t kImitatedStep = 16;

constexpr int64_t kCacheLine = 64;

struct Tiling {
  int64_t down, across;  // the number of tiles in one matrix
};

// Each tile reads its own share of both operands, so large tiles read less, and many tiles feed more threads. The
// choice depends on the sizes alone.
Tiling choose_tiling(const Product& p) {
  Tiling t{.down = ceil_div(p.rows, kMostRows), .across = ceil_div(p.cols, kWidestTile)};
  const auto can_narrow = [&] {
    return p.cols / t.across >= 4 * kWidestPanel && p.cols / t.across > p.rows / t.down / 2;
  };
  const auto can_shorten = [&] { return p.rows / t.down >= 2 * kFewestRows; };
  const auto count = [&] { return p.batches * t.down * t.across; };
  while (count() < kTilesWanted || (count() % 2 == 1 && count() < 4 * kTilesWanted)) {
    if (!can_narrow() && !can_shorten()) break;
    ++(can_narrow() ? t.across : t.down);
  }
  return t;
}

// Where part `index` of `parts` starts, on a multiple of `unit`.
int64_t start_of(int64_t index, int64_t parts, int64_t size, int64_t unit) {
  return std::min(ceil_div(size, unit) * index / parts * unit, size);
}

// A thread's working memory, and the work on one tile.
class TileWorker {
 public:
  void run(const Product& p, const Rounding& rounding, const Block& tile, double* values, double* variance) {
    imitated_ = rounding.imitated ? &*rounding.imitated : nullptr;
    const bool has_narrow_sums = imitated_ != nullptr && imitated_->accumulator != format_of(DType::kFloat32);
    const int64_t steps = ceil_div(std::max<int64_t>(p.depth, 1), has_narrow_sums ? kImitatedStep : kDepthStep);
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t k = start_of(step, steps, p.depth, kImitatedStep);
      const int64_t depth = start_of(step + 1, steps, p.depth, kImitatedStep) - k;
      load_panels(p.b, {tile.batch, k, depth, tile.col, tile.cols}, variance != nullptr);
      for (int64_t row = tile.row; row < tile.row + tile.rows; row += kStripRows) {
        const Block strip{tile.batch, row, std::min(kStripRows, tile.row + tile.rows - row), k, depth};
        const int64_t at = (tile.batch * p.rows + row) * p.cols + tile.col;
        add_values(p, strip, {values + at, tile.cols, p.cols, step == 0});
        if (variance != nullptr) add_variance(p, rounding, strip, {variance + at, tile.cols, p.cols, step == 0});
        if (step + 1 < steps) continue;
        finish(p, rounding, {tile.batch, row, strip.rows, tile.col, tile.cols}, values + at,
               variance != nullptr ? variance + at : nullptr);
      }
    }
  }

 private:
  // The squares of an operand's panels in float32, each divided by its own scale.
  struct Squares {
    alignas(kCacheLine) std::array<float, kDepthStep * kWidestTile> scaled;
    std::array<double, kMostPanels> scales;
  };

  void read_factors(const BlockReader& reader, const Block& block, double* out) const {
    reader(block, out);
    if (imitated_ != nullptr && imitated_->factors) {
      imitated_->factors->round({out, static_cast<size_t>(block.size())}, out);
    }
  }

  void pack(const BlockReader& reader, bool is_transposed, const Block& block) {
    if (!is_transposed) {
      const int64_t rows_at_once = std::ssize(strip_) / block.cols;
      for (int64_t row = 0; row < block.rows; row += rows_at_once) {
        const int64_t rows = std::min(rows_at_once, block.rows - row);
        read_factors(reader, {block.batch, block.row + row, rows, block.col, block.cols}, strip_.data());
        panels::pack(strip_.data(), rows, block.cols, panels_.data(), row, block.rows);
      }
      return;
    }
    for_each_panel(block.cols, [&](int64_t col, int64_t cols, int64_t) {
      const int64_t width = panels::padded_width(cols);
      double* panel = panels_.data() + col * block.rows;
      if (width > cols) std::fill_n(panel, width * block.rows, 0);
      for (int64_t at = 0; at < cols; at += kStripRows) {
        const int64_t count = std::min(kStripRows, cols - at);
        read_factors(reader, {block.batch, block.col + col + at, count, block.row, block.rows}, strip_.data());
        for (int64_t k = 0; k < block.rows; ++k) {
          for (int64_t i = 0; i < count; ++i) panel[k * width + at + i] = strip_[i * block.rows + k];
        }
      }
    });
  }

  // Calls visit(first column, columns, index).
  static void for_each_panel(int64_t cols, const auto& visit) {
    const int64_t width = panels::panel_width();
    for (int64_t col = 0, index = 0; col < cols; col += width) visit(col, std::min(width, cols - col), index++);
  }

  // Of what the panels hold: as it is if that is a variance, and else squared.
  void narrow_panels(const Block& block, bool are_variance, Squares& squares) {
    for_each_panel(block.cols, [&](int64_t col, int64_t cols, int64_t index) {
      const double* panel = panels_.data() + col * block.rows;
      const auto out = std::span(squares.scaled).subspan(col * block.rows, panels::padded_width(cols) * block.rows);
      squares.scales[index] = simd::scaled_squares(panel, are_variance ? panel : nullptr, are_variance ? 0 : 1, out);
    });
  }

  void load_panels(const Operand& b, const Block& block, bool wants_variance) {
    if (wants_variance && b.variance) {
      pack(b.variance, b.is_transposed, block);
      narrow_panels(block, true, variances_);
    }
    pack(b.values, b.is_transposed, block);
    if (wants_variance) narrow_panels(block, false, squares_);
  }

  template <class T>
  static panels::Strip<T> strip_of(const T* data, const Operand& a, const Block& block) {
    return {data, block.rows, block.cols, a.is_transposed ? 1 : block.cols, a.is_transposed ? block.rows : 1};
  }

  void add_values(const Product& p, const Block& strip, const panels::Target& to) {
    read_factors(p.a.values, p.a.is_transposed ? strip.transposed() : strip, strip_.data());
    for_each_panel(to.cols, [&](int64_t col, int64_t cols, int64_t) {
      panels::add_product(strip_of(strip_.data(), p.a, strip), panels_.data() + col * strip.cols, p.alpha,
                          {to.data + col, cols, to.row_stride, to.is_fresh});
    });
    for (int64_t row = 0; row < strip.rows && imitated_ != nullptr; ++row) {
      double* sums = to.data + row * to.row_stride;
      imitated_->accumulator.round({sums, static_cast<size_t>(to.cols)}, sums, imitated_->flushes);
    }
  }

  // F(va + (c + u²)·a², b²) + F(a², vb), where u is what the factors are rounded to. float32 is enough for it.
  void add_variance(const Product& p, const Rounding& r, const Block& strip, panels::Target to) {
    const auto add = [&](double weight, const double* variance, const Squares& right) {
      const double scale =
          simd::scaled_squares(strip_.data(), variance, weight, std::span(strip_squares_).first(strip.size()));
      for_each_panel(to.cols, [&](int64_t col, int64_t cols, int64_t index) {
        panels::add_product(strip_of(strip_squares_.data(), p.a, strip), right.scaled.data() + col * strip.cols,
                            std::min(scale * right.scales[index] * p.alpha * p.alpha, 1e300),
                            {to.data + col, cols, to.row_stride, to.is_fresh});
      });
      to.is_fresh = false;
    };
    if (p.a.variance) p.a.variance(p.a.is_transposed ? strip.transposed() : strip, spare_.data());
    add(r.of_sum(p.depth) - r.unit * r.unit + r.factors * r.factors, p.a.variance ? spare_.data() : nullptr, squares_);
    if (p.b.variance) add(1, nullptr, variances_);
  }

  void finish(const Product& p, const Rounding& r, const Block& strip, double* values, double* variance) {
    if (!p.addend.values && variance == nullptr) return;
    if (p.addend.values) p.addend.values(strip, spare_.data());
    for (int64_t row = 0; row < strip.rows; ++row) {
      panels::finish_row(values + row * p.cols, variance != nullptr ? variance + row * p.cols : nullptr,
                         p.addend.values ? &spare_[row * strip.cols] : nullptr, strip.cols, p.beta, r.of_sum(p.depth),
                         static_cast<double>(p.depth + 1) * r.tiny * r.tiny);
    }
    if (variance == nullptr || !p.addend.variance) return;
    p.addend.variance(strip, spare_.data());
    for (int64_t i = 0; i < strip.size(); ++i)
      variance[i / strip.cols * p.cols + i % strip.cols] += spare_[i] * p.beta * p.beta;
  }

  alignas(kCacheLine) std::array<double, kStripRows * kDepthStep> strip_;
  alignas(kCacheLine) std::array<float, kStripRows * kDepthStep> strip_squares_;
  alignas(kCacheLine) std::array<double, kStripRows * kWidestTile> spare_;
  alignas(kCacheLine) std::array<double, kDepthStep * kWidestTile> panels_;
  Squares squares_, variances_;
  const Imitation* imitated_ = nullptr;
};

std::vector<double> read_block(const Operand& operand, const Block& block) {
  std::vector<double> values(block.size());
  operand.values(operand.is_transposed ? block.transposed() : block, values.data());
  return values;
}

// The slow imitation, with a rounding after each term. It goes through a band of columns at a time.
void multiply_term_by_term(const Product& p, const Imitation& imitation, double* values) {
  const int64_t bands = ceil_div(p.cols, kWidestTile);
  const auto round = [&](std::vector<double>& x) { imitation.accumulator.round(x, x.data(), imitation.flushes); };
  const auto factors = [&](const Operand& operand, const Block& block) {
    std::vector<double> read = read_block(operand, block);
    if (imitation.factors) imitation.factors->round(read, read.data());
    return read;
  };
  for (int64_t index = 0; index < p.batches * bands; ++index) {
    const int64_t batch = index / bands;
    const int64_t first = index % bands * kWidestTile;
    const int64_t cols = std::min(kWidestTile, p.cols - first);
    const std::vector<double> b = factors(p.b, {batch, 0, p.depth, first, cols});
    const auto [down, across] = p.b.is_transposed ? std::pair(int64_t{1}, p.depth) : std::pair(cols, int64_t{1});
    parallel_for(p.rows, kStripRows, [&](int64_t begin, int64_t end) {
      std::vector<double> terms(cols);
      for (int64_t row = begin; row < end; ++row) {
        const std::vector<double> a = factors(p.a, {batch, row, 1, 0, p.depth});
        std::vector<double> sums(cols);
        for (int64_t step = 0; step < p.depth; ++step) {
          const int64_t k = imitation.summation.is_channels_last ? p.channels_last(step) : step;
          for (int64_t col = 0; col < cols; ++col) terms[col] = a[k] * b[k * down + col * across];
          if (imitation.summation.rounds_terms) round(terms);
          for (int64_t col = 0; col < cols; ++col) sums[col] += terms[col];
          round(sums);
        }
        terms = p.addend.values ? read_block(p.addend, {batch, row, 1, first, cols}) : std::vector<double>(cols);
        for (int64_t col = 0; col < cols; ++col)
          values[(batch * p.rows + row) * p.cols + first + col] = p.alpha * sums[col] + p.beta * terms[col];
      }
    });
  }
}

}  // namespace

BlockReader matrix_reader(Tensor tensor, std::vector<int64_t> offsets, int64_t row_stride, int64_t col_stride) {
  const int64_t width = bits_of(tensor.dtype()) / 8;
  return [=, tensor = std::move(tensor), offsets = std::move(offsets)](const Block& block, double* out) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const std::span to(out + row * block.cols, block.cols);
      const int64_t from = offsets[block.batch] + (block.row + row) * row_stride + block.col * col_stride;
      if (col_stride == 0) {
        std::ranges::fill(to, number_at(tensor, from));
        continue;
      }
      // The processor does not look ahead from one short row to the next.
      if (const int64_t ahead = from + kStripRows * row_stride; ahead + block.cols <= tensor.size()) {
        const char* next = tensor.data<char>() + ahead * width;
        for (int64_t at = 0; at < block.cols * width; at += kCacheLine) __builtin_prefetch(next + at, 0, 2);
      }
      read(tensor, from, to);
    }
  };
}

void multiply(const Product& product, const Rounding& rounding, double* values, double* variance) {
  if (product.batches * product.rows * product.cols == 0) return;
  if (rounding.imitated && rounding.imitated->summation.is_term_by_term)
    return multiply_term_by_term(product, *rounding.imitated, values);

  const auto [down, across] = choose_tiling(product);
  const int64_t work = ceil_div(product.rows, down) * ceil_div(product.cols, across) * (product.depth + 16);
  parallel_for(product.batches * down * across, kMultiplicationsPerTask / work, [&](int64_t begin, int64_t end) {
    thread_local const auto kWorker = std::make_unique_for_overwrite<TileWorker>();
    for (int64_t index = begin; index < end; ++index) {
      const auto rows = [&](int64_t next) {
        return start_of(index / across % down + next, down, product.rows, kStripRows);
      };
      const auto cols = [&](int64_t next) {
        return start_of(index % across + next, across, product.cols, kWidestPanel);
      };
      const Block tile{index / (down * across), rows(0), rows(1) - rows(0), cols(0), cols(1) - cols(0)};
      kWorker->run(product, rounding, tile, values, variance);
    }
  });
}

double imitate_sum(std::span<const double> terms, const Imitation& imitation) {
  double total = 0;
  const size_t step = imitation.summation.is_term_by_term ? 1 : kImitatedStep;
  for (size_t at = 0; at < terms.size(); at += step) {
    total += sum_of(Vec::view(terms.subspan(at, std::min(step, terms.size() - at))));
    imitation.accumulator.round({&total, 1}, &total, imitation.flushes);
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
