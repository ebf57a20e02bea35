#include "assay/serve/model_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <set>

#include "assay/engines/compiled.h"
#include "assay/engines/own_files.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"

namespace assay::serve {
namespace {

bool is_file(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

// A data file is looked for beside the model's name, and beside the file that a link leads to.
void add_model(const Path& model, std::set<Path>& paths) {
  paths.insert(model);
  if (!is_file(model)) return;
  for (const Path& data : io::data_files_of(model)) {
    const Path location = model.has_parent_path() ? data.lexically_relative(model.parent_path()) : data;
    paths.insert(is_file(data) ? data : std::filesystem::canonical(model).parent_path() / location);
  }
}

std::set<Path> paths_of(const Path& model, const std::string& engine) {
  std::set<Path> paths;
  add_model(model, paths);
  // A plugin or a Python class may take its weights from any option.
  for (const auto& [key, value] : engines::Spec::parse(engine).options) {
    if (key != "token_file") paths.insert(value);
  }
  engines::with_own_files(engine, [&](const std::string& key, const Path& file) {
    paths.insert(file);
    if (key == "model" && engines::engine_for_file(file).empty()) add_model(file, paths);
    if (key == "model") paths.insert(engines::weights_file_of(file));
    return file.string();
  });
  std::erase_if(paths, std::not_fn(is_file));
  return paths;
}

std::shared_ptr<const Descriptor> opened(const Path& path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) throw Error(Cause::kUnavailable, text("cannot read {}: {}", path.string(), last_system_error()));
  return std::make_shared<const Descriptor>(std::move(file));
}

// It reads and does not map, since the file may be cut short meanwhile.
size_t digest_of(const Descriptor& file) {
  std::string piece(1 << 20, '\0');
  size_t digest = 0;
  for (off_t offset = 0;;) {
    const ssize_t count = ::pread(file.get(), piece.data(), piece.size(), offset);
    if (count <= 0) return digest;
    boost::hash_combine(digest, std::hash<std::string_view>()(std::string_view(piece).substr(0, count)));
    offset += count;
  }
}

[[noreturn]] void throw_changed(const Path& path) {
  throw Error(
      Cause::kUnavailable,
      text("{} has changed since the server started; put the old file back, or start the server again", path.string()));
}

}  // namespace

ModelFiles::Stamp ModelFiles::Stamp::of(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return {};
  const auto nanoseconds = [](const timespec& time) {
    return (time.tv_sec % INT32_MAX * 1'000'000'000) + time.tv_nsec;
  };
  return {status.st_dev, status.st_ino, status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
}

bool ModelFiles::File::is_in_place() const {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && status.st_dev == stamp.device && status.st_ino == stamp.inode;
}

// The stamp is taken first, so that a write during the reading shows at the next look.
void ModelFiles::File::require_same_digest() {
  const Stamp now = Stamp::of(*descriptor);
  if (now.size != stamp.size || digest_of(*descriptor) != digest) throw_changed(path);
  stamp = now;
}

void ModelFiles::File::require_same_bytes() {
  if (Stamp::of(*descriptor) != stamp) require_same_digest();
}

ModelFiles::ModelFiles(const Path& model, const std::string& engine) {
  for (const Path& path : paths_of(model, engine)) {
    File& file = files_.emplace_back(path, opened(path));
    file.stamp = Stamp::of(*file.descriptor);
    file.digest = digest_of(*file.descriptor);
  }
}

// The first files stay in the list, since this process has them mapped and hands parts of them to workers.
ModelFiles ModelFiles::reopened() const {
  ModelFiles again = *this;
  for (size_t i = 0; i < files_.size(); ++i) {
    // A write through a mapping may leave the file's times as they were, so the bytes are read whatever those say.
    again.files_[i].require_same_digest();
    if (files_[i].is_replaced || files_[i].is_in_place()) continue;
    File successor = files_[i];
    successor.descriptor = opened(successor.path);
    successor.require_same_bytes();
    again.files_[i].is_replaced = true;
    again.files_.push_back(std::move(successor));
  }
  return again;
}

// After a write even the same bytes will not do: a run may have met the file half written.
void ModelFiles::require_unwritten() {
  for (File& file : files_) {
    if (Stamp::of(*file.descriptor).mtime_ns != file.stamp.mtime_ns) throw_changed(file.path);
    file.require_same_bytes();
  }
}

bool ModelFiles::are_in_place() const {
  return std::ranges::all_of(files_, [](const File& file) { return file.is_replaced || file.is_in_place(); });
}

void ModelFiles::require_in_place() const {
  for (const File& file : files_) {
    if (!file.is_replaced && !file.is_in_place()) throw_changed(file.path);
  }
}

}  // namespace assay::serve
