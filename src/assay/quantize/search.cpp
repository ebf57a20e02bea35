#include "assay/quantize/search.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "assay/base/progress.h"

namespace assay::quantize {
namespace {

constexpr size_t kMostPruned = 12;
// The first of several choices to pass is often a lucky one, and it has yet to pass on other samples. So it must pass
// by this many standard errors.
constexpr double kMargin = 2;

// A weight is heavy if it is more than this share of all.
constexpr double kHeavyShare = 0.25;

double bytes_of(const Layers& layers) {
  double bytes = 0;
  for (const Value* weight : std::set(std::from_range, layers | std::views::transform(&Layer::weight)))
    bytes += static_cast<double>(weight->constant()->bytes().size());
  return bytes;
}

Choice first_that_suffice(const Layers& all, std::span<const Sensitivity> ranked, Writer& writer, Judge& judge) {
  std::optional<Choice> found;
  std::vector<Choice> tried;
  const auto is_enough = [&](const Layers& kept) {
    Choice& choice = tried.emplace_back(all, kept);
    std::erase_if(choice.quantized, [&](const Layer* layer) { return std::ranges::contains(kept, layer); });
    choice.accuracy = judge.accuracy_of(writer.write(choice.quantized), true);
    if (choice.accuracy.passes(kMargin)) found = choice;
    return choice.accuracy.passes(kMargin);
  };
  const auto is_too_few = [&](size_t count) {
    return !is_enough({std::from_range, ranked.first(count) | std::views::transform(&Sensitivity::layer)});
  };
  const size_t most = ranked.size() - 1;
  size_t too_few = 0;
  size_t enough = std::min<size_t>(1, most);
  while (enough > too_few && is_too_few(enough)) too_few = std::exchange(enough, std::min(2 * enough, most));
  while (enough > too_few + 1) {
    const size_t middle = (too_few + enough) / 2;
    (is_too_few(middle) ? too_few : enough) = middle;
  }
  if (!found) {
    is_enough({});
    return std::ranges::min(tried, {}, [](const Choice& choice) {
      return std::pair(std::max(choice.accuracy.worst().load(), 1.0), choice.kept.size());
    });
  }

  // The search has shown that the last kept layer is needed. Try quantising each of the others again.
  const Layers kept = found->kept;
  for (size_t i = kept.size() <= kMostPruned ? kept.size() - 1 : 0; i-- > 0;) {
    Layers fewer = found->kept;
    std::erase(fewer, kept[i]);
    is_enough(fewer);
  }
  return *found;
}

}  // namespace

std::vector<Sensitivity> rank(const Layers& layers, Writer& writer, Judge& judge, size_t samples) {
  Progress progress("ranking the nodes", std::ssize(layers));
  std::vector<Sensitivity> ranked;
  for (const Layer* layer : layers) {
    ranked.push_back({layer, judge.distortion_of(writer.write({&layer, 1}), samples)});
    progress.advance();
  }
  std::ranges::stable_sort(ranked, std::greater{}, &Sensitivity::distortion);
  return ranked;
}

Choice fewest_in_float(const Layers& all, std::span<const Sensitivity> ranked, Writer& writer, Judge& judge) {
  Choice fewest = first_that_suffice(all, ranked, writer, judge);
  // One heavy weight in float, such as a table of embeddings, costs more than many light ones.
  const auto is_light = [&, total = bytes_of(all)](const Layer* layer) {
    return bytes_of({layer}) <= kHeavyShare * total;
  };
  if (!fewest.accuracy.passes(kMargin) || std::ranges::all_of(fewest.kept, is_light)) return fewest;
  std::vector reordered(std::from_range, ranked);
  std::ranges::stable_partition(reordered, is_light, &Sensitivity::layer);
  const Choice lighter = first_that_suffice(all, reordered, writer, judge);
  return lighter.accuracy.passes(kMargin) && bytes_of(lighter.kept) < bytes_of(fewest.kept) ? lighter : fewest;
}

}  // namespace assay::quantize
