#include <algorithm>
#include <cmath>
#include <utility>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"

namespace assay::ops {
namespace {

// P·A = L·U, by elimination with the largest pivot of each column. No pivot is taken as smaller than `least`.
class Factors {
 public:
  Factors(const Vec& matrix, int64_t size, double least)
      : size_(size), entries_(std::from_range, matrix.values()), rows_(indices_below(size)) {
    for (int64_t k = 0; k < size; ++k) {
      const auto best = std::ranges::max_element(rows_.begin() + k, rows_.end(), {},
                                                 [&](int64_t row) { return std::abs(entries_[row * size + k]); });
      if (best != rows_.begin() + k) determinant_ = -determinant_;
      std::swap(rows_[k], *best);
      if (std::abs(at(k, k)) < least) at(k, k) = least;
      determinant_ *= at(k, k);
      for (int64_t i = k + 1; i < size && at(k, k) != 0; ++i) {
        at(i, k) /= at(k, k);
        for (int64_t j = k + 1; j < size; ++j) at(i, j) -= at(i, k) * at(k, j);
      }
    }
  }

  [[nodiscard]] double determinant() const { return determinant_; }

  // Elimination is exact for a matrix whose entries are each off by the rounding of their own sum, Σₖ L(i,k)·U(k,j).
  // The determinant then moves by each of those errors times its cofactor, det·A⁻¹(j,i).
  double variance(const Vec& of_entries, const Rounding& r) {
    double relative = static_cast<double>(size_) * r.unit * r.unit;
    for (int64_t i = 0; i < size_; ++i) {
      const std::vector<double> inverse = column_of_inverse(i);
      for (int64_t j = 0; j < size_; ++j) {
        double squares = 0;
        for (int64_t k = 0; k <= std::min(i, j); ++k) squares += std::pow((k == i ? 1 : at(i, k)) * at(k, j), 2);
        relative +=
            inverse[j] * inverse[j] * (2 * r.of_sum(std::min(i, j) + 1) * squares + of_entries[rows_[i] * size_ + j]);
      }
    }
    return relative * determinant_ * determinant_;
  }

 private:
  double& at(int64_t row, int64_t col) { return entries_[rows_[row] * size_ + col]; }

  std::vector<double> column_of_inverse(int64_t col) {
    std::vector<double> x(size_);
    x[col] = 1;
    for (int64_t i = col + 1; i < size_; ++i) {
      for (int64_t k = col; k < i; ++k) x[i] -= at(i, k) * x[k];
    }
    for (int64_t i = size_; i-- > 0;) {
      for (int64_t k = i + 1; k < size_; ++k) x[i] -= at(i, k) * x[k];
      x[i] /= at(i, i);
    }
    return x;
  }

  int64_t size_;
  std::vector<double> entries_;
  Dims rows_;
  double determinant_ = 1;
};

void infer_determinant(ShapeContext& c) {
  c.require_float(0);
  c.require_rank(0, 2);
  const Dim size = unify(c.shape(0).back(), c.shape(0).end()[-2], "the numbers of rows and of columns");
  c.set_type(c.dtype(0), part_of(c.shape(0), 0, c.rank(0) - 2));
  c.set_cost(2 * product(c.shape(0)) * size / 3);
}

void evaluate_determinant(EvalContext& c) {
  const int64_t size = c.dims(0).back();
  const Rounding r = c.rounding();
  const Reader reader(c.input(0), c.dims(0), r);
  c.set_output(map_rows(c.dtype(0), c.output_dims(), 1, count_of(Dims{size, size, size}), [&](int64_t index) {
    const Approx matrix = reader.read(index * size * size, size * size);
    const double y = Factors(matrix.value, size, 0).determinant();
    if (r.is_exact()) return Approx(y);
    // An engine finds a pivot of rounding's size where the true one is zero.
    const double least = y == 0 ? r.unit * max_of(abs(matrix.value)) : 0;
    const double variance = Factors(matrix.value, size, least).variance(matrix.variance, r);
    return Approx(y, (std::isfinite(variance) ? variance : 0) + r.tiny * r.tiny, &r);
  }));
}

const Register kDeterminantOps{
    Kind::kCompute, {{.name = "Det", .since = 11, .infer = infer_determinant, .evaluate = evaluate_determinant}}};

}  // namespace
}  // namespace assay::ops
