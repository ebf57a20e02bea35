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
enum class Standing : uint8_t { kUnranked, kFastest, kTie, kSlower };

// One thing to time.
struct Setup {
  std::shared_ptr<const Workload> work;
  std::string spec;
  int64_t streams = 1;  // 0 leaves it to the engine
  double rate = 0;      // of requests a second; 0 for each one after the last
  int party = -1;       // setups of one party run at the same time
};

struct Round {
  std::vector<double> latencies;  // in seconds, sorted
  double seconds = 0, cpu = 0;
};

// A step of the engine's own graph, with the user's nodes that it computes: the dearest of them first.
struct Step {
  engines::Kernel kernel;
  std::vector<std::string> nodes;
};

// A setup, and what came of it.
struct Row : Setup {
  engines::Info engine;
  Check check = Check::kNotVerified;
  std::vector<Finding> findings;

  std::vector<Round> rounds;
  std::vector<double> loads, firsts, peaks;  // one for each start of the engine
  int64_t streams_used = 0;
  int64_t warm_up_runs = 0;
  int64_t backlog = 0;  // the requests that still waited at the end
  std::vector<Tensor> outputs;
  std::vector<Step> steps;

  Standing standing = Standing::kUnranked;
  double slowdown = 0;  // against the fastest like it, or in a party against itself alone

  [[nodiscard]] bool is_timed() const { return !rounds.empty(); }
  [[nodiscard]] int64_t runs() const;

  // Whether its times to load, its CPU and its memory were measured. A server's cannot be.
  [[nodiscard]] bool has_costs() const { return is_timed() && !engines::descriptor_of(engine.name).is_service(); }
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
  return metric == Metric::kCpu || metric == Metric::kLoad || metric == Metric::kMemory ? row.has_costs()
                                                                                        : row.is_timed();
}

// Only of a row that is timed.
Figure figure_of(const Row& row, Metric metric);
// Less is better: the value, or for throughput its inverse.
double cost_of(double value, Metric metric);

// By nearest rank, so that it is a time that did occur.
double percentile(std::span<const double> sorted, double share);
double median_of(std::vector<double> values);

// Whether one series is higher than another by more than their noise, and by at least `least` times.
// Paired ones come from the same rounds.
bool is_surely_higher(std::span<const double> a, std::span<const double> b, double least, bool are_paired);
bool is_surely_worse(const Row& a, const Row& b, Metric metric);

// Gives their standings. A row that is wrong, or could not keep up, has none.
void rank(std::span<Row* const> rows, Metric metric);

}  // namespace assay::bench
