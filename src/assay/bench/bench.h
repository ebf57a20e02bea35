#pragma once

#include "assay/bench/machine.h"
#include "assay/bench/measure.h"

// `assay bench`
namespace assay::bench {

struct Options {
  Path model, compiled;
  std::vector<std::string> companions;  // models that run at the same time
  std::vector<std::string> engines;
  inputs::Options inputs;
  std::string scenario;  // by default "server" if there are rates, and else "single"

  // Each holds numbers joined by commas, and every combination is timed.
  std::vector<std::string> batches, threads, streams, rates;
  std::vector<std::string> sweeps;  // "seq=16,64"

  Plan plan;
  bool skips_verify = false;
  bool profiles = false;
  Path baseline;
  double most_slowdown = 10;  // in percent
};

// Models that ran at the same time, with --with. The JSON report calls it a party.
struct ConcurrentGroup {
  std::string spec;
  // Peak memory with one worker for each model, and with one worker for all. 0 if it is not known.
  double bytes_apart = 0, bytes_together = 0;
};

struct Report {
  Path model;
  Scenario scenario = Scenario::kSingle;
  Metric ranked_by = Metric::kP50;
  Plan plan;
  std::vector<Machine> machines;
  std::vector<Row> rows;
  std::vector<ConcurrentGroup> concurrent_groups;
  std::vector<Finding> findings;  // on no row in particular
  bool is_complete = true;
};

Report bench(const Options& options);

// Returns the spec with threads=N, or unchanged if N is 0 or the engine has no such option.
std::string with_threads(const std::string& spec, int64_t threads);

}  // namespace assay::bench
