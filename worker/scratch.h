#pragma once

#include <csignal>
#include <string>

#include "worker/descriptor.h"

namespace assay {

// A new hidden name in a folder. What is put there is removed with this object, or when SIGINT, SIGTERM, SIGHUP or
// SIGPIPE ends the process. Only SIGKILL or a crash leaves it behind.
class ScratchName {
 public:
  explicit ScratchName(const std::string& folder);
  ScratchName(const ScratchName&) = delete;
  ScratchName& operator=(const ScratchName&) = delete;
  ~ScratchName();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// An empty folder under $TMPDIR that only this user can enter. Throws std::system_error.
class ScratchFolder : public ScratchName {
 public:
  ScratchFolder();
};

// While it lives, the removal after a signal waits. Once that removal has begun, the constructor never returns, so a
// draft that is partly removed cannot be moved to its real name. It is not recursive.
class ScratchLock {
 public:
  ScratchLock();
  ScratchLock(const ScratchLock&) = delete;
  ScratchLock& operator=(const ScratchLock&) = delete;
  ~ScratchLock();

 private:
  sigset_t old_mask_{};
};

// Removes what every ScratchName holds. The process must end next, without its destructors.
void remove_all_scratch();

}  // namespace assay
