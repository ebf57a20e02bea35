#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace assay::net {

// The memory that the answers on their way to clients may take together. Any thread may use it.
class Allowance {
 public:
  explicit Allowance(uint64_t limit) : limit_(limit) {}

  // Waits up to `seconds` for the total to fall below the limit, and then adds `bytes`, even if that passes the limit.
  // Returns false on a timeout.
  bool take(uint64_t bytes, double seconds) {
    std::unique_lock lock(mutex_);
    if (!has_shrunk_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return taken_ < limit_; }))
      return false;
    taken_ += bytes;
    return true;
  }

  void give_back(uint64_t bytes) {
    if (bytes == 0) return;
    const std::scoped_lock lock(mutex_);
    taken_ -= bytes;
    has_shrunk_.notify_all();
  }

  [[nodiscard]] bool is_used_up() const {
    const std::scoped_lock lock(mutex_);
    return taken_ >= limit_;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable has_shrunk_;
  uint64_t limit_, taken_ = 0;
};

}  // namespace assay::net
