#include "assay/quantize/holdout.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "assay/base/text.h"

namespace assay::quantize {
namespace {

constexpr size_t kMinExamplesToSplit = 20, kEnoughSearchExamples = 500;

}  // namespace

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

Split split_for_search(const Data& data, bool can_be_scored) {
  if (!data.is_held_out) return {data.holdout, {}};
  const size_t count = data.holdout.all.size();
  const size_t half = can_be_scored && count < kMinExamplesToSplit ? 0 : (count + 1) / 2;
  Split split{data.holdout.part(0, half), data.holdout.part(half)};
  if (can_be_scored && half < kEnoughSearchExamples) split.steering.all.append_range(data.calibration.all);
  return split;
}

}  // namespace assay::quantize
