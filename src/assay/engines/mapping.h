#pragma once

#include <map>
#include <string>

#include "assay/engines/storage_layout.h"

namespace assay::engines {

// A dump's folder may hold its own mapping, under this name.
inline constexpr std::string_view kOwnMapping = "mapping.toml";

// That file, or an empty path if the folder has none.
Path own_mapping(const Path& folder);

// Where a dump has each of the model's tensors, and in what form. docs/reference/devices.md describes the file.
struct Mapping {
  StorageLayout defaults;
  std::map<std::string, StorageLayout> tensors;  // by the model's name

  static Mapping load(const Path& path);
  [[nodiscard]] std::string to_toml() const;

  // A default holds for each tensor that it can: a layout and its padding for those of its rank, a type for floats.
  [[nodiscard]] StorageLayout form_of(const std::string& name, const Type& type) const;
};

}  // namespace assay::engines
