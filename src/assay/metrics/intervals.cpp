#include "assay/metrics/intervals.h"

#include <ranges>

#include "assay/base/parallel.h"
#include "assay/base/random.h"

namespace assay::metrics {
namespace {

// The first value is the estimate. A draw may hold no sample that a metric can be computed on.
Estimated estimate_from(const std::vector<double>& values, double least_error) {
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (const double value : values | std::views::drop(1)) {
    if (!std::isfinite(value)) continue;
    ++count;
    sum += value - values[0];
    squares += (value - values[0]) * (value - values[0]);
  }
  if (count < 2) return {values[0]};
  return {values[0], std::hypot(std::sqrt(std::max(squares - (sum * sum / count), 0.0) / (count - 1)), least_error)};
}

}  // namespace

std::vector<Scored> bootstrap(std::span<const Summary> summaries, std::span<const MetricInfo> metrics, size_t examples,
                              int draws) {
  if (examples < 2) draws = 0;
  std::vector<std::vector<std::vector<double>>> scores(draws + 1);  // by draw, summary and metric
  parallel_for(draws + 1, 1, [&](int64_t draw, int64_t /*end*/) {
    Random random(draw, "bootstrap");
    std::vector<double> weights(draw > 0 ? examples : 0);
    for (size_t i = 0; i < weights.size(); ++i) ++weights[random.next() % examples];
    for (const Summary& summary : summaries) scores[draw].push_back(summary(weights));
  });
  std::vector<Scored> all(summaries.size());
  for (const auto [index, scored] : std::views::enumerate(all)) {
    for (const auto [m, metric] : std::views::enumerate(metrics)) {
      std::vector<double> own;
      std::vector<double> lost;
      for (const auto& draw : scores) {
        own.push_back(draw[index][m]);
        lost.push_back((metric.is_loss ? 1 : -1) * (draw[index][m] - draw[0][m]));
      }
      // One more sample might have gone the other way.
      const double least_error = metric.is_counted ? 1 / static_cast<double>(examples) / metric.counts_per_sample : 0;
      scored.scores.push_back(estimate_from(own, least_error));
      scored.drops.push_back(estimate_from(lost, least_error));
    }
  }
  return all;
}

}  // namespace assay::metrics
