#include "worker/timer.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>

namespace assay::worker {
namespace {

using std::chrono::nanoseconds;

// A sleep may last this much longer than asked, so the rest of a wait is spun.
constexpr int64_t kOversleep = 200'000;

void wait_until(int64_t moment) {
  if (const int64_t left = moment - nanoseconds_now(); left > kOversleep)
    std::this_thread::sleep_for(nanoseconds(left - kOversleep));
  while (nanoseconds_now() < moment) std::this_thread::yield();
}

class Timer {
 public:
  Timer(const wire::Message& request, size_t streams)
      : lead_(std::stoll(request.get("lead"))),
        span_(std::stoll(request.get("span"))),
        has_arrivals_(!request.all("due").empty()),
        absent_(streams) {
    for (std::string_view rest = has_arrivals_ ? request.all("due")[0] : ""; !rest.empty();)
      due_.push_back(static_cast<int64_t>(wire::take_number(rest)));
  }

  // For each stream, on a thread of its own.
  void drive(const Runner& run) {
    std::string own;
    guarded([&] {
      for (const int64_t end = nanoseconds_now() + lead_; nanoseconds_now() < end;) run();
    });
    meet();
    guarded([&] {
      for (bool is_first = true; !has_failed_ && (is_first || now() < span_); is_first = false) {
        const size_t index = next_++;
        if (has_arrivals_ && index >= due_.size()) break;
        const int64_t begin = has_arrivals_ ? due_[index] : now();
        if (has_arrivals_) wait_until(start_ + begin);
        run();
        const int64_t end = now();
        wire::append_number(own, begin);
        wire::append_number(own, end);
      }
    });
    const std::scoped_lock lock(mutex_);
    runs_ += own;
  }

  void finish(wire::Message& reply) {
    if (failure_) std::rethrow_exception(failure_);
    if (has_arrivals_) wait_until(start_ + span_);
    reply.add("span", std::to_string(now())).add("cpu", std::to_string(cpu_nanoseconds() - cpu_start_));
    reply.add("runs", std::move(runs_));
  }

 private:
  [[nodiscard]] int64_t now() const { return nanoseconds_now() - start_; }

  void guarded(const Runner& work) {
    try {
      work();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
      has_failed_ = true;
    }
  }

  // The last stream to come starts the clock.
  void meet() {
    std::unique_lock lock(mutex_);
    if (--absent_ == 0) {
      cpu_start_ = cpu_nanoseconds();
      start_ = nanoseconds_now();
      all_there_.notify_all();
    }
    all_there_.wait(lock, [&] { return absent_ == 0; });
  }

  int64_t lead_, span_;
  bool has_arrivals_;
  std::vector<int64_t> due_;
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> has_failed_ = false;

  std::mutex mutex_;
  std::condition_variable all_there_;
  size_t absent_;
  int64_t start_ = 0, cpu_start_ = 0;
  std::string runs_;
  std::exception_ptr failure_;
};

}  // namespace

int64_t nanoseconds_now() {
  return std::chrono::duration_cast<nanoseconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int64_t cpu_nanoseconds() {
  timespec time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return (int64_t{time.tv_sec} * 1'000'000'000) + time.tv_nsec;
}

void time_runners(const std::vector<Runner>& runners, const wire::Message& request, wire::Message& reply) {
  Timer timer(request, runners.size());
  std::vector<std::thread> threads;
  for (size_t i = 1; i < runners.size(); ++i) threads.emplace_back([&, i] { timer.drive(runners[i]); });
  timer.drive(runners.at(0));
  for (std::thread& thread : threads) thread.join();
  timer.finish(reply);
  reply.add("streams", std::to_string(runners.size()));
}

}  // namespace assay::worker
