#pragma once

#include <cmath>

#include "assay/engines/engine.h"
#include "assay/quantize/data.h"

namespace assay::quantize {

enum class Metric : uint8_t { kTop1, kCosine, kDivergence, kPython };
inline constexpr std::array kMetrics{"top1", "cosine", "divergence", "python"};

// A score for each of an example's rows, or one for all. More is better.
using Scorer = std::function<std::vector<double>(const Example&, std::span<const NamedTensor> outputs)>;

// The one that the Python package answers for, on standard input.
Scorer python_scorer();

// Means over the samples. The drop is a share, but for the divergence, which is in nats.
struct Accuracy {
  double before = 0, after = 0;
  double drop = 0;
  double error = 0;  // its standard error, from the differences on each sample
  int64_t samples = 0;

  static constexpr double kSure = 1.96;
  [[nodiscard]] double low() const { return drop - (kSure * error); }
  [[nodiscard]] double high() const { return drop + (kSure * error); }
};

// Holds quantised models against the float one, on some examples.
class Judge {
 public:
  Judge(engines::Engine& engine, const Model& model, const Examples& examples);

  // By the labels and the kind of output, unless one is `asked` for. Throws if that cannot be had.
  Metric choose_metric(std::optional<Metric> asked, std::vector<Finding>& findings);

  // It stops early once the drop is surely above `hopeless`.
  Accuracy accuracy_of(const Model& model, double hopeless = INFINITY);

  // The root mean square of the change in the outputs over that of the outputs, on the first examples.
  double distortion_of(const Model& model, size_t count);

 private:
  std::vector<Tensor> truth_at(size_t index);
  std::vector<double> scores_of(size_t index, const std::vector<Tensor>& outputs);

  engines::Engine& engine_;
  const Model& model_;
  const Examples& examples_;
  Metric metric_ = Metric::kCosine;
  Scorer scorer_;
  std::unique_ptr<engines::Session> session_;  // of the float model
  std::vector<std::vector<Tensor>> truths_;    // as many as fit
  size_t kept_bytes_ = 0;
  std::vector<std::vector<double>> float_scores_;
};

}  // namespace assay::quantize
