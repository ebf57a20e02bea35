#pragma once

#include <array>
#include <map>
#include <mutex>
#include <span>
#include <string>

namespace assay::serve {

// The upper ends of the histogram's buckets, in seconds.
inline constexpr std::array kBuckets{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10.};

// The counters of one model since the server started. Seconds are summed over requests.
struct Counts {
  std::map<unsigned, uint64_t> responses{{200, 0}};  // by status

  // The histogram and the times cover only the requests that succeeded.
  std::array<uint64_t, kBuckets.size()> buckets{};
  double seconds = 0, queue_seconds = 0, compute_seconds = 0;

  uint64_t runs = 0, rows = 0, restarts = 0;
  std::map<std::string, uint64_t> shadowed{{"ok", 0}, {"wrong", 0}, {"incomplete", 0}, {"skipped", 0}};
  int64_t ready = 0;  // the instances that are up

  void add_response(unsigned status, double took);
};

class Metrics {
 public:
  void change(const auto& how) {
    const std::scoped_lock lock(mutex_);
    how(counts_);
  }

  [[nodiscard]] Counts counts() const {
    const std::scoped_lock lock(mutex_);
    return counts_;
  }

 private:
  mutable std::mutex mutex_;
  Counts counts_;
};

struct MetricsSnapshot {
  std::string model;
  Counts counts;
  size_t waiting = 0;
};

// In Prometheus's text format. `refusals` are the error responses of all routes, by status.
std::string exposition_of(std::span<const MetricsSnapshot> snapshots, const std::map<unsigned, uint64_t>& refusals);

}  // namespace assay::serve
