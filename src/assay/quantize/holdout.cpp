#include "assay/quantize/holdout.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "assay/base/text.h"

namespace assay::quantize {

void drop_calibrated(Data& data, const Table& saved, bool has_own_set, std::vector<Finding>& findings) {
  std::set<size_t> seen = saved.sample_hashes;
  seen.insert_range(data.calibration.all | std::views::transform(&Example::hash));
  Examples fresh{.named_classes = data.holdout.named_classes};
  for (const Example& example : data.holdout.all) {
    if (seen.insert(example.hash).second) fresh.all.push_back(example);
  }
  // A table that does not say which samples made it may have had any of those of --data.
  const bool may_have_calibrated = saved.samples > 0 && saved.sample_hashes.empty() && !has_own_set;
  data.is_held_out = !fresh.all.empty() && !may_have_calibrated;
  const int64_t dropped = data.holdout.rows() - fresh.rows();
  if (!data.is_held_out || dropped == 0) return;
  data.holdout = std::move(fresh);
  findings.push_back({.rule = Rule::kSamplesUnused,
                      .severity = Severity::kNote,
                      .message = text("the drop is not measured on {} that also calibrated, or that came twice",
                                      counted(dropped, "sample"))});
}

}  // namespace assay::quantize
