#include "assay/base/call_files.h"

#include <sys/stat.h>

#include <map>
#include <mutex>

#include "assay/base/error.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

using Identity = std::pair<dev_t, ino_t>;

// None unless the path leads to a regular file.
std::optional<Identity> identity_of(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return Identity(status.st_dev, status.st_ino);
}

// A link is followed even if it leads to no file yet, since another output may be written there.
Path resolved(Path path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, ignored); ++links)
    path = path.parent_path() / fs::read_symlink(path, ignored);
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

// The same for each spelling of a path, but a link at its end is not followed.
Path entry_of(const Path& path) { return resolved("." / path.parent_path()) / path.filename(); }

// Paths by the file that they lead to.
class FileSet {
 public:
  void add(const Identity& identity, const Path& path) { paths_[identity] = path; }

  // The system reuses the number of a deleted file, so the path must still lead to it.
  [[nodiscard]] const Path* find(const std::optional<Identity>& identity) const {
    const auto found = identity ? paths_.find(*identity) : paths_.end();
    return found != paths_.end() && identity_of(found->second) == identity ? &found->second : nullptr;
  }

 private:
  std::map<Identity, Path> paths_;
};

struct Files {
  std::mutex mutex;
  FileSet inputs, replaced;
  std::map<Path, Claim> claims;  // by entry_of()
  std::map<Path, Path> targets;  // each claimed path, by where it leads
};

Files& files() {
  static Files all;
  return all;
}

thread_local int peeks = 0;

std::string way_out(const std::string& flag) {
  return flag.empty() ? "choose another place for the output" : text("give {} another path", flag);
}

[[noreturn]] void replaces_input(const Path& output, const Path& input, const std::string& flag) {
  throw Error(Cause::kBadInput,
              text("writing {} would replace {}an input of this command", output.string(),
                   output == input ? "" : input.string() + ", "),
              way_out(flag));
}

}  // namespace

void note_input(const Path& path) {
  const std::optional<Identity> identity = peeks == 0 ? identity_of(path) : std::nullopt;
  if (!identity) return;
  const std::scoped_lock lock(files().mutex);
  files().inputs.add(*identity, path);
  if (const Path* output = files().replaced.find(identity))
    replaces_input(*output, path, files().claims[entry_of(*output)].flag);
}

bool is_input(const Path& path) {
  const std::scoped_lock lock(files().mutex);
  return files().inputs.find(identity_of(path)) != nullptr;
}

void note_output(const Path& path, const Claim& claim) {
  const std::optional<Identity> identity = identity_of(path);
  const std::scoped_lock lock(files().mutex);
  if (const Path* input = files().inputs.find(identity); input != nullptr && !claim.is_update)
    replaces_input(path, *input, claim.flag);
  const auto [other, is_new] = files().targets.emplace(resolved(path), path);
  if (!is_new) {
    const std::string& first = files().claims[entry_of(other->second)].flag;
    throw Error(Cause::kBadInput,
                text("{} would be written twice: for {}, and for {}", path.string(), first, claim.flag),
                way_out(claim.flag));
  }
  files().claims[entry_of(path)] = claim;
  if (identity && !claim.is_update) files().replaced.add(*identity, path);
}

std::optional<Claim> claim_on(const Path& path) {
  const std::scoped_lock lock(files().mutex);
  const auto found = files().claims.find(entry_of(path));
  return found != files().claims.end() ? std::optional(found->second) : std::nullopt;
}

void require_not_input(const Path& path) {
  const Claim claim = claim_on(path).value_or(Claim());
  const std::scoped_lock lock(files().mutex);
  if (const Path* input = files().inputs.find(identity_of(path)); input != nullptr && !claim.is_update)
    replaces_input(path, *input, claim.flag);
}

Peek::Peek() { ++peeks; }
Peek::~Peek() { --peeks; }

}  // namespace assay
