#include "assay/rewrite/rule.h"

#include <algorithm>

namespace assay::rewrite {
namespace {

std::vector<Pass>& registry() {
  static std::vector<Pass> rules;
  return rules;
}

}  // namespace

Register::Register(std::initializer_list<Pass> rules) {
  registry().append_range(rules);
  std::ranges::sort(registry(), {}, [](const Pass& rule) { return std::pair(rule.rank, rule.name); });
}

const std::vector<Pass>& all_passes() { return registry(); }

}  // namespace assay::rewrite
