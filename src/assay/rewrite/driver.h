#pragma once

#include "assay/rewrite/rule.h"

namespace assay::rewrite {

// A match that was not rewritten.
struct Remark {
  enum class Kind : uint8_t { kDeclined, kUnchecked, kFailed };

  Kind kind;
  std::string rule, node, reason;
};

struct Log {
  std::map<std::string, int64_t> applied;  // by rule
  int64_t checked = 0;
  std::vector<Remark> remarks;  // on nodes that are still there
};

// Applies the rules until none matches, or for so many sweeps. Each patch is checked first.
Log apply_rules(RewriteContext& context, std::span<const Pass> rules, const Settings& settings,
                const Patch::Allows& allows, int most_sweeps = 32);

}  // namespace assay::rewrite
