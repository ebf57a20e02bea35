#include "assay/base/written.h"

#include <openssl/sha.h>

#include <array>
#include <fstream>
#include <set>
#include <utility>

#include "assay/base/call_files.h"
#include "assay/base/error.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using Kind = OutputFolder::Kind;

constexpr std::string_view kRecord = ".written-by-assay";
constexpr std::string_view kSingleFile = "file";

constexpr std::array kNouns{"a reproducer", "a package", "a set of golden vectors"};

std::string_view name_of(Kind kind) {
  constexpr std::array kNames{"reproducer", "package", "golden-vectors"};
  return kNames.at(std::to_underlying(kind));
}

std::string digest_of(const Path& file) {
  if (is_folder(file)) return "none";
  const Peek peek;
  const Bytes content = Bytes::map(file);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(content.view().data()), content.size(), digest.data());
  std::string hex;
  for (const unsigned char byte : digest) hex += text("{:02x}", byte);
  return hex;
}

// A record is only ever searched for whole lines, so no path is taken from it.
std::string line_for(const Path& folder, const Path& name, std::string_view kind) {
  return text("format=1 kind={} sha256={} name={}", kind, digest_of(folder / name), printable(name.string()));
}

class Record {
 public:
  explicit Record(Path folder) : folder_(std::move(folder)) {
    const Peek peek;
    if (std::error_code ignored; !fs::is_regular_file(folder_ / kRecord, ignored)) return;
    for (const std::string& line : split(Bytes::map(folder_ / kRecord).view(), '\n')) lines_.emplace(trim(line));
  }

  [[nodiscard]] bool has(const Path& name, std::string_view kind) const {
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(folder_ / name, ignored);
    return !lines_.empty() && (fs::is_regular_file(status) || fs::is_directory(status)) &&
           lines_.contains(line_for(folder_, name, kind));
  }

 private:
  Path folder_;
  std::set<std::string> lines_;
};

// Calls `visit` with the relative name of each file, link and empty folder, until it gives false. Hidden entries at the
// top are left out.
template <class Visit>
void walk(const Path& folder, const Visit& visit) {
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::recursive_directory_iterator(); ++entry) {
    if (entry.depth() == 0 && entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
      continue;
    }
    const bool is_leaf = !fs::is_directory(entry->symlink_status()) || fs::is_empty(entry->path());
    if (is_leaf && !visit(entry->path().lexically_relative(folder))) return;
  }
}

// Why the folder must stay as it is. Empty if it may be replaced.
std::string obstacle_in(const Path& folder, Kind kind) {
  if (!is_folder(folder)) return is_there(folder) ? "it is a file" : "";
  std::string obstacle;
  try {
    const Record record(folder);
    walk(folder, [&](const Path& name) {
      if (is_input(folder / name)) {
        obstacle = text("this command reads {} in it", name.string());
      } else if (!record.has(name, name_of(kind))) {
        obstacle = text("it holds more than {} as assay wrote it: {} is new or changed",
                        kNouns.at(std::to_underlying(kind)), name.string());
      }
      return obstacle.empty();
    });
  } catch (const std::runtime_error& error) {
    return error.what();  // What cannot be read may be anybody's.
  }
  return obstacle;
}

Path replaceable(const Path& path, Kind kind) {
  OutputFolder::require_replaceable(path, kind);
  return path;
}

}  // namespace

void record_own_file(const Path& path) {
  const Path folder = "." / path.parent_path();
  if (Record(folder).has(path.filename(), kSingleFile) || fs::is_symlink(folder / kRecord)) return;
  // Other calls may write here at the same time, and an appended line is not lost to them. If this fails, the next call
  // takes the file for the user's.
  std::ofstream(folder / kRecord, std::ios::app) << line_for(folder, path.filename(), kSingleFile) + "\n";
}

bool is_free_or_own(const Path& path) {
  if (std::error_code ignored; !fs::exists(fs::symlink_status(path, ignored))) return true;
  return !is_input(path) && Record("." / path.parent_path()).has(path.filename(), kSingleFile);
}

Path fresh_own_file(const Path& folder, std::string_view name, std::string_view ending, TakenNames& taken) {
  for (;;) {
    Path file = folder / (fresh_file_name(name, taken) + std::string(ending));
    if (claim_on(file) || !is_free_or_own(file)) continue;
    note_output(file, {.is_recorded = true});
    return file;
  }
}

OutputFolder::OutputFolder(const Path& path, Kind kind) : path_(path), kind_(kind), draft_(replaceable(path, kind)) {}

void OutputFolder::commit() {
  const Path record = place_of(kRecord);
  std::set<std::string> lines;
  walk(record.parent_path(),
       [&](const Path& name) { return lines.insert(line_for(record.parent_path(), name, name_of(kind_))).second; });
  write_file(record, join(std::vector(std::from_range, lines), "\n") + "\n");
  require_replaceable(path_, kind_);  // The user may have added to it meanwhile.
  draft_.commit();
}

bool OutputFolder::can_replace(const Path& path, Kind kind) { return obstacle_in(path, kind).empty(); }

void OutputFolder::require_replaceable(const Path& path, Kind kind) {
  const std::string obstacle = obstacle_in(path, kind);
  if (obstacle.empty()) return;
  throw Error(Cause::kBadInput, text("cannot replace {}: {}", path.string(), obstacle),
              "give -o a folder that is new or empty, or move that file away");
}

void OutputFolder::remove(const Path& path, Kind kind) {
  if (!is_folder(path) || !can_replace(path, kind)) return;
  std::error_code ignored;
  for (const Path& entry : list_folder(path)) fs::remove_all(entry, ignored);
  fs::remove(path / kRecord, ignored);
  fs::remove(path, ignored);  // This leaves a folder that still has hidden files.
}

}  // namespace assay
