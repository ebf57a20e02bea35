#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "assay/engines/descriptor.h"

// What the releases of an engine support, from the table in its descriptor.
namespace assay::lint {

struct Table {
  // "*" stands for any.
  using Types = std::set<std::string, std::less<>>;

  struct Release {
    std::string version;
    int64_t oldest_opset = 0, newest_opset = 0, ir_version = 0;  // 0 for no limit
    std::map<std::string, Types> operators;

    // Whether the release has the operator for `dtype`, or for any type if that is undefined.
    [[nodiscard]] bool takes(const std::string& op, DType dtype = DType::kUndefined) const;
  };

  std::string title;
  std::string source;
  std::vector<Release> releases;  // oldest first

  // The index of the last release that is no newer than `version`, by major and minor number; else of the oldest.
  [[nodiscard]] size_t index_for(const std::string& version) const;
};

// Throws if the engine has no table of operators.
const Table& table_of(const std::string& engine);

// "10.3.0" is {10, 3}. None if it is no version.
std::optional<std::pair<int64_t, int64_t>> numbers_in(const std::string& version);

}  // namespace assay::lint
