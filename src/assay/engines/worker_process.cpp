#include "assay/engines/worker_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

#include "assay/base/files.h"
#include "assay/base/process.h"
#include "assay/engines/wire_tensors.h"

namespace assay::engines {
namespace {

constexpr size_t kLogLines = 5;
constexpr off_t kLogBytes = 2048;
constexpr double kLongestWait = 1e7;
constexpr size_t kLongestComplaint = 600;

// Statuses of ssh, and of the shell at its other end.
constexpr int kNoConnection = 255;
constexpr int kSignalled = 128;

// Out of the way of the descriptors that the worker is given.
Descriptor moved_up(int fd) {
  return Descriptor(::fcntl(Descriptor(fd).get(), F_DUPFD_CLOEXEC, wire::kInheritedSocket + 1));
}

}  // namespace

WorkerProcess::WorkerProcess(Host host, const TimeLimits& limits)
    : host_(std::move(host)), limits_(limits), log_(moved_up(::memfd_create("assay-log", MFD_CLOEXEC))) {
  const auto cannot_start = [&] {
    return EngineFailure(EngineFailure::Kind::kMissing,
                         text("cannot start {}: {}", host_.command[0], last_system_error()),
                         host_.command.size() == 1 ? "install assay again" : "install it, or name another");
  };
  std::array<int, 2> ends{};
  if (!log_ || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw cannot_start();
  Descriptor ours = moved_up(ends[0]);
  const Descriptor theirs = moved_up(ends[1]);

  // What an engine prints must never reach our own output.
  const Descriptor nothing = moved_up(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  std::vector descriptors{theirs.get(), theirs.get(), log_.get()};
  if (host_.remote.empty()) {
    static_assert(wire::kInheritedSocket == 3);
    descriptors = {nothing.get(), log_.get(), log_.get(), theirs.get()};
    channel_.emplace(std::move(ours));
  } else {
    Descriptor twin = moved_up(::fcntl(ours.get(), F_DUPFD_CLOEXEC, 0));
    channel_.emplace(std::move(ours), std::move(twin));
  }
  const std::optional<pid_t> pid = spawn(host_.command, descriptors, false, host_.variables);
  if (!pid) throw cannot_start();
  pid_ = *pid;
}

WorkerProcess::~WorkerProcess() { stop(); }

wire::Message WorkerProcess::ask(const wire::Message& request, std::string_view doing) {
  const std::scoped_lock lock(mutex_);
  if (end_) throw EngineFailure(*end_);
  try {
    return exchange(request, doing);
  } catch (const EngineFailure& failure) {
    end_ = failure;
    throw;
  }
}

wire::Message WorkerProcess::exchange(const wire::Message& request, std::string_view doing) {
  if (!is_running() || !channel_) throw crash(doing, "it had ended earlier");
  const bool is_run = request.kind() == "run" || request.kind() == "compute" || request.kind() == "time";
  const double seconds = is_run ? limits_.run + seconds_in(request, "span") : limits_.load;
  const std::chrono::duration<double> limit(std::min(seconds, kLongestWait));
  const auto deadline = wire::Clock::now() + std::chrono::duration_cast<wire::Clock::duration>(limit);
  try {
    channel_->send(++last_id_, request, deadline);
    auto [id, reply] = channel_->receive(deadline);
    if (id != last_id_) throw std::runtime_error("it answered another request");
    return std::move(reply);
  } catch (const wire::TimedOut&) {
    stop();
    throw EngineFailure(EngineFailure::Kind::kHang, text("the engine hung while {}: no answer in {} s", doing, seconds),
                        text("if it is only slow, raise --{}-timeout", is_run ? "run" : "load"), end_of_log());
  } catch (const wire::Closed&) {
    throw ended(doing);
  } catch (const std::system_error& error) {
    throw Error(Cause::kUnavailable, error.what());
  } catch (const std::runtime_error& error) {
    stop();
    throw crash(doing, error.what());
  }
}

EngineFailure WorkerProcess::crash(std::string_view doing, const std::string& how) const {
  return {EngineFailure::Kind::kCrash, text("the engine crashed while {}: {}", doing, how),
          how == ::strsignal(SIGKILL) ? "the system may have run out of memory; try smaller inputs"
                                      : "no model should crash an engine; try another version, and tell its makers",
          end_of_log()};
}

EngineFailure WorkerProcess::ended(std::string_view doing) {
  // ssh closes its output a little before it knows the status.
  const bool is_remote = !host_.remote.empty();
  for (int tries = 0; is_remote && tries < 500; ++tries) {
    siginfo_t info{};
    if (::waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const int status = stop();
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  if (is_remote && (code == kNoConnection || WIFSIGNALED(status))) {
    return {EngineFailure::Kind::kMissing, text("there is no connection to {}", host_.remote),
            text("`ssh {} true` must work without a password or a question", host_.remote), end_of_log()};
  }
  if (is_remote && code > kSignalled) return crash(doing, ::strsignal(code - kSignalled));
  if (WIFSIGNALED(status)) return crash(doing, ::strsignal(WTERMSIG(status)));
  if (last_id_ > 1) return crash(doing, text("it exited with status {}", code));
  return {EngineFailure::Kind::kMissing, text("the worker did not start{}", is_remote ? " on " + host_.remote : ""),
          is_remote ? "build it there as docs/reference/engines.md says, and name it with worker=PATH"
                    : "see what it printed",
          end_of_log()};
}

int WorkerProcess::stop() {
  if (!is_running()) return 0;
  // A process that is already dying keeps its own status.
  ::kill(pid_, SIGKILL);
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return status;
}

std::vector<std::string> WorkerProcess::end_of_log() const {
  const off_t size = ::lseek(log_.get(), 0, SEEK_END);
  std::string tail(std::clamp<off_t>(size, 0, kLogBytes), '\0');
  tail.resize(std::max<ssize_t>(::pread(log_.get(), tail.data(), tail.size(), size - std::ssize(tail)), 0));
  std::vector<std::string> lines;
  for (const std::string& line : split(tail, '\n')) {
    if (!trim(line).empty()) lines.push_back(text("it printed: {}", trim(line)));
  }
  if (lines.size() > kLogLines) lines.erase(lines.begin(), lines.end() - kLogLines);
  return lines;
}

std::string complaint_in(const wire::Message& reply) {
  std::string message(trim(reply.get("message")));
  std::ranges::replace(message, '\n', ' ');
  return message.size() > kLongestComplaint ? message.substr(0, kLongestComplaint) + "..." : message;
}

std::vector<NamedTensor> results_in(const wire::Message& reply) {
  try {
    return tensors_in(reply);
  } catch (const std::runtime_error& error) {
    throw EngineFailure(EngineFailure::Kind::kCrash, text("the engine gave a malformed tensor: {}", error.what()),
                        "tell its makers");
  }
}

}  // namespace assay::engines
