#pragma once

#include <memory>
#include <vector>

#include "assay/base/files.h"

namespace assay::serve {

// The files that a model is served from, with what they held at the start. Engines map weights, so a write to such a
// file changes the answers of a running worker. Each is kept open, and so watched under whatever name it gets.
class ModelFiles {
 public:
  // Opens the model and its external data, and each file that the engine's options name, with that file's own data.
  ModelFiles(const Path& model, const std::string& engine);

  // Returns a copy that also holds the files that are now at those paths, for a worker that is about to start. Throws
  // if any content differs from the original.
  [[nodiscard]] ModelFiles reopened() const;

  // Throws if one has been written to since it was last read here.
  void require_unwritten();

  // Whether each path still leads to the file that was opened.
  [[nodiscard]] bool are_in_place() const;
  void require_in_place() const;

 private:
  // The fields of stat() that change when a file is written. A new name, link or mode changes `ctime_ns` alone.
  struct Stamp {
    uint64_t device = 0, inode = 0;
    int64_t size = 0, mtime_ns = 0, ctime_ns = 0;

    static Stamp of(const Descriptor& file);
    friend bool operator==(const Stamp&, const Stamp&) = default;
  };

  struct File {
    Path path;
    std::shared_ptr<const Descriptor> descriptor;
    Stamp stamp;
    size_t digest = 0;
    bool is_replaced = false;  // by a file with the same bytes, which is in the list too

    [[nodiscard]] bool is_in_place() const;
    void require_same_digest();
    void require_same_bytes();
  };

  std::vector<File> files_;
};

}  // namespace assay::serve
