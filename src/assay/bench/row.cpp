#include "assay/bench/row.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace assay::bench {
namespace {

// Two starts of one engine may differ by this much in every round.
constexpr double kLeastDifference = 1.03;

double sum_of(std::span<const double> values) { return std::ranges::fold_left(values, 0.0, std::plus{}); }

double value_in(const Round& round, Metric metric, int64_t batch) {
  constexpr std::array kShares{0.5, 0.9, 0.99, 1.0};
  const auto count = static_cast<double>(round.latencies.size());
  if (metric == Metric::kThroughput) return count * static_cast<double>(batch) / round.seconds;
  if (metric == Metric::kCpu) return round.cpu / round.seconds;
  if (metric == Metric::kMean) return 1e3 * sum_of(round.latencies) / count;
  return 1e3 * percentile(round.latencies, kShares.at(std::to_underlying(metric)));
}

struct Moments {
  double mean, variance_of_mean;
};

Moments moments_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = sum_of(values) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, squares / (count - 1) / count};
}

std::vector<double> logs_of(std::span<const double> values) {
  return {std::from_range, values | std::views::transform([](double value) { return std::log(value); })};
}

// Approximates the two-sided 99% critical value of Student's t, to within 3%.
double critical_t(size_t freedom) {
  constexpr std::array kFew{63.7, 9.92, 5.84, 4.60, 4.03};
  return freedom <= kFew.size() ? kFew.at(freedom - 1) : 2.576 + (6.5 / static_cast<double>(freedom));
}

}  // namespace

int64_t Row::runs() const {
  int64_t count = 0;
  for (const Round& round : rounds) count += std::ssize(round.latencies);
  return count;
}

double Row::first_token_ms() const {
  std::vector<double> all;
  for (const Round& round : rounds) all.append_range(round.first_tokens);
  return all.empty() ? 0 : 1e3 * median_of(all);
}

double percentile(std::span<const double> sorted, double share) {
  const auto rank = static_cast<size_t>(std::ceil((share * static_cast<double>(sorted.size())) - 1e-9));
  return sorted[std::max<size_t>(rank, 1) - 1];
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return percentile(values, 0.5);
}

double cost_of(double value, Metric metric) { return metric == Metric::kThroughput ? 1 / value : value; }

Figure figure_of(const Row& row, Metric metric) {
  Figure figure;
  if (metric >= Metric::kLoad) {
    const std::array starts{&row.load_times, &row.first_latencies, &row.memory_peaks};
    figure.series = *starts.at(std::to_underlying(metric) - std::to_underlying(Metric::kLoad));
    for (double& value : figure.series) value *= metric == Metric::kMemory ? 1 : 1e3;
    figure.value = median_of(figure.series);
  } else {
    Round all;
    for (const Round& round : row.rounds) {
      if (!round.latencies.empty()) figure.series.push_back(value_in(round, metric, row.work->batch));
      all.latencies.append_range(round.latencies);
      std::ranges::inplace_merge(all.latencies, all.latencies.end() - std::ssize(round.latencies));
      all.seconds += round.seconds;
      all.cpu += round.cpu;
    }
    figure.value = value_in(all, metric, row.work->batch);
  }
  figure.low = std::min(figure.value, std::ranges::min(figure.series));
  figure.high = std::max(figure.value, std::ranges::max(figure.series));
  return figure;
}

// This is a t-test on logarithms, since noise slows a run by a factor.
bool is_significantly_higher(std::span<const double> a, std::span<const double> b, double least, bool are_paired) {
  const size_t count = std::min(a.size(), b.size());
  if (count < 2) return false;
  std::vector<double> first = logs_of(a);
  Moments other = moments_of(logs_of(b));
  if (are_paired && a.size() == b.size()) {
    for (size_t i = 0; i < count; ++i) first[i] -= std::log(b[i]);
    other = {0, 0};
  }
  const Moments own = moments_of(first);
  const double gap = own.mean - other.mean;
  return gap > std::log(least) &&
         gap > critical_t(count - 1) * std::sqrt(own.variance_of_mean + other.variance_of_mean);
}

bool is_significantly_worse(const Row& a, const Row& b, Metric metric) {
  const bool is_inverse = metric == Metric::kThroughput;
  return is_significantly_higher(figure_of(is_inverse ? b : a, metric).series,
                                 figure_of(is_inverse ? a : b, metric).series, kLeastDifference, true);
}

void rank(std::span<Row* const> rows, Metric metric) {
  std::vector<Row*> eligible(std::from_range, rows);
  std::erase_if(eligible, [](const Row* row) {
    return !row->is_timed() || has_errors(row->findings) ||
           std::ranges::contains(row->findings, Rule::kOverloaded, &Finding::rule);
  });
  // What could not be judged may be wrong, so it does not win against what is right.
  if (std::ranges::contains(eligible, Check::kOk, &Row::check))
    std::erase_if(eligible, [](const Row* row) { return row->check == Check::kIncomplete; });
  if (eligible.empty() || rows.size() < 2) return;
  const auto cost = [&](const Row* row) { return cost_of(figure_of(*row, metric).value, metric); };
  Row* best = std::ranges::min(eligible, {}, cost);
  best->ranking = Ranking::kFastest;
  for (Row* row : eligible) {
    row->slowdown = cost(row) / cost(best);
    if (row == best) continue;
    row->ranking = is_significantly_worse(*row, *best, metric) ? Ranking::kSlower : Ranking::kTie;
    if (row->ranking == Ranking::kTie) best->ranking = Ranking::kTie;
  }
}

}  // namespace assay::bench
