#pragma once

#include "assay/rewrite/patch.h"

namespace assay::rewrite {

struct Settings {
  int64_t fold_limit = int64_t{1} << 20;  // by how many bytes one folded node may enlarge the file
  bool keeps_repairs = false;
};

// State that lasts for one pass of the rules over a graph.
struct Sweep {
  const Settings& settings;
  std::unordered_map<std::string, Value*> seen;  // lets a rule find an earlier equivalent value
};

struct Pass {
  std::string_view name;
  std::string_view doc;
  // The operators of the node that ends a match; none for any.
  std::vector<std::string_view> roots;
  // True if the patch is to be made. A near match gives its reason with Patch::decline().
  bool (*propose)(const Node&, Patch&, Sweep&);
  int rank = 1;  // lower ones are tried first
  // Set if the patch is the reference's own result or an identical node, so that a check would prove nothing.
  bool skips_check = false;
  // Set if the patch is to be applied even when it cannot be checked.
  bool allows_unchecked = false;
};

// A source file registers its rules by defining a static Register.
struct Register {
  Register(std::initializer_list<Pass> rules);
};

// In the order in which they are tried.
const std::vector<Pass>& all_passes();

}  // namespace assay::rewrite
