#pragma once

#include "assay/quantize/quantize.h"

// The options of `quantize`, read and checked.
namespace assay::quantize {

// An option that is unset is chosen later, from the model and the data.
struct Settings {
  explicit Settings(const Options& options);

  const engines::EngineDescriptor& engine;  // that --target names
  Target target;
  std::optional<engines::CalibrationCache> cache;  // if one is to be written
  std::string cache_version;
  std::optional<Mode> mode;
  std::optional<Method> method;
  std::optional<bool> has_seven_bits;
};

// The nodes that --exclude names. Throws for a pattern that matches none.
Nodes excluded_in(const Model& model, const Model& source, const std::vector<std::string>& patterns);

}  // namespace assay::quantize
