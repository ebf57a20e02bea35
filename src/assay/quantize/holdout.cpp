#include "assay/quantize/holdout.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "assay/base/text.h"

namespace assay::quantize {
namespace {

constexpr size_t kFewestToHalve = 20, kEnoughToSteer = 500;

}  // namespace

void drop_calibrated(Data& data, std::vector<Finding>& findings) {
  const std::set<size_t> seen(std::from_range, data.calibration.all | std::views::transform(&Example::hash));
  const auto is_seen = [&](const Example& example) { return seen.contains(example.hash); };
  data.is_held_out = !std::ranges::all_of(data.holdout.all, is_seen);
  const int64_t rows = data.holdout.rows();
  if (!data.is_held_out || std::erase_if(data.holdout.all, is_seen) == 0) return;
  findings.push_back({.rule = Rule::kSamplesUnused,
                      .severity = Severity::kNote,
                      .message = text("the drop is not measured on {} of --holdout that --data has too",
                                      counted(rows - data.holdout.rows(), "sample"))});
}

Split split_for_search(const Data& data, bool can_be_scored) {
  if (!data.is_held_out) return {data.holdout, {}};
  const size_t count = data.holdout.all.size();
  const size_t half = can_be_scored && count < kFewestToHalve ? 0 : (count + 1) / 2;
  Split split{data.holdout.part(0, half), data.holdout.part(half)};
  if (can_be_scored && half < kEnoughToSteer) split.steering.all.append_range(data.calibration.all);
  return split;
}

}  // namespace assay::quantize
