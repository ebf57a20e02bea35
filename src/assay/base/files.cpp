#include "assay/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "assay/base/call_files.h"
#include "assay/base/error.h"
#include "assay/base/written.h"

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

using Moves = std::vector<std::pair<Path, Path>>;

[[noreturn]] void cannot_write(const Path& path, int code) {
  const bool is_full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  throw Error(is_full ? Cause::kUnavailable : Cause::kBadInput,
              text("cannot write {}: {}", path.string(), std::generic_category().message(code)),
              is_full ? "free some space, or choose another place" : "choose a folder that exists and is writable");
}

// Following links replaces what a link points to, and not the link.
Path real_place(const Path& path) {
  std::error_code error;
  const Path real = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) cannot_write(path, error.value());
  return real.has_filename() ? real : real.parent_path();
}

// The links in /dev and /proc, such as /dev/stdout, are the system's, and are always followed.
Path place_for(const Path& path) {
  const Path folder = real_place("." / path.parent_path());
  const bool is_of_system = folder == "/dev" || folder.string().starts_with("/proc/");
  const bool follows = is_of_system || !claim_on(path).value_or(Claim()).replaces_link;
  return follows ? real_place(path) : folder / path.filename();
}

// A file that replaces another is open to the same people.
void take_permissions(const Descriptor& fd, const Path& old) {
  struct stat status{};
  if (::stat(old.c_str(), &status) != 0) return;
  const bool has_group = ::fchown(fd.get(), status.st_uid, status.st_gid) == 0 ||
                         ::fchown(fd.get(), static_cast<uid_t>(-1), status.st_gid) == 0;
  ::fchmod(fd.get(), status.st_mode & (has_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

void record_if_unnamed(const Path& path) {
  if (claim_on(path).value_or(Claim()).is_recorded) record_own_file(path);
}

// Gives 0, or else the errno of the move that failed, with those before it undone.
int move_all(const Moves& moves) {
  for (size_t i = 0; i < moves.size(); ++i) {
    if (::rename(moves[i].first.c_str(), moves[i].second.c_str()) == 0) continue;
    const int code = errno;
    while (i-- > 0) ::rename(moves[i].second.c_str(), moves[i].first.c_str());
    return code;
  }
  return 0;
}

// Several moves are made by a child process, which finishes them even if this one is killed. It inherits the blocked
// signals of the lock.
void move_together(const Moves& moves, const Path& whole) {
  const ScratchLock lock;
  const pid_t mover = moves.size() > 1 ? ::fork() : -1;
  if (mover == 0) {
    ::setpgid(0, 0);
    ::_exit(move_all(moves));
  }
  int status = 0;
  while (mover > 0 && ::waitpid(mover, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status)) cannot_write(whole, EINTR);
  if (const int code = mover > 0 ? WEXITSTATUS(status) : move_all(moves)) cannot_write(whole, code);
}

}  // namespace

AtomicFile::AtomicFile(const Path& path) : path_(place_for(path)) {
  require_not_input(path);
  if (std::error_code ignored; fs::exists(path_, ignored) && !fs::is_regular_file(path_, ignored))
    bad_input("cannot write {}: it is a folder or a device, not a file", path.string());
  fd_ = Descriptor(::open(path_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (!fd_) {
    // Some file systems have no files without a name.
    const std::string& name = temporary_.emplace(path_.parent_path()).path();
    fd_ = Descriptor(::open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  }
  if (!fd_) cannot_write(path_, errno);
  take_permissions(fd_, is_there(path_) ? path_ : claim_on(path).value_or(Claim()).permissions_from);
}

void AtomicFile::write(std::string_view bytes) { write_at(size_, bytes); }

void AtomicFile::write_at(size_t offset, std::string_view bytes) {
  size_ = std::max(size_, offset + bytes.size());
  if (!write_fully(fd_.get(), offset, bytes)) cannot_write(path_, errno);
}

bool AtomicFile::link_as(const Path& name) const {
  const std::string source = text("/proc/self/fd/{}", fd_.get());
  return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

const std::string& AtomicFile::named() {
  if (temporary_) {
    // A network file system may tell of a full disk only when a descriptor is closed.
    if (::close(::fcntl(fd_.get(), F_DUPFD_CLOEXEC, 0)) != 0) cannot_write(path_, errno);
    return temporary_->path();
  }
  const std::string& name = temporary_.emplace(path_.parent_path()).path();
  if (!link_as(name)) cannot_write(path_, errno);
  return name;
}

void AtomicFile::commit() {
  if (temporary_ || !link_as(path_)) move_together({{named(), path_}}, path_);
  record_if_unnamed(path_);
}

void AtomicFile::commit_together(std::span<AtomicFile* const> files) {
  Moves moves;
  for (AtomicFile* file : files) moves.emplace_back(file->named(), file->path_);
  move_together(moves, files.front()->path_);
  for (const AtomicFile* file : files) record_if_unnamed(file->path_);
}

void require_writable(const Path& path) { const AtomicFile never_committed(path); }

bool is_there(const Path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

AtomicFolder::AtomicFolder(const Path& path)
    : path_(real_place(path)), temporary_(is_folder(path_) ? path_ : path_.parent_path()) {
  if (is_there(path_) && !is_folder(path_)) bad_input("cannot create {}: it is a file", path.string());
  std::error_code error;
  if (!fs::create_directories(temporary_.path(), error)) cannot_write(path, error.value());
}

Path AtomicFolder::place_of(const Path& name) const {
  Path place = temporary_.path() / name;
  const ScratchLock lock;
  std::error_code error;
  fs::create_directories(place.parent_path(), error);
  if (error) cannot_write(path_ / name, error.value());
  return place;
}

void AtomicFolder::commit() {
  const Path draft = temporary_.path();
  Moves moves;
  if (draft.parent_path() != path_) {
    moves.emplace_back(draft, path_);
  } else {
    for (const Path& entry : fs::recursive_directory_iterator(draft)) {
      const Path old = path_ / entry.lexically_relative(draft);
      if (is_folder(old) == is_folder(entry))
        take_permissions(Descriptor(::open(entry.c_str(), O_RDONLY | O_CLOEXEC)), old);
    }
    const std::vector<Path> written(fs::directory_iterator(draft), {});
    for (const Path& old : list_folder(path_)) moves.emplace_back(old, place_of(".old" / old.filename()));
    for (const Path& entry : written) moves.emplace_back(entry, path_ / entry.filename());
  }
  move_together(moves, path_);
}

std::string fresh_file_name(std::string_view untrusted, TakenNames& taken) {
  constexpr size_t kLongest = 80;
  std::string safe;
  for (const char c : untrusted) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(c)) != 0;
    if (is_plain || (!safe.empty() && safe.back() != '_')) safe += is_plain ? c : '_';
  }
  if (safe.size() > kLongest) safe.erase(0, safe.size() - kLongest);
  if (safe.empty()) safe = "unnamed";
  int& copies = taken[lowercase(safe)];
  if (++copies == 1) return safe;
  while (taken.contains(text("{}-{}", lowercase(safe), copies))) ++copies;
  return text("{}-{}", safe, copies);
}

void write_file(const Path& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace assay
