#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <expected>
#include <functional>
#include <mutex>
#include <thread>

#include "assay/base/progress.h"
#include "assay/net/http.h"
#include "assay/tensor/tensor.h"

namespace assay::serve {

// The graph's outputs, or the response that says why there are none.
using Outcome = std::expected<std::vector<Tensor>, net::Response>;

struct Job {
  TensorMap feeds;
  std::function<void(const TensorMap& feeds, Outcome)> finish;  // is called once, and does not throw
  Stopwatch age;
  bool may_join = false;  // others in a batch
  size_t bytes = 0;       // of its feeds, as the queue counts them

  void fail(unsigned status, std::string message) const;
};

// The requests that wait for one model. Each is handed to an instance or failed, also when none takes any.
class Queue {
 public:
  struct Rules {
    size_t capacity = 0;
    size_t bytes = 0;     // of feeds, from which on no further job is taken
    double patience = 0;  // seconds that a request may wait
    double delay = 0;     // seconds that one waits for others to fill its batch
  };

  explicit Queue(Rules rules);

  void push(Job job);

  // The oldest job, and those that can join it up to so many rows. Empty if none came in a second, or on a stop.
  std::vector<Job> take(const std::atomic<int64_t>& most_rows, const std::stop_token& stop);

  [[nodiscard]] size_t size() const;

 private:
  [[nodiscard]] std::vector<size_t> batch_at_front(int64_t most_rows, int64_t& rows) const;
  void expire(const std::stop_token& stop);

  Rules rules_;
  mutable std::mutex mutex_;
  std::condition_variable_any has_grown_;
  std::deque<Job> jobs_;
  size_t bytes_ = 0;
  std::jthread janitor_;
};

}  // namespace assay::serve
