#include "assay/quantize/blocks.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/parallel.h"
#include "assay/kernels/product.h"

namespace assay::quantize {
namespace {

constexpr int64_t kSmallestBlock = 16;
constexpr int64_t kPanel = 64;        // of the columns that are worked on between two matrix products
constexpr int64_t kRowsAtOnce = 256;  // of the outputs

// What is added to the diagonal of the moments, over its median. It holds the weights near their own values. A matrix
// that is also a table of embeddings needs more of that.
constexpr double kDamping = 0.1, kDampingOfTable = 1;

kernels::BlockReader doubles_at(const double* first, int64_t stride) {
  return [=](const kernels::Block& block, double* out) {
    for (int64_t row = 0; row < block.rows; ++row)
      std::copy_n(first + ((block.row + row) * stride) + block.col, block.cols, out + (row * block.cols));
  };
}

std::vector<double> product_of(const kernels::Product& product) {
  std::vector<double> values(product.rows * product.cols);
  if (product.depth > 0) kernels::multiply(product, {}, values.data(), nullptr);
  return values;
}

// In place, a = L·Lᵀ. Only the lower triangle of L is written.
void factor_by_cholesky(std::vector<double>& a, int64_t size) {
  for (int64_t first = 0; first < size; first += kPanel) {
    const int64_t width = std::min(kPanel, size - first);
    const kernels::BlockReader done = doubles_at(&a[first * size], size);
    const std::vector<double> known = product_of({.rows = size - first,
                                                  .cols = width,
                                                  .depth = first,
                                                  .a = {done},
                                                  .b = {.values = done, .is_transposed = true}});
    for (int64_t i = first; i < size; ++i) {
      double* row = &a[(i * size) + first];
      for (int64_t j = 0; j < std::min(width, i - first + 1); ++j) {
        const double* pivot = &a[((first + j) * size) + first];
        double rest = row[j] - known[((i - first) * width) + j];
        for (int64_t k = 0; k < j; ++k) rest -= row[k] * pivot[k];
        row[j] = first + j == i ? std::sqrt(std::max(rest, 1e-9 * row[j])) : rest / pivot[j];
      }
    }
  }
}

// Adding 1.5·2²³ and taking it away rounds to a whole number, in a way that compilers vectorise.
float step_of(float weight, float inverse_scale, float zero, float top) {
  return std::min(std::max((weight * inverse_scale) + zero, 0.0F), top) + 0x1.8p23F - 0x1.8p23F;
}

class BlockRounder {
 public:
  BlockRounder(const Layer& layer, const BlockRule& rule, std::span<const float> moments)
      : rows_(layer.outputs()),
        columns_(layer.inputs()),
        top_(static_cast<float>((1 << rule.bits) - 1)),
        weights_(rows_ * columns_),
        importance_(columns_, 1),
        made_{rule} {
    layer.for_each_weight([&, own = floats_of(*layer.weight)](int64_t i, int64_t output, int64_t input) {
      weights_[(output * columns_) + input] = own[i];
    });
    made_.steps.resize(weights_.size());
    made_.scales.resize(weights_.size() / rule.block);
    const bool is_table =
        std::ranges::any_of(layer.weight->uses(), [](const Use& use) { return use.node->is("Gather"); });
    if (!moments.empty()) factor(moments, is_table ? kDampingOfTable : kDamping);
  }

  Blocks run() {
    parallel_for(rows_, kRowsAtOnce, [&](int64_t first, int64_t end) {
      for (int64_t at = first * columns_; at < end * columns_; at += made_.rule.block) choose_grid(at);
      if (!factor_.empty()) return round_in_turn(first, end - first);
      for (int64_t at = first * columns_; at < end * columns_; ++at) round_one(at, weights_[at]);
    });
    return std::move(made_);
  }

 private:
  // The columns are put in the order of their inputs' sizes. The largest is rounded first, since all others can then
  // make up for it.
  void factor(std::span<const float> moments, double damping) {
    for (int64_t i = 0; i < columns_; ++i) importance_[i] = moments[i * (columns_ + 1)];
    order_.assign_range(std::views::iota(int64_t{0}, columns_));
    std::ranges::stable_sort(order_, {}, [&](int64_t i) { return importance_[i]; });
    const double added =
        damping * std::max<double>(importance_[order_[columns_ / 2]], 1e-6 * importance_[order_.back()]);
    if (!(added > 0) || !std::ranges::all_of(moments, [](float each) { return std::isfinite(each); }))
      return importance_.assign(columns_, 1);
    factor_.resize(columns_ * columns_);
    for (int64_t i = 0; i < columns_; ++i) {
      for (int64_t j = 0; j <= i; ++j) factor_[(i * columns_) + j] = moments[(order_[i] * columns_) + order_[j]];
      factor_[i * (columns_ + 1)] = (factor_[i * (columns_ + 1)] * (1 + 1e-4)) + added;
    }
    factor_by_cholesky(factor_, columns_);
    // What counts is the part of an input that no other can stand in for.
    for (int64_t i = 0; i < columns_; ++i)
      importance_[order_[i]] = static_cast<float>(std::pow(factor_[i * (columns_ + 1)], 2) / added);
  }

  // With only 16 steps, cutting off a block's largest weights can lower its error, so narrower ranges are tried.
  void choose_grid(int64_t at) {
    const std::span block(&weights_[at], made_.rule.block);
    const float* importance = &importance_[at % columns_];
    const float low = std::min(std::ranges::min(block), 0.0F);
    const float high = std::max(std::ranges::max(block), 0.0F);
    const auto zero = static_cast<float>(made_.rule.zero());
    double least = INFINITY;
    for (const float sign : {1.0F, -1.0F}) {
      if (sign < 0 && !made_.rule.has_signed_scales) break;
      const float widest =
          sign > 0 ? std::max(-low / zero, high / (zero - 1)) : std::max(high / zero, -low / (zero - 1));
      for (int narrowing = 0; narrowing < (made_.rule.bits > 4 ? 1 : 10); ++narrowing) {
        const float scale = sign * static_cast<float>(std::max(widest * (1.02 - (0.025 * narrowing)), 1e-20));
        std::array<float, kSmallestBlock> sums{};
        for (size_t start = 0; start < block.size(); start += kSmallestBlock) {
          for (size_t i = 0; i < kSmallestBlock; ++i) {
            const float error =
                (block[start + i] * (1 / scale)) + zero - step_of(block[start + i], 1 / scale, zero, top_);
            sums[i] += importance[start + i] * error * error;
          }
        }
        const double error = std::ranges::fold_left(sums, 0.0, std::plus{}) * scale * scale;
        if (error >= least) continue;
        least = error;
        made_.scales[at / made_.rule.block] = scale;
      }
    }
  }

  // Gives what is left of the weight's own value.
  double round_one(int64_t at, double wanted) {
    const float scale = made_.scales[at / made_.rule.block];
    const auto zero = static_cast<float>(made_.rule.zero());
    const float step = step_of(static_cast<float>(wanted), 1 / scale, zero, top_);
    made_.steps[at] = static_cast<uint8_t>(step);
    return weights_[at] - ((step - zero) * scale);
  }

  // With moments L·Lᵀ, errors e move the output by Σₖ (Σⱼ eⱼ·Lⱼₖ)², where j ≥ k. Going from the last k to the first,
  // each weight is rounded so that its own term is as small as can be.
  void round_in_turn(int64_t first_row, int64_t rows) {
    std::vector<double> errors((columns_ + 1) * rows);
    for (int64_t end = columns_; end > 0; end -= kPanel) {
      const int64_t first = std::max<int64_t>(end - kPanel, 0);
      std::vector<double> owed =
          product_of({.rows = end - first,
                      .cols = rows,
                      .depth = columns_ - end,
                      .a = {.values = doubles_at(
                                factor_.data() + std::min((end * columns_) + first, std::ssize(factor_)), columns_),
                            .is_transposed = true},
                      .b = {doubles_at(&errors[end * rows], rows)}});
      for (int64_t k = end - 1; k >= first; --k) {
        double* own = &errors[k * rows];
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t at = ((first_row + row) * columns_) + order_[k];
          own[row] = round_one(at, weights_[at] + (owed[((k - first) * rows) + row] / factor_[k * (columns_ + 1)]));
        }
        for (int64_t j = first; j < k; ++j) {
          const double share = factor_[(k * columns_) + j];
          for (int64_t row = 0; row < rows; ++row) owed[((j - first) * rows) + row] += share * own[row];
        }
      }
    }
  }

  int64_t rows_, columns_;
  float top_;  // the highest step
  std::vector<float> weights_, importance_;
  std::vector<int64_t> order_;
  std::vector<double> factor_;
  Blocks made_;
};

}  // namespace

std::optional<BlockRule> rule_fitting(const Layer& layer, BlockRule rule) {
  while (rule.block >= kSmallestBlock && layer.inputs() % rule.block != 0) rule.block /= 2;
  return (layer.is_product() || layer.is_table()) && rule.block >= kSmallestBlock ? std::optional(rule) : std::nullopt;
}

Blocks round_to_blocks(const Layer& layer, const BlockRule& rule, std::span<const float> moments) {
  return BlockRounder(layer, rule, moments).run();
}

}  // namespace assay::quantize
