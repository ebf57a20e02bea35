#include "assay/base/bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "assay/base/call_files.h"
#include "assay/base/error.h"
#include "assay/base/files.h"

namespace assay {
namespace {

constexpr size_t kLongestStream = size_t{2} << 30;
constexpr size_t kMostNeighbours = 10'000;  // that a missing file's name is compared with

[[noreturn]] void cannot_read(const Path& path) {
  const bool is_missing = errno == ENOENT;
  const std::string message = text("cannot read {}: {}", path.string(), last_system_error());
  if (!is_missing) throw Error(Cause::kBadInput, message);
  std::error_code ignored;
  if (const Path target = std::filesystem::read_symlink(path, ignored); !target.empty())
    throw Error(Cause::kBadInput, message, text("it is a link to {}; copy such files with `cp -L`", target.string()));
  std::vector<std::string> neighbours;
  for (const auto& entry : std::filesystem::directory_iterator("." / path.parent_path(), ignored)) {
    neighbours.push_back(entry.path().filename());
    if (neighbours.size() == kMostNeighbours) break;
  }
  throw Error(Cause::kBadInput, message, suggest(path.filename().string(), neighbours, "check the path"));
}

std::string read_stream(int fd, const Path& path) {
  std::string content;
  std::array<char, 65536> buffer{};
  while (const ssize_t count = ::read(fd, buffer.data(), buffer.size())) {
    if (count < 0) cannot_read(path);
    content.append(buffer.data(), count);
    if (content.size() > kLongestStream) bad_input("{} is a stream of over 2 GiB; save it to a file", path.string());
  }
  return content;
}

}  // namespace

struct Bytes::Mapping {
  Path path;
  std::shared_ptr<void> start;
};

Bytes::Bytes(std::string content) {
  auto owner = std::make_shared<const std::string>(std::move(content));
  view_ = *owner;
  owner_ = std::move(owner);
}

Bytes Bytes::map(const Path& path) {
  const Descriptor fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0) cannot_read(path);
  if (S_ISDIR(status.st_mode)) bad_input("{} is a folder, where a file is needed", path.string());
  note_input(path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return Bytes(read_stream(fd.get(), path));

  std::error_code has_no_name;  // as a shell's here-document has not
  const Path real = std::filesystem::canonical(path, has_no_name);
  if (has_no_name) return Bytes(read_stream(fd.get(), path));

  const auto size = static_cast<size_t>(status.st_size);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd.get(), 0);
  if (start == MAP_FAILED) cannot_read(path);
  const auto mapping =
      std::make_shared<const Mapping>(real, std::shared_ptr<void>(start, [size](void* at) { ::munmap(at, size); }));
  Bytes bytes({static_cast<const char*>(start), size}, mapping);
  bytes.mapping_ = mapping.get();
  return bytes;
}

Bytes Bytes::zeros(size_t size) {
  if (size == 0) return {};
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) bad_input("a tensor cannot have {} bytes", size);
  return {{static_cast<const char*>(start), size}, {start, [size](void* pages) { ::munmap(pages, size); }}};
}

Bytes Bytes::part(std::string_view inner) const {
  Bytes part = *this;
  part.view_ = inner;
  return part;
}

const Path* Bytes::file() const { return mapping_ != nullptr ? &mapping_->path : nullptr; }

size_t Bytes::file_offset() const { return view_.data() - static_cast<const char*>(mapping_->start.get()); }

}  // namespace assay
