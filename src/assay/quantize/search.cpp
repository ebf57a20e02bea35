#include "assay/quantize/search.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"

namespace assay::quantize {
namespace {

constexpr size_t kMostPruned = 12;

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

bool passes(const Accuracy& accuracy, double budget) {
  return accuracy.drop + std::min(accuracy.error, budget / 2) <= budget;
}

Choice fewest_in_float(const Choice& plain, std::span<const Sensitivity> ranked, Writer& writer, Judge& judge,
                       double budget) {
  std::optional<Choice> found;
  Choice nearest = plain;
  const auto is_enough = [&](const Layers& kept) {
    Choice choice{plain.quantized, kept};
    std::erase_if(choice.quantized, [&](const Layer* layer) { return std::ranges::contains(kept, layer); });
    choice.accuracy = judge.accuracy_of(writer.write(choice.quantized), budget);
    if (nearest.accuracy.drop > budget && choice.accuracy.drop < nearest.accuracy.drop) nearest = choice;
    if (passes(choice.accuracy, budget)) found = choice;
    return passes(choice.accuracy, budget);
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
  if (!found) return nearest;

  // The last is needed, and one before it may not be.
  const Layers kept = found->kept;
  for (size_t i = kept.size() <= kMostPruned ? kept.size() - 1 : 0; i-- > 0;) {
    Layers fewer = found->kept;
    std::erase(fewer, kept[i]);
    is_enough(fewer);
  }
  return *found;
}

}  // namespace assay::quantize
