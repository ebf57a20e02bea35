#pragma once

#include <sys/types.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "assay/engines/engine.h"
#include "worker/channel.h"

namespace assay::engines {

// A running assay-worker. It ends with this object, or with this process.
class WorkerProcess {
 public:
  WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  struct Activity {
    std::string_view doing;  // "loading the model"
    double seconds;          // its time limit
    std::string_view flag;   // the one that sets that limit
  };

  // The reply, which may be an "error". Throws a Fault, and ends the worker, if it crashes or runs out of time.
  // Threads take turns.
  wire::Message ask(const wire::Message& request, const Activity& activity);

  [[nodiscard]] bool is_running() const { return pid_ > 0; }

 private:
  wire::Message exchange(const wire::Message& request, const Activity& activity);

  // Returns how it ended: "Segmentation fault".
  std::string stop();
  [[nodiscard]] std::vector<std::string> end_of_log() const;

  Descriptor log_;  // the worker's standard output and error
  std::optional<wire::Channel> channel_;
  std::atomic<pid_t> pid_ = 0;
  std::mutex mutex_;
  std::optional<Fault> end_;  // how it ended, for the threads that ask later
  uint64_t last_id_ = 0;
};

}  // namespace assay::engines
