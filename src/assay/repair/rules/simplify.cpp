#include <algorithm>

#include "assay/repair/rule.h"
#include "assay/rewrite/rule.h"

// The passes of `optimize` know many other spellings. A node that is gone, or merged rightly, cannot be wrong.
namespace assay::repair {
namespace {

constexpr int kMostPasses = 64;

bool simplify(Draft& d) {
  const std::vector<rewrite::Pass>& passes = rewrite::all_passes();
  if (d.form >= std::ssize(passes) || d.output() == nullptr) return false;
  const rewrite::Pass& pass = passes[d.form];
  const rewrite::Settings settings;
  rewrite::Sweep sweep{settings};
  const auto is_root = [&](std::string_view op_type) { return d.node.is(op_type); };
  return !pass.skips_check && (pass.roots.empty() || std::ranges::any_of(pass.roots, is_root)) &&
         pass.propose(d.node, d.patch, sweep);
}

const Register kSimplify{{.name = "simplify",
                          .text = "dropped or merged, as `assay optimize` would",
                          .write = simplify,
                          .forms = kMostPasses,
                          .rank = 0}};

}  // namespace
}  // namespace assay::repair
