#include "assay/metrics/label_files.h"

#include <algorithm>

#include "assay/base/call_files.h"
#include "assay/base/error.h"
#include "assay/base/files.h"

namespace assay::metrics {

LabelFiles::LabelFiles(const DataOptions& data, std::string usual, std::string ending)
    : root_(data.holdout.empty() ? data.inputs.path : data.holdout),
      folder_(data.labels),
      usual_(std::move(usual)),
      ending_(std::move(ending)) {}

Path LabelFiles::of(const Path& picture) const {
  const Path named = Path(picture).replace_extension(ending_);
  std::vector<Path> places;
  if (!folder_.empty()) places = {folder_ / named.lexically_relative(root_), folder_ / named.filename()};
  if (folder_.empty()) {
    std::string whole = std::filesystem::absolute(named).lexically_normal();
    constexpr std::string_view kImages = "/images/";
    if (const size_t at = whole.rfind(kImages); at != std::string::npos)
      places.emplace_back(whole.replace(at, kImages.size(), "/" + usual_ + "/"));
    if (ending_ == ".txt") places.push_back(named);
  }
  const auto found =
      std::ranges::find_if(places, [](const Path& place) { return is_there(place) && !is_folder(place); });
  return found != places.end() ? *found : Path();
}

bool LabelFiles::label_any(const Examples& examples) const {
  if (!folder_.empty() && !is_folder(folder_)) return false;
  const auto labelled =
      std::ranges::find_if(examples.all, [&](const Example& example) { return !of(example.file).empty(); });
  if (labelled == examples.all.end()) {
    if (folder_.empty()) return false;
    const Path first = Path(examples.all[0].file).filename();
    bad_input("{} has no {} for {}, nor for the next pictures", folder_.string(),
              Path(first).replace_extension(ending_).string(), first.string());
  }
  // The others are then no strays among the samples.
  for (const Path& file :
       list_folder(of(labelled->file).parent_path().empty() ? "." : of(labelled->file).parent_path())) {
    if (ending_of(file) == ending_) note_input(file);
  }
  return true;
}

}  // namespace assay::metrics
