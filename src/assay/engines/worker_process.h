#pragma once

#include <sys/types.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "assay/engines/hosting.h"
#include "worker/channel.h"

namespace assay::engines {

// A running worker. It ends with this object, or with this process.
class WorkerProcess {
 public:
  WorkerProcess(Host host, const TimeLimits& limits);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  // The reply, which may be an "error". Throws a EngineFailure, and ends the worker, if it crashes or runs out of time
  // while it is `doing` that: "loading the model". Threads take turns.
  wire::Message ask(const wire::Message& request, std::string_view doing);

  [[nodiscard]] bool is_running() const { return pid_ > 0; }
  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] const TimeLimits& limits() const { return limits_; }

 private:
  wire::Message exchange(const wire::Message& request, std::string_view doing);
  [[nodiscard]] EngineFailure crash(std::string_view doing, const std::string& how) const;
  EngineFailure ended(std::string_view doing);

  // Returns its status, as waitpid gives it.
  int stop();
  [[nodiscard]] std::vector<std::string> end_of_log() const;

  Host host_;
  TimeLimits limits_;
  Descriptor log_;  // what the worker prints
  std::optional<wire::Channel> channel_;
  std::atomic<pid_t> pid_ = 0;
  std::mutex mutex_;
  std::optional<EngineFailure> end_;  // how it ended, for the threads that ask later
  uint64_t last_id_ = 0;
};

// An engine's message, on one line.
std::string complaint_in(const wire::Message& reply);

// The tensors of a reply. A malformed one is the engine's fault.
std::vector<NamedTensor> results_in(const wire::Message& reply);

}  // namespace assay::engines
