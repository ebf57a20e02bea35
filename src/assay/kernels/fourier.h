#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

namespace assay::kernels {

// The discrete Fourier transform of one length, in n·log n steps for any n.
class Fourier {
 public:
  using Complex = std::complex<double>;

  explicit Fourier(int64_t length);

  // y(k) = Σ x(j)·exp(−2πi·jk/n), in place.
  void transform(std::vector<Complex>& x) const;

 private:
  void transform_by_halving(std::span<Complex> x) const;

  std::vector<Complex> twiddles_;
  std::vector<Complex> chirp_, filter_;  // unless the length is a power of two
};

}  // namespace assay::kernels
