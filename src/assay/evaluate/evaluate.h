#pragma once

#include "assay/evaluate/continuation.h"
#include "assay/evaluate/damage.h"
#include "assay/evaluate/measure.h"
#include "assay/metrics/intervals.h"

// `assay evaluate`
namespace assay::evaluate {

struct Score {
  metrics::MetricInfo metric;
  metrics::Estimated value;
  std::optional<metrics::Estimated> drop;  // against the model
  double instability = 0;                  // how far the model's own figure moves when its inputs are nudged

  // Half the width of a 95% interval, which is never below the instability.
  [[nodiscard]] double margin(const metrics::Estimated& figure) const {
    return std::max(metrics::Figure::kZ95 * figure.error, instability);
  }
};

struct WorstSample {
  std::string name;
  double harm = 0;                   // in the main metric
  std::string label, original, got;  // in words, or empty

  // Only if pictures were asked for.
  Tensor picture;
  metrics::Answer truth, original_answer, answer;
};

// One model on one engine.
struct Result {
  Path path;
  std::string spec;
  engines::Info engine;
  int64_t bytes = 0;
  double p50_ms = 0;  // 0 if it was not timed
  std::vector<Score> scores;
  std::vector<WorstSample> worst;
  std::vector<Damage> damage;
  double damage_seconds = 0;
  std::optional<Continuation> continuation;
};

struct Report {
  std::shared_ptr<const metrics::Task> task;
  int64_t samples = 0;
  std::vector<Result> results;  // the model on the first engine comes first
  std::vector<Finding> findings;
  double quality_seconds = 0, seconds = 0;
};

Report evaluate(const Options& options);

// A page with the table, the damage, and the worst samples as pictures.
std::string page_of(const Report& report);

// "41.2 ± 0.8", in percent for a share.
std::string figure_text(const Score& score, const metrics::Estimated& figure);

// "500 samples, against their labels"
std::string heading_of(const Report& report);

// The first row has the headings.
using Table = std::vector<std::vector<std::string>>;
Table quality_table(const Report& report);
Table damage_table(const Result& result, size_t most);

}  // namespace assay::evaluate
