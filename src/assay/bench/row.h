#pragma once

#include <array>

#include "assay/bench/workload.h"
#include "assay/engines/descriptor.h"
#include "assay/engines/engine.h"

namespace assay::bench {

enum class Scenario : uint8_t { kSingle, kOffline, kServer };
inline constexpr std::array kScenarios{"single", "offline", "server"};

// From best to worst.
enum class Check : uint8_t { kOk, kNotVerified, kIncomplete, kWrong };
// How a row compares with the others of its group. The JSON report calls it the standing.
enum class Ranking : uint8_t { kUnranked, kFastest, kTie, kSlower };

// One thing to time.
struct Setup {
  std::shared_ptr<const Workload> work;
  std::string spec;
  int64_t streams = 1;  // 0 leaves it to the engine
  double rate = 0;      // requests a second; with 0, each is sent when the last has ended
  // An index into Report::concurrent_groups, or -1 if the model runs alone.
  int concurrent_group = -1;
};

struct Round {
  std::vector<double> latencies;  // in seconds, sorted
  double seconds = 0, cpu = 0;
  std::vector<double> first_tokens;
};

// A kernel of the engine's own graph, with the user's nodes that it computes. Any Conv, MatMul or Gemm comes first.
struct Step {
  engines::Kernel kernel;
  std::vector<std::string> nodes;
};

// A setup with its measurements.
struct Row : Setup {
  engines::Info engine;
  Check check = Check::kNotVerified;
  std::vector<Finding> findings;

  std::vector<Round> rounds;
  std::vector<double> load_times, first_latencies, memory_peaks;  // one for each start of the engine
  int64_t streams_used = 0;
  int64_t warm_up_runs = 0;
  int64_t backlog = 0;  // the requests that still waited at the end
  std::vector<Tensor> outputs;
  std::vector<Step> steps;

  Ranking ranking = Ranking::kUnranked;
  // Its cost relative to the fastest row that it is ranked with or, in a concurrent group, to the same model alone.
  double slowdown = 0;

  [[nodiscard]] bool is_timed() const { return !rounds.empty(); }
  [[nodiscard]] int64_t runs() const;
  [[nodiscard]] bool generates() const { return work && work->scenario && rate == 0; }
  // The median, in milliseconds. It is 0 unless generations were timed.
  [[nodiscard]] double first_token_ms() const;

  // Whether its load time, CPU use and memory were measured. Those of a remote server cannot be.
  [[nodiscard]] bool has_resource_figures() const {
    return is_timed() && !engines::descriptor_of(engine.name).is_service();
  }
};

enum class Metric : uint8_t { kP50, kP90, kP99, kMax, kMean, kThroughput, kCpu, kLoad, kFirst, kMemory };
inline constexpr std::array kMetrics{
    "p50", "p90", "p99", "max", "mean", "throughput", "cpu_cores", "load_ms", "first_result_ms", "peak_memory_bytes"};

// In milliseconds, samples a second, cores or bytes. The spread is from the lowest round or start to the highest.
struct Figure {
  double value = 0, low = 0, high = 0;
  std::vector<double> series;
};

inline bool is_measured(const Row& row, Metric metric) {
  return metric == Metric::kCpu || metric == Metric::kLoad || metric == Metric::kMemory ? row.has_resource_figures()
                                                                                        : row.is_timed();
}

// The row must have been timed.
Figure figure_of(const Row& row, Metric metric);
// Returns the value, or for throughput its inverse, so that less is always better.
double cost_of(double value, Metric metric);

// Uses the nearest-rank method, so the result is a time that did occur.
double percentile(std::span<const double> sorted, double share);
double median_of(std::vector<double> values);

// Whether `a` is higher than `b` by more than their noise, and by a factor of at least `least`. Series are paired if
// they come from the same rounds.
bool is_significantly_higher(std::span<const double> a, std::span<const double> b, double least, bool are_paired);
bool is_significantly_worse(const Row& a, const Row& b, Metric metric);

// Sets each row's ranking and slowdown. A row that is wrong, or could not keep up with its rate, stays unranked.
void rank(std::span<Row* const> rows, Metric metric);

}  // namespace assay::bench
