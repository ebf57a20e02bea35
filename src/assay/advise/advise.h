#pragma once

#include "assay/bench/bench.h"
#include "assay/metrics/budget.h"

// `assay advise`
namespace assay::advise {

struct Options {
  Path model;
  inputs::Options inputs;
  std::string p99, memory, budget = "2m";  // with their units
  std::optional<double> throughput;
  std::vector<std::string> engines;  // by default all that are installed
  bool keeps_precision = false;
  metrics::QualityOptions quality;  // With data, a lower precision is held to this.
  std::string hardware;             // if given, nothing is measured
  bool is_for_fleet = false;
};

// The targets that the user set. A member that is 0 sets none.
struct Goal {
  double p99_ms = 0, throughput = 0, memory_bytes = 0;

  [[nodiscard]] bench::Metric metric() const {
    return throughput > 0 ? bench::Metric::kThroughput : bench::Metric::kP50;
  }
  // The largest ratio of measured to allowed (for throughput, wanted to measured). At most 1 if the row meets the goal.
  [[nodiscard]] double miss_ratio(const bench::Row& row) const;
  [[nodiscard]] std::string to_text() const;
};

struct Choice {
  std::string spec;
  std::vector<std::string> reasons;
  std::optional<bench::Row> row;  // if it was measured
  std::string repaired_for;       // It runs the model that `assay repair` writes for this engine.
};

struct Report {
  Path model;
  std::string kind;  // "transformer"
  Goal goal;
  std::string hardware;
  std::optional<bench::Machine> machine;

  std::vector<Choice> ranked;  // the best first
  std::vector<Choice> dropped;
  std::vector<bench::Row> defaults;  // of each engine
  int64_t tried = 0;
  double seconds = 0;

  std::optional<bool> meets_goal;  // empty if nothing was measured
  std::vector<std::string> suggestions;
  std::string code;  // Python
  std::string serving;
  std::vector<Finding> findings;
};

Report advise(const Options& options);

// These fill in the report's choices: the first by measuring on this machine, the second from rules for --hardware.
void search(const Options& options, const Model& model, double budget, Report& report);
void recommend_by_rules(const Options& options, const Model& model, Report& report);

// A script that runs the model as a row did.
std::string code_for(const bench::Row& row);

}  // namespace assay::advise
