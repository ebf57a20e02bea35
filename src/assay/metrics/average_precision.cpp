#include "assay/metrics/average_precision.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace assay::metrics {
namespace {

constexpr int64_t kMostOfClass = 100;
constexpr int kRecallLevels = 101;

// Gives the place of the best true box that is still free, or -1. Those that are ignored come last.
int64_t best_match(std::span<const Box> truths, std::span<const double> overlaps, const std::vector<bool>& is_taken,
                   double least) {
  int64_t best = -1;
  for (const auto [index, truth] : std::views::enumerate(truths)) {
    if (is_taken[index] && !truth.is_crowd) continue;
    if (best >= 0 && !truths[best].is_ignored && truth.is_ignored) break;
    if (overlaps[index] < least) continue;
    least = overlaps[index];
    best = index;
  }
  return best;
}

struct RankedHit {
  Hit hit;
  uint32_t example;
};

// The hits are of one class, the highest score first.
double average_precision(std::span<const RankedHit> hits, std::span<const double> weights, double truths,
                         size_t threshold) {
  std::vector<std::pair<double, double>> curve;  // the recall and the precision at each right box
  double right = 0;
  double all = 0;
  for (const auto& [hit, example] : hits) {
    const double weight = weights.empty() ? 1 : weights[example];
    if (weight == 0 || ((hit.ignored >> threshold) & 1) != 0) continue;
    all += weight;
    if (((hit.matched >> threshold) & 1) == 0) continue;
    right += weight;
    curve.emplace_back(right / truths, right / all);
  }
  double sum = 0;
  double best = 0;
  for (int level = kRecallLevels - 1; level >= 0; --level) {
    for (; !curve.empty() && curve.back().first >= level * 0.01; curve.pop_back())
      best = std::max(best, curve.back().second);
    sum += best;
  }
  return sum / kRecallLevels;
}

}  // namespace

double overlap_of(const Box& found, const Box& truth) {
  const double width = std::min(found.right, truth.right) - std::max(found.left, truth.left);
  const double height = std::min(found.bottom, truth.bottom) - std::max(found.top, truth.top);
  if (!(width > 0 && height > 0)) return 0;
  const auto area = [](const Box& box) { return (box.right - box.left) * (box.bottom - box.top); };
  return width * height / (truth.is_crowd ? area(found) : area(found) + area(truth) - (width * height));
}

Tally match_boxes(std::vector<Box> truths, std::vector<Box> found) {
  std::ranges::stable_sort(truths, {}, [](const Box& box) { return std::pair(box.label, box.is_ignored); });
  std::ranges::stable_sort(found, {}, [](const Box& box) { return std::pair(box.label, -box.score); });
  Tally tally;
  for (const Box& truth : truths) {
    if (!truth.is_ignored) tally.sums.emplace_back(truth.label, 1);
  }
  for (const auto of_class :
       found | std::views::chunk_by([](const Box& a, const Box& b) { return a.label == b.label; })) {
    const std::span<const Box> own = std::ranges::equal_range(truths, of_class.front().label, {}, &Box::label);
    std::vector is_taken(kOverlaps, std::vector<bool>(own.size()));
    for (const Box& box : of_class | std::views::take(kMostOfClass)) {
      std::vector<double> overlaps;
      for (const Box& truth : own) overlaps.push_back(overlap_of(box, truth));
      Hit& hit = tally.hits.emplace_back(static_cast<float>(box.score), static_cast<int32_t>(box.label));
      for (size_t t = 0; t < kOverlaps; ++t) {
        const int64_t best =
            best_match(own, overlaps, is_taken[t], 0.5 + (static_cast<double>(t) * ((0.95 - 0.5) / 9)));
        if (best < 0) continue;
        is_taken[t][best] = true;
        (own[best].is_ignored ? hit.ignored : hit.matched) |= 1U << t;
      }
    }
  }
  return tally;
}

Summary average_precisions(std::span<const Tally> tallies) {
  std::vector<const Tally*> ordered;
  for (const Tally& tally : tallies) ordered.push_back(&tally);
  std::ranges::stable_sort(ordered, {}, &Tally::image_id);
  const auto by_class = std::make_shared<std::map<int64_t, std::vector<RankedHit>>>();
  for (const Tally* tally : ordered) {
    for (const Hit& hit : tally->hits) (*by_class)[hit.label].push_back({hit, static_cast<uint32_t>(tally->example)});
  }
  for (std::vector<RankedHit>& hits : *by_class | std::views::values)
    std::ranges::stable_sort(hits, std::greater{}, [](const RankedHit& each) { return each.hit.score; });
  return [tallies, by_class](std::span<const double> weights) {
    std::map<int64_t, double> truths;
    for (const Tally& tally : tallies) {
      const double weight = weights.empty() ? 1 : weights[tally.example];
      for (const auto& [label, count] : tally.sums) {
        if (label >= 0 && weight > 0) truths[label] += weight * count;
      }
    }
    std::vector<double> means(kOverlaps, truths.empty() ? NAN : 0);
    for (const auto& [label, count] : truths) {
      const auto hits = by_class->find(label);
      for (size_t t = 0; t < kOverlaps && hits != by_class->end(); ++t)
        means[t] += average_precision(hits->second, weights, count, t) / static_cast<double>(truths.size());
    }
    return means;
  };
}

}  // namespace assay::metrics
