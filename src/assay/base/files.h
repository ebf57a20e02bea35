#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "assay/base/bytes.h"
#include "worker/descriptor.h"

namespace assay {

// The text for errno.
std::string last_system_error();

// The folder that this program is installed under: the parent of its bin/.
Path install_prefix();

// The file name's extension, in lower case: ".npz".
std::string ending_of(const Path& path);

// What a folder holds, hidden files aside, in natural order: input_2 before input_10.
std::vector<Path> list_folder(const Path& folder);

// A file that appears whole, at commit(), or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(const Path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void write_at(size_t offset, std::string_view bytes);
  [[nodiscard]] size_t size() const { return size_; }
  void commit();

 private:
  [[noreturn]] void fail() const;

  Path path_;
  Path temporary_;
  Descriptor fd_;
  size_t size_ = 0;
  bool named_ = false;  // whether temporary_ exists
};

void write_file(const Path& path, std::string_view content);

// Throws now what writing there would throw later, and leaves nothing behind.
void require_writable(const Path& path);

bool is_folder(const Path& path);

// A folder that appears whole, at commit(), or not at all. One that is there stays, since it may be a mount or
// somebody's working folder, and commit() replaces all that it holds but hidden files.
class AtomicFolder {
 public:
  explicit AtomicFolder(const Path& path);
  AtomicFolder(const AtomicFolder&) = delete;
  AtomicFolder& operator=(const AtomicFolder&) = delete;
  ~AtomicFolder();

  // Where a file of the folder is to be written meanwhile. Its parent exists.
  [[nodiscard]] Path place_of(const Path& name) const;
  void commit();

 private:
  Path path_;
  Path temporary_;
};

// A name for a file or a folder, from untrusted text: its letters and digits, with an underscore for each run of the
// rest. Names that were `taken` before get a number, also where only their case differs.
std::string fresh_file_name(std::string_view untrusted, std::vector<std::string>& taken);

}  // namespace assay
