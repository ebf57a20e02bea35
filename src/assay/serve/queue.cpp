#include "assay/serve/queue.h"

#include <ranges>

#include "assay/serve/batching.h"

namespace assay::serve {

using Seconds = std::chrono::duration<double>;

void Job::fail(unsigned status, std::string message) const {
  net::Response response{.status = status, .body = std::move(message)};
  if (status == 429 || status == 503) response.headers["Retry-After"] = "1";
  finish(feeds, std::unexpected(std::move(response)));
}

Queue::Queue(Rules rules) : rules_(rules), janitor_([this](const std::stop_token& stop) { expire(stop); }) {}

void Queue::push(Job job) {
  std::unique_lock lock(mutex_);
  const bool has_room = jobs_.size() < rules_.capacity;
  if (!has_room) {
    lock.unlock();
    return job.fail(429, text("the queue is full with {}\ntry again later",
                              counted(static_cast<int64_t>(rules_.capacity), "request")));
  }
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
  rows = rows_in(jobs_[0].feeds);
  if (rows == 0) rows = most_rows;
  for (size_t i = 1; i < jobs_.size() && rows < most_rows; ++i) {
    const int64_t own = rows_in(jobs_[i].feeds);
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
    if (const double left = rules_.delay - jobs_[0].age.seconds(); rows < most_rows && left > 0) {
      has_grown_.wait_for(lock, stop, Seconds(left), [&, size = jobs_.size()] { return jobs_.size() != size; });
      continue;
    }
    std::vector<Job> batch;
    for (const size_t place : places) batch.push_back(std::move(jobs_[place]));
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
    while (!jobs_.empty() && jobs_[0].age.seconds() > rules_.patience + rules_.delay) {
      const Job late = std::move(jobs_[0]);
      jobs_.pop_front();
      lock.unlock();
      late.fail(503, text("no instance of the model came free in {} s\ntry again later", rules_.patience));
      lock.lock();
    }
  }
}

}  // namespace assay::serve
