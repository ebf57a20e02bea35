#pragma once

#include <map>

#include "assay/quantize/heads.h"

namespace assay::quantize {

// Measures how far one head of a quantised model is from the float model's. It first observes the float model on all
// the samples, since an error counts by how much the head varies.
class Gauge {
 public:
  void observe(const Tensor& truth);

  // Whether the float model has given any value that can be compared.
  [[nodiscard]] bool has_values() const { return all_.count > 0; }

  // The drop on each of an example's rows. A row whose shape changed has 1. One with a new NaN or infinity has so much
  // that no mean hides it.
  [[nodiscard]] std::vector<double> drops(Metric measure, const Tensor& truth, const Tensor& output,
                                          int64_t rows) const;

 private:
  struct Moments {
    double count = 0, mean = 0;
    double squares = 0;  // of the distances from the mean

    void add(double value);
    [[nodiscard]] double variance() const { return count > 0 ? squares / count : 0; }
  };
  using Row = std::span<const double>;

  [[nodiscard]] std::vector<double> scales() const;
  [[nodiscard]] double disagreement(Row truth, Row output) const;

  Moments all_;
  std::vector<Moments> columns_;      // along the last axis; one for all if its size varies
  std::map<double, int64_t> counts_;  // of the first few distinct classes
};

}  // namespace assay::quantize
