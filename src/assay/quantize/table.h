#pragma once

#include <set>

#include "assay/quantize/calibration.h"

namespace assay::quantize {

// What calibration has found. It holds for every target and method. docs/guides/quantize.md describes its file.
struct Table {
  std::string model;      // a hash of its operators and weights
  std::string subgraphs;  // the same for its subgraphs, if it has any; a table of 0.1.0 measured nothing in them
  int64_t samples = 0;
  std::set<size_t> sample_hashes;  // of every sample that contributed; a table of 0.1.0 has none
  ChannelsOf channels;
  std::optional<Gains> gains;  // none if the model was not equalised
  Histograms tensors;          // with those gains
  Histograms originals;        // of the model as it was given, for an engine's calibration cache

  // Returns an empty table if there is no such file. Throws if the file is for another model.
  static Table open(const Path& path, const Model& source);
  void save(const Path& path) const;
};

}  // namespace assay::quantize
