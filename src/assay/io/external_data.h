#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "assay/base/bytes.h"
#include "assay/base/error.h"

namespace assay::io {

// Where a tensor's bytes are, when not in the model's own file.
struct ExternalPlace {
  std::string location;
  size_t offset = 0;
  std::optional<size_t> length;
};

// By location, what is wrong with each data file that cannot be read.
using Absences = std::map<std::string, Error>;

// Maps a model's data files, each once.
class ExternalFiles {
 public:
  // With `absences`, a file that cannot be read is noted there, and is no error.
  explicit ExternalFiles(const Path& model, Absences* absences = nullptr);

  // A model is untrusted, so the file must lie under the model's folder, or under that of the model's real path
  // (Hugging Face's cache links both into one folder). Gives nothing for a file that was noted in `absences`.
  std::optional<Bytes> read(const ExternalPlace& place, size_t needed);

  // The locations of the files that have been read.
  [[nodiscard]] std::vector<std::string> locations() const;

 private:
  Bytes map(const ExternalPlace& place, size_t needed);
  [[nodiscard]] Path resolve(const std::string& location) const;

  Absences* absences_;
  Path folder_;
  Path real_folder_;
  std::map<std::string, Bytes> files_;
};

}  // namespace assay::io
