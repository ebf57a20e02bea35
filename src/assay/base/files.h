#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "assay/base/bytes.h"
#include "worker/scratch.h"

namespace assay {

// The text for errno.
std::string last_system_error();

// The folder that this program is installed under: the parent of its bin/.
Path install_prefix();

// The file name's extension, in lower case: ".npz".
std::string ending_of(const Path& path);

// What a folder holds, hidden files aside, in natural order: input_2 before input_10.
std::vector<Path> list_folder(const Path& folder);

// A file that appears whole, at commit(), or not at all. It refuses to replace an input of this call.
class AtomicFile {
 public:
  explicit AtomicFile(const Path& path);

  void write(std::string_view bytes);
  void write_at(size_t offset, std::string_view bytes);
  [[nodiscard]] size_t size() const { return size_; }
  void commit();

  // Files that are of no use without each other, such as a model and its weights.
  static void commit_together(std::span<AtomicFile* const> files);

 private:
  [[nodiscard]] bool link_as(const Path& name) const;
  const std::string& named();

  Path path_;
  std::optional<ScratchName> temporary_;  // A file that has no name needs nobody to remove it.
  Descriptor fd_;
  size_t size_ = 0;
};

void write_file(const Path& path, std::string_view content);

// Throws now what writing there would throw later, and leaves nothing behind.
void require_writable(const Path& path);

// Both are false where the path cannot be looked at.
bool is_there(const Path& path);
bool is_folder(const Path& path);

// A folder that appears whole, at commit(), or not at all. One that is there stays, since it may be a mount or
// somebody's working folder, and commit() replaces all that it holds but hidden files. Commands use it
// through OutputFolder, which first sees that all of that is assay's own.
class AtomicFolder {
 public:
  explicit AtomicFolder(const Path& path);

  // Where a file of the folder is to be written meanwhile. Its parent exists.
  [[nodiscard]] Path place_of(const Path& name) const;
  void commit();

 private:
  Path path_;
  ScratchName temporary_;
};

// By each name in lower case, how often it was asked for.
using TakenNames = std::map<std::string, int>;

// A name for a file or a folder, from untrusted text: its letters and digits, with an underscore for each run of the
// rest. Names that were `taken` before get a number, also where only their case differs.
std::string fresh_file_name(std::string_view untrusted, TakenNames& taken);

}  // namespace assay
