#include "assay/metrics/task.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/error.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::metrics {

Summary summary_of_totals(std::span<const Tally> tallies,
                          std::function<std::vector<double>(std::span<const double>)> scores) {
  constexpr int64_t kFewestTotals = 8;
  int64_t count = kFewestTotals;
  for (const Tally& tally : tallies) {
    for (const int64_t place : tally.sums | std::views::keys) count = std::max(count, place + kFewestTotals);
  }
  return [tallies, count, scores = std::move(scores)](std::span<const double> weights) {
    std::vector<double> totals(count);
    for (const Tally& tally : tallies) {
      const double weight = weights.empty() ? 1 : weights[tally.example];
      for (const auto& [place, amount] : tally.sums) totals[place] += weight != 0 ? weight * amount : 0;
    }
    return scores(totals);
  };
}

Answer Task::truth(const Answer& original, const Example& example, int64_t row) const {
  return has_labels ? within(example.name, [&] { return label(example, row); }) : as_label(original);
}

double Task::loss(const Tally& tally) const {
  const double score = summarize({&tally, 1})({})[0];
  if (std::isnan(score)) return 0;
  return metrics[0].is_loss ? score : 1 - score;
}

bool Task::is_hopeless(double score) const {
  constexpr double kLeastShare = 0.02;
  if (!has_labels) return false;
  if (!metrics[0].is_share) return !metrics[0].is_loss && score < 0;
  return (metrics[0].is_loss ? 1 - score : score) < kLeastShare;
}

Error hopeless_error(const Task& task, double score) {
  const MetricInfo& metric = task.metrics[0];
  return {Cause::kBadInput,
          text("the model's own {} against the labels is {:.3g}{}, which is no better than a guess", metric.name,
               metric.is_share ? 100 * score : score, metric.is_share ? "%" : ""),
          "check --task, the form of the labels and their classes, and how the inputs are prepared"};
}

double share_of_boxes_lost(std::span<const Tally> original, std::span<const Tally> copy) {
  constexpr double kFewest = 8;
  const auto confident = [](std::span<const Tally> tallies) {
    return static_cast<double>(std::ranges::count_if(tallies | std::views::transform(&Tally::hits) | std::views::join,
                                                     [](const Hit& hit) { return hit.score >= kConfident; }));
  };
  const double before = confident(original);
  const double after = confident(copy);
  return before >= kFewest && 2 * after < before ? 1 - (after / before) : 0;
}

Tensor Task::row_of(const Tensor& output, const Example& example, int64_t row) const {
  const int64_t batch = batch_of(example);
  if (!output.is_array() || !is_numeric(output.dtype()))
    bad_input("{}: an output is no array of numbers", example.name);
  if (output.rank() > 0 && output.dims()[0] == batch)
    return take_along(output, 0, Dims{row}).reshaped({output.dims().begin() + 1, output.dims().end()});
  if (batch == 1) return output;
  bad_input("{}: the output is {}, which has no row for each of {}", example.name, output.type_text(),
            counted(batch, "sample"));
}

std::vector<Answer> answers_of(const Task& task, const std::vector<Tensor>& results, const Example& example) {
  std::vector<Answer> answers;
  answers.reserve(example.rows);
  for (int64_t row = 0; row < example.rows; ++row) answers.push_back(task.answer(results, example, row));
  return answers;
}

std::vector<double> target_of(const Example& example, int64_t row) {
  if (!example.target) bad_input("it has no label, and other samples have one");
  const Tensor all = example.target();
  std::vector<double> values(all.size() / example.rows);
  read(all, row * std::ssize(values), values);
  return values;
}

double relative_square_error(std::span<const double> original, std::span<const double> got) {
  if (original.size() != got.size()) return 1;
  double error = 0;
  double size = 0;
  for (const auto [x, y] : std::views::zip(original, got)) {
    if (!std::isfinite(x)) continue;
    error += (x - y) * (x - y);
    size += x * x;
  }
  return size > 0 ? error / size : error;
}

double logit_distance(std::span<const double> original, std::span<const double> got, int64_t classes) {
  constexpr double kLeastProbability = 1e-3;
  constexpr double kMaskedLogit = -1e9;
  if (original.size() != got.size()) return INFINITY;
  if (original.empty()) return 0;
  double total = 0;
  for (const auto [a, b] : std::views::zip(original | std::views::chunk(classes), got | std::views::chunk(classes))) {
    const bool takes_logarithm = are_probabilities(a);
    double sum = 0;
    double squares = 0;
    for (const auto [x, y] : std::views::zip(a, b)) {
      if (!(x > kMaskedLogit)) continue;
      const double change =
          takes_logarithm ? std::log((std::abs(y) + kLeastProbability) / (x + kLeastProbability)) : y - x;
      sum += change;
      squares += change * change;
    }
    total += squares - (sum * sum / static_cast<double>(classes));
  }
  return total / static_cast<double>(original.size());
}

}  // namespace assay::metrics
