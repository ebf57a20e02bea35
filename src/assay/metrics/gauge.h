#pragma once

#include <map>

#include "assay/metrics/heads.h"

namespace assay::metrics {

// The KL divergence, averaged over the distributions of so many classes. They are probabilities or logits.
double divergence(std::span<const double> truth, std::span<const double> output, int64_t classes);

// What a squared error in each channel is divided by.
struct ChannelScales {
  size_t stride = 1;  // from one channel to the next
  std::vector<double> usual;
  // The channel's own scale. An error relative to it is capped at 1, since the channel may be nearly constant.
  std::vector<double> own;
};

// Measures how far one head of a quantised model is from the float model's. It first observes the float model on all
// the samples, since an error counts by how much the head varies.
class HeadErrorMeter {
 public:
  void observe(const Tensor& truth);

  // Whether the float model has given any value that can be compared.
  [[nodiscard]] bool has_values() const { return all_.count > 0; }

  // The drop on each of an example's rows. It is 1 if the shape changed. A new NaN or infinity gives a drop so large
  // that no mean hides it.
  [[nodiscard]] std::vector<double> drops(Metric measure, const Tensor& truth, const Tensor& output,
                                          int64_t rows) const;

 private:
  struct Moments {
    double count = 0, mean = 0;
    double squares = 0;  // the sum of squared deviations from the mean

    void add(double value);
    [[nodiscard]] double variance() const { return count > 0 ? squares / count : 0; }
  };
  using Row = std::span<const double>;

  // The moments at each index of one axis, since each channel may have its own unit.
  struct Channels {
    std::vector<Moments> each;  // one for all if the axis's size varies
    void add(const std::vector<double>& values, size_t width, size_t stride, const Moments& so_far);
  };

  [[nodiscard]] ChannelScales scales_along(const Channels& channels, size_t stride) const;
  [[nodiscard]] double disagreement(Row truth, Row output) const;

  Moments all_;
  Channels last_, second_;            // along the last axis, and along axis 1 of a tensor with more
  std::map<double, int64_t> counts_;  // how often each class occurs, for the first kMostClasses
};

}  // namespace assay::metrics
