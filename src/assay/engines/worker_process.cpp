#include "assay/engines/worker_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

#include "assay/base/files.h"

namespace assay::engines {
namespace {

constexpr int kWorkerSocket = 3;
constexpr size_t kLogLines = 5;
constexpr off_t kLogBytes = 2048;
constexpr double kLongestWait = 1e7;

[[noreturn]] void cannot_start(const Path& program) {
  throw Fault(Fault::Kind::kMissing, text("cannot start {}: {}", program.string(), last_system_error()),
              "install assay again");
}

// Out of the way of the descriptors that the worker is given.
Descriptor moved_up(int fd) { return Descriptor(::fcntl(Descriptor(fd).get(), F_DUPFD_CLOEXEC, kWorkerSocket + 1)); }

}  // namespace

WorkerProcess::WorkerProcess() : log_(moved_up(::memfd_create("assay-log", MFD_CLOEXEC))) {
  const Path program = install_prefix() / "lib/assay/assay-worker";
  std::array<int, 2> ends{};
  if (!log_ || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) cannot_start(program);
  channel_.emplace(moved_up(ends[0]));
  const Descriptor theirs = moved_up(ends[1]);

  // What an engine prints must never reach our own output.
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&actions, log_.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, log_.get(), STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, theirs.get(), kWorkerSocket);
  std::string name = program;
  const std::array<char*, 2> arguments{name.data(), nullptr};
  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, program.c_str(), &actions, nullptr, arguments.data(), environ);
  pid_ = pid;
  ::posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) cannot_start(program);
}

WorkerProcess::~WorkerProcess() { stop(); }

wire::Message WorkerProcess::ask(const wire::Message& request, const Activity& activity) {
  const std::scoped_lock lock(mutex_);
  if (end_) throw Fault(*end_);
  try {
    return exchange(request, activity);
  } catch (const Fault& fault) {
    end_ = fault;
    throw;
  }
}

wire::Message WorkerProcess::exchange(const wire::Message& request, const Activity& activity) {
  const auto crash = [&](const std::string& how) {
    return Fault(Fault::Kind::kCrash, text("the engine crashed while {}: {}", activity.doing, how),
                 how == ::strsignal(SIGKILL)
                     ? "the system may have run out of memory; try smaller inputs"
                     : "no model should crash an engine; try another version, and tell its makers",
                 end_of_log());
  };
  if (!is_running() || !channel_) throw crash("it had ended earlier");
  const std::chrono::duration<double> limit(std::min(activity.seconds, kLongestWait));
  const auto deadline = wire::Clock::now() + std::chrono::duration_cast<wire::Clock::duration>(limit);
  try {
    channel_->send(++last_id_, request, deadline);
    auto [id, reply] = channel_->receive(deadline);
    if (id != last_id_) throw std::runtime_error("it answered another request");
    return std::move(reply);
  } catch (const wire::TimedOut&) {
    stop();
    throw Fault(Fault::Kind::kHang,
                text("the engine hung while {}: no answer in {} s", activity.doing, activity.seconds),
                text("if it is only slow, raise {}", activity.flag), end_of_log());
  } catch (const wire::Closed&) {
    throw crash(stop());
  } catch (const std::system_error& error) {
    throw Error(Cause::kUnavailable, error.what());
  } catch (const std::runtime_error& error) {
    stop();
    throw crash(error.what());
  }
}

std::string WorkerProcess::stop() {
  if (!is_running()) return {};
  // A process that is already dying keeps its own status.
  ::kill(pid_, SIGKILL);
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return WIFSIGNALED(status) ? ::strsignal(WTERMSIG(status)) : text("it exited with status {}", WEXITSTATUS(status));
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

}  // namespace assay::engines
