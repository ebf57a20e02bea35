#pragma once

#include <optional>

#include "assay/base/written.h"
#include "assay/engines/mapping.h"
#include "assay/io/tensor_file.h"

namespace assay::engines {

// Writes golden vectors in a form that the engine `dump` reads: an archive, or a folder with a file for each tensor and
// its own mapping. It appears whole, at commit(), or not at all.
class DumpWriter {
 public:
  // `format` is "npy" or "bin" for a folder, or empty to go by the path.
  DumpWriter(Path path, const std::string& format, Mapping mapping);

  void add(const std::string& name, const Tensor& tensor);
  void commit();

 private:
  void add_file(const OutputFolder& folder, const std::string& name, const Tensor& stored, StorageLayout form);

  Path path_;
  std::string ending_;
  Mapping given_, written_;
  std::optional<OutputFolder> folder_;
  TakenNames taken_;
  io::TensorSet archive_;
};

}  // namespace assay::engines
