#include "assay/io/external_data.h"

#include <algorithm>
#include <ranges>

#include "assay/base/error.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

bool lies_under(const Path& path, const Path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

ExternalFiles::ExternalFiles(const Path& model, Absences* absences) : absences_(absences) {
  std::error_code ignored;  // A pipe has no folder, and its data files are then reported as missing.
  folder_ = fs::weakly_canonical(fs::absolute(model).parent_path(), ignored);
  real_folder_ = fs::weakly_canonical(fs::absolute(model), ignored).parent_path();
  if (real_folder_.empty()) real_folder_ = folder_;
}

Path ExternalFiles::resolve(const std::string& location) const {
  for (const Path& folder : {folder_, real_folder_}) {
    std::error_code error;
    const Path path = fs::weakly_canonical(folder / location, error);
    if (error) continue;
    if (!lies_under(path, folder_) && !lies_under(path, real_folder_)) {
      throw Error(Cause::kBadInput, text("its data file \"{}\" lies outside the model's folder", location),
                  "keep a model's data files beside it, under relative names");
    }
    if (fs::is_regular_file(path, error)) return path;
  }
  throw Error(Cause::kBadInput, text("its data file \"{}\" is missing", location),
              text("the model keeps its weights in that file; copy it into {}", folder_.string()));
}

std::optional<Bytes> ExternalFiles::read(const ExternalPlace& place, size_t needed) {
  try {
    return map(place, needed);
  } catch (const Error& error) {
    if (absences_ == nullptr) throw;
    absences_->emplace(place.location, error);
    return std::nullopt;
  }
}

std::vector<std::string> ExternalFiles::locations() const { return {std::from_range, files_ | std::views::keys}; }

Bytes ExternalFiles::map(const ExternalPlace& place, size_t needed) {
  auto found = files_.find(place.location);
  if (found == files_.end()) found = files_.emplace(place.location, Bytes::map(resolve(place.location))).first;
  const Bytes& file = found->second;

  const size_t length = place.length.value_or(needed);
  if (place.offset > file.size() || length > file.size() - place.offset) {
    const bool is_pointer = file.view().starts_with("version https://git-lfs");
    throw Error(Cause::kBadInput,
                text("its data file \"{}\" is {}: it has {} bytes, and {} are needed from offset {}", place.location,
                     is_pointer ? "a Git LFS pointer" : "cut off", file.size(), length, place.offset),
                is_pointer ? "run `git lfs pull`" : "copy or download that file again");
  }
  return file.part(file.view().substr(place.offset, length));
}

}  // namespace assay::io
