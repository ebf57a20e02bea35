#include "assay/metrics/search.h"

#include <algorithm>
#include <utility>

namespace assay::metrics {

Selection fewest_that_suffice(std::span<const size_t> ranked,
                              const std::function<Accuracy(const std::vector<size_t>&)>& measure) {
  constexpr size_t kMostPruned = 12;
  std::optional<Selection> found;
  std::vector<Selection> tried;
  const auto is_enough = [&](const std::vector<size_t>& items) {
    const Selection& selection = tried.emplace_back(items, measure(items));
    if (selection.accuracy.passes(kSearchMargin)) found = selection;
    return selection.accuracy.passes(kSearchMargin);
  };
  const auto is_too_few = [&](size_t count) { return !is_enough({std::from_range, ranked.first(count)}); };
  size_t too_few = 0;
  size_t enough = std::min<size_t>(1, ranked.size());
  while (enough > too_few && is_too_few(enough)) too_few = std::exchange(enough, std::min(2 * enough, ranked.size()));
  while (enough > too_few + 1) {
    const size_t middle = (too_few + enough) / 2;
    (is_too_few(middle) ? too_few : enough) = middle;
  }
  if (!found) {
    is_enough({});
    return std::ranges::min(tried, {}, [](const Selection& each) {
      return std::pair(std::max(each.accuracy.worst().load(), 1.0), each.items.size());
    });
  }

  // The search has shown that the last item is needed.
  const std::vector<size_t> items = found->items;
  for (size_t i = items.size() <= kMostPruned ? items.size() - 1 : 0; i-- > 0;) {
    std::vector<size_t> fewer = found->items;
    std::erase(fewer, items[i]);
    is_enough(fewer);
  }
  return *found;
}

}  // namespace assay::metrics
