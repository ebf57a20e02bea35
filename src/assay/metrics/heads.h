#pragma once

#include <array>

#include "assay/ir/graph.h"

namespace assay::metrics {

enum class Metric : uint8_t {
  kTop1,
  kCosine,
  kDivergence,
  kAgreement,
  kPython,
  kMap,
  kIou,
  kErrorRate,
  kR2,
  kSpectral
};
inline constexpr std::array kMetrics{"top1", "cosine", "divergence", "agreement", "python",
                                     "map",  "miou",   "cer",        "r2",        "spectral_distance"};
// Those up to here need no task, and --metric takes them.
inline constexpr size_t kPlainMetrics = 5;

// The drop that each metric allows unless --max-drop is given.
double usual_budget(Metric metric);

// A head is a tensor whose error is measured separately: an output, or one of the parts that a Concat near the end
// joins into an output, such as boxes and scores.
struct Head {
  std::string name;  // "y", or "y[4:84]"
  size_t output = 0;
  Metric measure = Metric::kCosine;  // or the divergence for probabilities, or the agreement for classes and indices
  double budget = 0;

  // A part is `count` places along `axis`, from `first` on. A whole output has a count of 0.
  int64_t axis = 0, first = 0, count = 0;

  [[nodiscard]] Tensor in(const std::vector<Tensor>& outputs) const;
};

// Finds the heads of all outputs, from the float model's results on some samples. Without `finds_probabilities`, all
// floats are measured by the cosine.
std::vector<Head> find_heads(const Model& model, std::span<const std::vector<Tensor>> truths, bool finds_probabilities);

// The size of the last axis, without the axes of size 1 that follow it.
int64_t classes_in(const Tensor& tensor);

bool are_probabilities(std::span<const double> values);

}  // namespace assay::metrics
