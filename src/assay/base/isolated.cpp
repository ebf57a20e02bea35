#include "assay/base/isolated.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <memory>

namespace assay {
namespace {

struct Answer {
  bool is_given;
  size_t size;
  std::array<char, 4000> text;
};

// NOLINTNEXTLINE(bugprone-exception-escape): it must end the copy, and not return to the caller's code
[[noreturn]] void answer_and_exit(const std::function<std::string()>& call, Answer& answer, pid_t parent) noexcept {
  // A fault whose signal is blocked ends the process at once, past any handler. abort() unblocks its own.
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::signal(SIGABRT, SIG_DFL);
  ::prctl(PR_SET_DUMPABLE, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::close(STDERR_FILENO);
  if (::getppid() == parent) {
    answer.size = call().copy(answer.text.data(), answer.text.size());
    answer.is_given = true;
  }
  ::_exit(0);
}

}  // namespace

std::optional<std::string> call_isolated(const std::function<std::string()>& call) {
  void* shared = ::mmap(nullptr, sizeof(Answer), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<Answer> answer(static_cast<Answer*>(shared), [](Answer* at) { ::munmap(at, sizeof(Answer)); });
  const pid_t parent = ::getpid();
  const pid_t copy = ::fork();
  if (copy == 0) answer_and_exit(call, *answer, parent);
  if (copy < 0) return call();  // The system allows no more processes.
  while (::waitpid(copy, nullptr, 0) < 0 && errno == EINTR) {
  }
  return answer->is_given ? std::optional(std::string(answer->text.data(), answer->size)) : std::nullopt;
}

}  // namespace assay
