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
  bool may_join = false;  // whether it may share a batch with other jobs
  size_t bytes = 0;       // of its feeds, as the queue counts them

  void fail(unsigned status, std::string message) const;
};

// The requests that wait for one model. Each is handed to an instance or fails on a timeout, even if no instance is up.
class Queue {
 public:
  struct Limits {
    size_t capacity = 0;
    size_t bytes = 0;            // no job is accepted once the waiting feeds take this much
    double timeout_seconds = 0;  // how long a request may wait for an instance
    double delay = 0;            // seconds that one waits for others to fill its batch
  };

  explicit Queue(Limits limits);

  void push(Job job);

  // Removes the oldest job, and those that can share its batch up to `most_rows` rows. Returns nothing after a second
  // without jobs, or on a stop.
  std::vector<Job> take(const std::atomic<int64_t>& most_rows, const std::stop_token& stop);

  [[nodiscard]] size_t size() const;

 private:
  [[nodiscard]] std::vector<size_t> batch_at_front(int64_t most_rows, int64_t& rows) const;
  void expire(const std::stop_token& stop);

  Limits limits_;
  mutable std::mutex mutex_;
  std::condition_variable_any has_grown_;
  std::deque<Job> jobs_;
  size_t bytes_ = 0;
  std::jthread expiry_thread_;
};

}  // namespace assay::serve
