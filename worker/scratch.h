#pragma once

#include <sys/types.h>

#include <string>

#include "worker/descriptor.h"

namespace assay {

// A new name in a folder. What is put there is removed with this object, or else by a shell that waits for the end of
// this process, however that comes.
class ScratchName {
 public:
  explicit ScratchName(const std::string& folder);
  ScratchName(const ScratchName&) = delete;
  ScratchName& operator=(const ScratchName&) = delete;
  ~ScratchName();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  Descriptor lifeline_;  // The shell reads the other end.
  pid_t shell_ = 0;      // none in a container that has no shell
};

// An empty folder under $TMPDIR that only this user can enter. Throws std::system_error.
class ScratchFolder : public ScratchName {
 public:
  ScratchFolder();
};

}  // namespace assay
