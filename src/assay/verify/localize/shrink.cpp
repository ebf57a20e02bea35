#include "assay/verify/localize/shrink.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "assay/ir/cut_out.h"
#include "assay/verify/localize/attribution.h"

namespace assay::verify {
namespace {

// A fault that comes and goes would otherwise keep the search going for hours.
constexpr size_t kMostProbes = 1000;

// Those of the part's nodes that the wrong value comes from.
Group ancestors_in(const Mismatch& mismatch) {
  const std::unordered_set inside(std::from_range, mismatch.part.nodes);
  const auto is_outside = [&](const Value& value) { return !inside.contains(value.producer()); };
  const std::unordered_set behind(std::from_range, nodes_behind(std::array{&mismatch.value()}, is_outside));
  Group group = mismatch.part.nodes;
  std::erase_if(group, [&](const Node* node) { return !behind.contains(node); });
  return group;
}

}  // namespace

// This is delta debugging: runs of nodes are taken out, ever shorter ones, as long as the failure stays.
Group shrink(Group nodes, const Group& suspects, const StillFails& still_fails) {
  std::set<Group> tried{nodes};
  Group next_suspects;
  const auto take_if_fails = [&](const Group& group) {
    if (group.empty() || tried.size() > kMostProbes || !tried.insert(group).second) return false;
    std::optional<Group> relevant = still_fails(group);
    if (!relevant) return false;
    nodes = group;
    next_suspects = *std::move(relevant);
    return true;
  };
  take_if_fails(suspects);
  for (size_t length = nodes.size() / 2; length > 0;) {
    bool has_shrunk = false;
    for (size_t end = nodes.size(); end > 0; end -= std::min(end, length)) {
      Group rest = nodes;
      rest.erase(rest.begin() + static_cast<int64_t>(end - std::min(end, length)),
                 rest.begin() + static_cast<int64_t>(end));
      has_shrunk |= take_if_fails(rest);
    }
    if (has_shrunk) take_if_fails(Group(next_suspects));
    if (length > 1 || !has_shrunk) length = std::min(length, nodes.size()) / 2;
  }
  return nodes;
}

Mismatch shrink(const GroupTester& tester, Mismatch mismatch) {
  // A smaller group must account for a fault that is sure, so it needs no resampling.
  const GroupTester quick = tester.without_resampling();
  shrink(mismatch.part.nodes, ancestors_in(mismatch), [&](const Group& group) -> std::optional<Group> {
    std::optional<Mismatch> smaller = quick.test(group).mismatch;
    if (!smaller || !accounts_for(*smaller, mismatch)) return std::nullopt;
    mismatch = *std::move(smaller);
    return ancestors_in(mismatch);
  });
  return mismatch;
}

}  // namespace assay::verify
