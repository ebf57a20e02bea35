#include "assay/kernels/fourier.h"

#include <bit>
#include <numbers>

#include "assay/tensor/tensor.h"

namespace assay::kernels {

// Bluestein: jk = (j² + k² − (k − j)²)/2 turns the transform into a convolution, which may be padded to a power of two.
Fourier::Fourier(int64_t length) {
  const auto n = static_cast<size_t>(length);
  require_memory_for(n * sizeof(Complex) * 8);
  const size_t padded = std::has_single_bit(n) ? n : std::bit_ceil(2 * n);
  for (size_t i = 0; i < padded / 2; ++i) {
    twiddles_.push_back(std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(padded)));
  }
  if (padded == n) return;
  filter_.resize(padded);
  for (size_t i = 0; i < n; ++i) {
    chirp_.push_back(
        std::polar(1.0, -std::numbers::pi * static_cast<double>(i * i % (2 * n)) / static_cast<double>(n)));
    filter_[i] = filter_[(padded - i) % padded] = std::conj(chirp_[i]) / static_cast<double>(padded);
  }
  transform_by_halving(filter_);
}

void Fourier::transform(std::vector<Complex>& x) const {
  if (chirp_.empty()) {
    transform_by_halving(x);
    return;
  }
  for (size_t i = 0; i < chirp_.size(); ++i) x[i] *= chirp_[i];
  x.resize(filter_.size());
  transform_by_halving(x);
  for (size_t i = 0; i < x.size(); ++i) x[i] = std::conj(x[i] * filter_[i]);
  transform_by_halving(x);
  x.resize(chirp_.size());
  for (size_t i = 0; i < x.size(); ++i) x[i] = std::conj(x[i]) * chirp_[i];
}

void Fourier::transform_by_halving(std::span<Complex> x) const {
  for (size_t i = 1, reversed = 0; i < x.size(); ++i) {
    size_t bit = x.size() / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) std::swap(x[i], x[reversed]);
  }
  for (size_t half = 1; half < x.size(); half *= 2) {
    for (size_t start = 0; start < x.size(); start += 2 * half) {
      for (size_t i = 0; i < half; ++i) {
        const Complex turned = x[start + half + i] * twiddles_[i * (x.size() / 2 / half)];
        x[start + half + i] = x[start + i] - turned;
        x[start + i] += turned;
      }
    }
  }
}

}  // namespace assay::kernels
