#pragma once

#include <map>
#include <optional>
#include <string>

#include "assay/base/bytes.h"

namespace assay::io {

// Where a tensor's bytes are, when not in the model's own file.
struct ExternalPlace {
  std::string location;
  size_t offset = 0;
  std::optional<size_t> length;
};

// Maps a model's data files, each once.
class ExternalFiles {
 public:
  explicit ExternalFiles(const Path& model);

  // A model is untrusted, so the file must lie under the model's folder, or under that of the model's real path
  // (Hugging Face's cache links both into one folder).
  Bytes read(const ExternalPlace& place, size_t needed);

 private:
  [[nodiscard]] Path resolve(const std::string& location) const;

  Path folder_;
  Path real_folder_;
  std::map<std::string, Bytes> files_;
};

}  // namespace assay::io
