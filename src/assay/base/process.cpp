#include "assay/base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <vector>

#include "assay/base/error.h"
#include "assay/base/files.h"

namespace assay {
namespace {

Descriptor file_in_memory(std::string_view content = {}) {
  Descriptor file(::memfd_create("assay", MFD_CLOEXEC));
  if (!file || !write_fully(file.get(), 0, content)) throw Error(Cause::kUnavailable, last_system_error());
  return file;
}

std::string content_of(const Descriptor& file) {
  return std::string(Bytes::map(text("/proc/self/fd/{}", file.get())).view());
}

}  // namespace

std::optional<pid_t> spawn(std::span<const std::string> command, const std::vector<int>& descriptors,
                           bool has_own_session, std::vector<std::string> variables) {
  std::vector<std::string> words(std::from_range, command);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::vector<char*> environment;
  for (std::string& variable : variables) environment.push_back(variable.data());
  for (char** own = environ; *own != nullptr; ++own) {
    const auto replaces = [&](const std::string& given) {
      return std::string_view(*own).starts_with(given.substr(0, given.find('=') + 1));
    };
    if (std::ranges::none_of(variables, replaces)) environment.push_back(*own);
  }
  environment.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, has_own_session ? POSIX_SPAWN_SETSID : 0);
  std::vector<Descriptor> copies;  // out of the way of those that they become
  for (int fd = 0; fd < std::ssize(descriptors); ++fd) {
    copies.emplace_back(::fcntl(descriptors[fd], F_DUPFD_CLOEXEC, static_cast<int>(descriptors.size())));
    ::posix_spawn_file_actions_adddup2(&actions, copies.back().get(), fd);
  }
  pid_t pid = 0;
  const int failure =
      ::posix_spawnp(&pid, words.at(0).c_str(), &actions, &attributes, arguments.data(), environment.data());
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  errno = failure;
  return failure == 0 ? std::optional(pid) : std::nullopt;
}

std::optional<Finished> run_program(std::span<const std::string> command, std::string_view input,
                                    const std::vector<int>& more, const std::stop_token& stop) {
  const std::array files{file_in_memory(input), file_in_memory(), file_in_memory()};
  std::vector descriptors{files[0].get(), files[1].get(), files[2].get()};
  descriptors.append_range(more);
  const std::optional<pid_t> pid = spawn(command, descriptors);
  if (!pid) return std::nullopt;
  {
    // Until it is reaped, its id is nobody else's.
    const std::stop_callback killing(stop, [own = *pid] { ::kill(own, SIGKILL); });
    for (siginfo_t info{}; ::waitid(P_PID, *pid, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR;) {
    }
  }
  int status = 0;
  while (::waitpid(*pid, &status, 0) < 0 && errno == EINTR) {
  }
  return Finished{status == 0, content_of(files[1]), content_of(files[2])};
}

bool start_program(std::span<const std::string> command) {
  const Descriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  return spawn(command, {nothing.get(), nothing.get(), nothing.get()}, true).has_value();
}

}  // namespace assay
