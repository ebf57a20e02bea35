#include "worker/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <random>
#include <set>

namespace assay {
namespace {

namespace fs = std::filesystem;

// The holder of this lock has its signals blocked, so a signal handler can wait for it.
std::atomic_flag is_locked = ATOMIC_FLAG_INIT;
std::set<const ScratchName*> live_names;

void lock(sigset_t* old_mask) {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, old_mask);
  while (is_locked.test_and_set()) ::sched_yield();
}

// fs::remove_all and readdir allocate, which a signal handler must not.
void remove_tree(int parent, const char* name) {
  if (::unlinkat(parent, name, 0) == 0) return;
  const Descriptor folder(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  alignas(dirent64) std::array<char, 1024> entries{};
  for (int64_t size = 0; (size = ::syscall(SYS_getdents64, folder.get(), entries.data(), entries.size())) > 0;) {
    for (int64_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      const std::string_view inner = entry->d_name;
      if (inner != "." && inner != "..") remove_tree(folder.get(), entry->d_name);
      at += entry->d_reclen;
    }
  }
  ::unlinkat(parent, name, AT_REMOVEDIR);
}

// The signal is raised again, and ends the process as soon as this handler returns.
void remove_scratch_and_end(int signal) {
  remove_all_scratch();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// A signal that is ignored, as under nohup, or that a server catches, is left as it is.
void catch_ending_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = remove_scratch_and_end;
    ::sigfillset(&action.sa_mask);
    ::sigaction(signal, &action, nullptr);
  }
}

}  // namespace

ScratchLock::ScratchLock() { lock(&old_mask_); }

ScratchLock::~ScratchLock() {
  is_locked.clear();
  ::pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
}

void remove_all_scratch() {
  lock(nullptr);
  // Another thread may add a file to a folder while it is being emptied.
  constexpr int kMostTries = 100;
  for (const ScratchName* name : live_names) {
    const char* path = name->path().c_str();
    for (int tries = 0; tries < kMostTries && ::access(path, F_OK) == 0; ++tries) remove_tree(AT_FDCWD, path);
  }
}

ScratchName::ScratchName(const std::string& folder) {
  std::random_device device;
  path_ = fs::absolute(folder) / (".assay-" + std::to_string(device()) + std::to_string(device()));
  const ScratchLock lock;
  catch_ending_signals();
  live_names.insert(this);
}

ScratchName::~ScratchName() {
  const ScratchLock lock;
  remove_tree(AT_FDCWD, path_.c_str());
  live_names.erase(this);
}

ScratchFolder::ScratchFolder() : ScratchName(fs::temp_directory_path()) {
  const ScratchLock lock;
  if (::mkdir(path().c_str(), S_IRWXU) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot create " + path());
}

}  // namespace assay
