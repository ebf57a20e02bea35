#include "assay/serve/queue.h"

#include <ranges>

#include "assay/serve/batching.h"

namespace assay::serve {

using Seconds = std::chrono::duration<double>;

namespace {

// A number of two characters in JSON may take eight bytes here, and a string has its entry in a pool.
size_t memory_of(const TensorMap& feeds) {
  constexpr size_t kBytesPerString = 64;
  size_t bytes = 0;
  for (const Tensor& tensor : feeds | std::views::values)
    bytes += tensor.dtype() == DType::kString ? kBytesPerString * tensor.size() : tensor.bytes().size();
  return bytes;
}

int64_t rows_to_join(const Job& job) { return job.may_join ? rows_in(job.feeds) : 0; }

}  // namespace

void Job::fail(unsigned status, std::string message) const {
  net::Response response{.status = status, .body = std::move(message)};
  if (status == 429 || status == 503) response.headers["Retry-After"] = "1";
  finish(feeds, std::unexpected(std::move(response)));
}

Queue::Queue(Limits limits) : limits_(limits), expiry_thread_([this](const std::stop_token& stop) { expire(stop); }) {}

void Queue::push(Job job) {
  job.bytes = memory_of(job.feeds);
  std::unique_lock lock(mutex_);
  if (jobs_.size() >= limits_.capacity || bytes_ >= limits_.bytes) {
    std::string message = text("the queue is full with {} of {}\ntry again later",
                               counted(std::ssize(jobs_), "request"), in_short(static_cast<double>(bytes_), "B"));
    lock.unlock();
    return job.fail(429, std::move(message));
  }
  bytes_ += job.bytes;
  jobs_.push_back(std::move(job));
  lock.unlock();
  has_grown_.notify_one();
}

size_t Queue::size() const {
  const std::scoped_lock lock(mutex_);
  return jobs_.size();
}

std::vector<size_t> Queue::batch_at_front(int64_t most_rows, int64_t& rows) const {
  std::vector<size_t> places{0};
  rows = rows_to_join(jobs_[0]);
  if (rows == 0) rows = most_rows;
  for (size_t i = 1; i < jobs_.size() && rows < most_rows; ++i) {
    const int64_t own = rows_to_join(jobs_[i]);
    if (own == 0 || rows + own > most_rows || !can_join(jobs_[0].feeds, jobs_[i].feeds)) continue;
    places.push_back(i);
    rows += own;
  }
  return places;
}

std::vector<Job> Queue::take(const std::atomic<int64_t>& most_rows, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_grown_.wait_for(lock, stop, Seconds(1), [&] { return !jobs_.empty(); }) && !stop.stop_requested()) {
    int64_t rows = 0;
    const std::vector<size_t> places = batch_at_front(most_rows, rows);
    if (const double left = limits_.delay - jobs_[0].age.seconds(); rows < most_rows && left > 0) {
      has_grown_.wait_for(lock, stop, Seconds(left), [&, size = jobs_.size()] { return jobs_.size() != size; });
      continue;
    }
    std::vector<Job> batch;
    for (const size_t place : places) bytes_ -= batch.emplace_back(std::move(jobs_[place])).bytes;
    for (const size_t place : places | std::views::reverse) jobs_.erase(jobs_.begin() + static_cast<ptrdiff_t>(place));
    if (!jobs_.empty()) has_grown_.notify_one();
    return batch;
  }
  return {};
}

void Queue::expire(const std::stop_token& stop) {
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  while (!never.wait_for(lock, stop, Seconds(0.1), [&] { return stop.stop_requested(); })) {
    while (!jobs_.empty() && jobs_[0].age.seconds() > limits_.timeout_seconds + limits_.delay) {
      const Job late = std::move(jobs_[0]);
      jobs_.pop_front();
      bytes_ -= late.bytes;
      lock.unlock();
      late.fail(503, text("no instance of the model came free in {} s\ntry again later", limits_.timeout_seconds));
      lock.lock();
    }
  }
}

}  // namespace assay::serve
