#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/metrics/tasks.h"
#include "assay/tensor/elements.h"

namespace assay::metrics {
namespace {

class Regression : public Task {
 public:
  Regression(std::vector<double> origins, std::vector<double> units, size_t stride)
      : origins_(std::move(origins)), units_(std::move(units)), stride_(stride) {
    metrics = {{.name = "r2", .is_share = false}, {"rmse", true, false}, {"mae", true, false}};
  }

  [[nodiscard]] Answer answer(const std::vector<Tensor>& results, const Example& example, int64_t row) const override {
    return {.values = numbers_of(row_of(results.at(outputs[0]), example, row))};
  }

  [[nodiscard]] Tally tally(const Answer& truth, const Answer& got) const override {
    const bool fits = truth.values.size() == got.values.size();
    if (!fits && has_labels)
      bad_input("the model gives {} for a sample, and its label has {}", counted(std::ssize(got.values), "value"),
                truth.values.size());
    std::vector<double> sums(kSums * origins_.size());
    for (size_t i = 0; i < truth.values.size(); ++i) {
      if (!std::isfinite(truth.values[i])) continue;
      const size_t column = i / stride_ % origins_.size();
      const double value = truth.values[i] - origins_[column];
      const double error = fits ? got.values[i] - truth.values[i] : INFINITY;
      for (const auto [index, term] :
           std::views::enumerate(std::array{1.0, value, value * value, error * error, std::abs(error)}))
        sums[(kSums * column) + index] += term;
    }
    Tally tally;
    for (const auto [place, sum] : std::views::enumerate(sums)) tally.sums.emplace_back(place, sum);
    return tally;
  }

  // Each is the mean over the columns, as in scikit-learn.
  [[nodiscard]] Summary summarize(std::span<const Tally> tallies) const override {
    return summary_of_totals(tallies, [columns = origins_.size()](std::span<const double> totals) {
      std::vector<double> scores(3);
      for (const auto sums : totals | std::views::chunk(kSums) | std::views::take(columns)) {
        const double spread = sums[2] - (sums[1] * sums[1] / sums[0]);
        scores[0] += spread > 1e-12 * sums[2] ? 1 - (sums[3] / spread) : static_cast<double>(sums[3] == 0);
        scores[1] += std::sqrt(sums[3] / sums[0]);
        scores[2] += sums[4] / sums[0];
      }
      for (double& score : scores) score /= static_cast<double>(columns);
      return scores;
    });
  }

  [[nodiscard]] double loss(const Tally& tally) const override { return summarize({&tally, 1})({})[1]; }

  [[nodiscard]] double distance(const Answer& original, const Answer& got) const override {
    if (original.values.size() != got.values.size()) return INFINITY;
    double sum = 0;
    for (size_t i = 0; i < got.values.size(); ++i) {
      if (std::isfinite(original.values[i]))
        sum += std::pow((original.values[i] - got.values[i]) / units_[i / stride_ % units_.size()], 2);
    }
    return sum / static_cast<double>(std::max<size_t>(got.values.size(), 1));
  }

  [[nodiscard]] std::string describe(const Answer& answer) const override {
    std::vector<std::string> parts;
    for (const double value : answer.values) parts.push_back(text("{:.4g}", value));
    return parts.size() <= 4 ? join(parts, ", ") : "";
  }

 private:
  // For each column: the count, the sum and the squares of the true values, and the squared and the absolute errors.
  static constexpr size_t kSums = 5;

  [[nodiscard]] Answer label(const Example& example, int64_t row) const override {
    if (example.cells.empty()) return {.values = target_of(example, row)};
    const std::optional<double> amount = parse_number(example.cells.at(row));
    if (!amount) bad_input("its label is \"{}\", which is no number", example.cells.at(row));
    return {.values = {*amount}};
  }

  // A typical value of each column. Sums are taken about it, so that a large offset costs no digits.
  std::vector<double> origins_;
  std::vector<double> units_;  // how far each column's values lie from that
  size_t stride_;              // from one column to the next
};

}  // namespace

std::shared_ptr<Task> regression_task(const Clues& clues) {
  constexpr int64_t kMostColumns = 64;
  const std::vector<size_t> arrays = clues.arrays();
  if (arrays.empty()) return nullptr;
  const size_t output = std::ranges::max(arrays, {}, [&](size_t each) { return is_float(clues.first(each).dtype()); });
  const Tensor& first = clues.first(output);
  const int64_t size = first.size() / clues.batch();
  const bool is_fixed =
      std::ranges::all_of(clues.results, [&](const auto& results) { return results[output].dims() == first.dims(); });
  // The channels of a larger output may have different units, so its shortest axis gives the columns.
  const Dims dims = clues.row_dims(output);
  int64_t columns = is_fixed && size > 0 && size <= kMostColumns ? size : 1;
  int64_t stride = 1;
  if (const auto shortest = std::ranges::min_element(dims);
      is_fixed && size > kMostColumns && *shortest <= 2 * kMostColumns) {
    columns = *shortest;
    stride = count_of(dims, (shortest - dims.begin()) + 1, std::ssize(dims));
  }
  std::vector<double> origins(columns);
  for (int64_t column = 0; column < columns && size > 0; ++column) origins[column] = number_at(first, column * stride);
  std::ranges::replace_if(origins, [](double origin) { return !std::isfinite(origin); }, 0);
  std::vector<double> units(columns);
  for (const std::vector<Tensor>& results : clues.results) {
    for (const auto [i, value] : std::views::enumerate(numbers_of(results[output]))) {
      const int64_t column = i / stride % columns;
      if (std::isfinite(value)) units[column] = std::max(units[column], std::abs(value - origins[column]));
    }
  }
  std::ranges::replace(units, 0, 1);
  const auto task = std::make_shared<Regression>(origins, units, stride);
  task->outputs = {output};
  task->has_labels = clues.examples.all[0].target || !clues.examples.all[0].cells.empty();
  task->reading = text("{} has {}", clues.name(output), counted(size, "amount"));
  return task;
}

}  // namespace assay::metrics
