#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace assay {

using Path = std::filesystem::path;

// Read-only bytes that keep their owner alive: a string, a buffer or a mapped file.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string content);
  Bytes(std::string_view view, std::shared_ptr<const void> owner) : view_(view), owner_(std::move(owner)) {}

  // Maps a file. What cannot be mapped, such as a pipe, is read.
  static Bytes map(const Path& path);

  // They take no memory.
  static Bytes zeros(size_t size);

  [[nodiscard]] std::string_view view() const { return view_; }
  [[nodiscard]] size_t size() const { return view_.size(); }

  // `inner` must lie within view().
  [[nodiscard]] Bytes part(std::string_view inner) const;

  // The file that these bytes are mapped from, if any, and where they start in it.
  [[nodiscard]] const Path* file() const;
  [[nodiscard]] size_t file_offset() const;

 private:
  struct Mapping;

  std::string_view view_;
  std::shared_ptr<const void> owner_;
  const Mapping* mapping_ = nullptr;
};

}  // namespace assay
