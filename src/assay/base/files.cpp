#include "assay/base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "assay/base/error.h"

namespace assay {

namespace fs = std::filesystem;

std::string last_system_error() { return std::generic_category().message(errno); }

Path install_prefix() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

std::string ending_of(const Path& path) { return lowercase(path.extension().string()); }

std::vector<Path> list_folder(const Path& folder) {
  std::error_code error;
  std::vector<Path> paths;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.')) paths.push_back(entry.path());
  }
  if (error) bad_input("cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(paths, [](const Path& a, const Path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return paths;
}

namespace {

std::string temporary_name(const void* writer) { return text(".assay-{}-{}.part", ::getpid(), writer); }

}  // namespace

AtomicFile::AtomicFile(const Path& path) {
  // Following links replaces the file that a link points to, and not the link.
  std::error_code error;
  path_ = fs::weakly_canonical(fs::absolute(path), error);
  if (error) bad_input("cannot write {}: {}", path.string(), error.message());
  if (fs::exists(path_, error) && !fs::is_regular_file(path_, error)) {
    bad_input("cannot write {}: it is a folder or a device, not a file", path.string());
  }
  temporary_ = path_.parent_path() / temporary_name(this);

  // A file with no name vanishes however this process ends. Some file systems have none.
  fd_ = Descriptor(::open(path_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (!fd_) {
    fd_ = Descriptor(::open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    if (!fd_) fail();
    named_ = true;
  }
}

AtomicFile::~AtomicFile() {
  if (named_) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) { write_at(size_, bytes); }

void AtomicFile::write_at(size_t offset, std::string_view bytes) {
  size_ = std::max(size_, offset + bytes.size());
  if (!write_fully(fd_.get(), offset, bytes)) fail();
}

void AtomicFile::commit() {
  if (!named_) {
    const std::string source = text("/proc/self/fd/{}", fd_.get());
    if (::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
    named_ = true;
  }
  if (::rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  named_ = false;
}

void AtomicFile::fail() const {
  const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  throw Error(full ? Cause::kUnavailable : Cause::kBadInput,
              text("cannot write {}: {}", path_.string(), last_system_error()),
              full ? "free some space, or choose another place" : "choose a folder that exists and is writable");
}

void require_writable(const Path& path) { const AtomicFile never_committed(path); }

bool is_folder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

AtomicFolder::AtomicFolder(const Path& path) {
  std::error_code error;
  path_ = fs::weakly_canonical(fs::absolute(path), error);
  if (!path_.has_filename()) path_ = path_.parent_path();
  temporary_ = (is_folder(path_) ? path_ : path_.parent_path()) / temporary_name(this);
  if (fs::exists(path_, error) && !is_folder(path_)) bad_input("cannot create {}: it is a file", path.string());
  if (!fs::create_directories(temporary_, error)) bad_input("cannot create {}: {}", path.string(), error.message());
}

AtomicFolder::~AtomicFolder() {
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
}

Path AtomicFolder::place_of(const Path& name) const {
  std::error_code ignored;  // Writing the file reports it.
  fs::create_directories((temporary_ / name).parent_path(), ignored);
  return temporary_ / name;
}

void AtomicFolder::commit() {
  const auto move = [&](const Path& from, const Path& to) {
    if (::rename(from.c_str(), to.c_str()) != 0) bad_input("cannot write {}: {}", to.string(), last_system_error());
  };
  if (temporary_.parent_path() != path_) {
    move(temporary_, path_);
    return;
  }
  for (const Path& old : list_folder(path_)) move(old, place_of(".old" / old.filename()));
  for (const Path& entry : list_folder(temporary_)) move(entry, path_ / entry.filename());
}

std::string fresh_file_name(std::string_view untrusted, std::vector<std::string>& taken) {
  constexpr size_t kLongest = 80;
  std::string safe;
  for (const char c : untrusted) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(c)) != 0;
    if (is_plain || (!safe.empty() && safe.back() != '_')) safe += is_plain ? c : '_';
  }
  if (safe.size() > kLongest) safe.erase(0, safe.size() - kLongest);
  if (safe.empty()) safe = "unnamed";
  std::string unique = safe;
  for (int copy = 2; std::ranges::contains(taken, lowercase(unique)); ++copy) unique = text("{}-{}", safe, copy);
  taken.push_back(lowercase(unique));
  return unique;
}

void write_file(const Path& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace assay
