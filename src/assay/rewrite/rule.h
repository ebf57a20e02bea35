#pragma once

#include "assay/rewrite/patch.h"

namespace assay::rewrite {

struct Settings {
  int64_t fold_limit = int64_t{1} << 20;  // by how many bytes one folded node may enlarge the file
};

// What lasts while the rules go once through a graph, in order.
struct Sweep {
  const Settings& settings;
  std::unordered_map<std::string, Value*> seen;  // for a rule to find an earlier twin by
};

struct Pass {
  std::string_view name;
  std::string_view doc;
  // The operators of the node that ends a match; none for any.
  std::vector<std::string_view> roots;
  // True if the patch is to be made. A near match gives its reason with Patch::decline().
  bool (*propose)(const Node&, Patch&, Sweep&);
  int rank = 1;  // lower ones are tried first
  // The patch is the reference's own result, or the very same node, so a check would compare a thing with itself.
  bool is_evident = false;
  // The patch is made also where it cannot be checked.
  bool is_needed = false;
};

// A file makes its rules known by defining one of these.
struct Register {
  Register(std::initializer_list<Pass> rules);
};

// In the order in which they are tried.
const std::vector<Pass>& all_passes();

}  // namespace assay::rewrite
