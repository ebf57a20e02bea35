#pragma once

#include "assay/metrics/data.h"

namespace assay::metrics {

// Finds the file that labels a picture, among files with the pictures' names and another ending.
class LabelFiles {
 public:
  // They are in the folder that --labels names. Without that they are in the folder `usual` beside one that is called
  // images, and text files may also lie beside their pictures.
  LabelFiles(const DataOptions& data, std::string usual, std::string ending);

  // Empty if the picture has none.
  [[nodiscard]] Path of(const Path& picture) const;

  // Whether any of the examples has one. Throws if none has, and a folder was named.
  [[nodiscard]] bool label_any(const Examples& examples) const;

 private:
  Path root_, folder_;
  std::string usual_, ending_;
};

}  // namespace assay::metrics
