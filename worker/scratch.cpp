#include "worker/scratch.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <random>

namespace assay {

namespace fs = std::filesystem;

ScratchName::ScratchName(const std::string& folder) {
  std::random_device device;
  path_ = fs::absolute(folder) / (".assay-" + std::to_string(device()) + std::to_string(device()));
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const Descriptor watched(ends[0]);
  lifeline_ = Descriptor(ends[1]);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, watched.get(), STDIN_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);  // out of the reach of Ctrl-C
  std::array<std::string, 3> words{"/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; command -p rm -rf \"$0\""};
  std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), path_.data(), nullptr};
  std::array<char*, 1> no_variables{};
  if (::posix_spawn(&shell_, arguments[0], &actions, &attributes, arguments.data(), no_variables.data()) != 0)
    shell_ = 0;
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
}

ScratchName::~ScratchName() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  if (shell_ == 0) return;
  ::kill(shell_, SIGKILL);
  while (::waitpid(shell_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

ScratchFolder::ScratchFolder() : ScratchName(fs::temp_directory_path()) {
  if (::mkdir(path().c_str(), S_IRWXU) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot create " + path());
}

}  // namespace assay
