#include "assay/rewrite/rule.h"

#include <algorithm>

namespace assay::rewrite {
namespace {

std::vector<Rule>& registry() {
  static std::vector<Rule> rules;
  return rules;
}

}  // namespace

Register::Register(std::initializer_list<Rule> rules) {
  registry().append_range(rules);
  std::ranges::sort(registry(), {}, [](const Rule& rule) { return std::pair(rule.rank, rule.name); });
}

const std::vector<Rule>& all_rules() { return registry(); }

}  // namespace assay::rewrite
