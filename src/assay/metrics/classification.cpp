#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/metrics/gauge.h"
#include "assay/metrics/tasks.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::metrics {
namespace {

class Classification : public Task {
 public:
  // With 0 classes the output is the class itself, and with 1 it is the score of the second of two.
  Classification(size_t output, int64_t classes, bool is_probability, bool is_labelled)
      : classes_(classes), is_probability_(is_probability) {
    outputs = {output};
    has_labels = is_labelled;
    metrics = {{.name = "top1", .is_counted = true}};
    if (has_labels && classes > kTop) metrics.push_back({.name = "top5", .is_counted = true});
    if (has_labels) metrics.push_back({.name = "f1", .is_counted = true});
    if (!has_labels && classes > 0) metrics.push_back({.name = "divergence", .is_loss = true, .is_share = false});
  }

  [[nodiscard]] Answer answer(const std::vector<Tensor>& results, const Example& example, int64_t row) const override {
    const std::vector<double> values = numbers_of(row_of(results.at(outputs[0]), example, row));
    Answer found{.width = std::max<int64_t>(classes_, 2)};
    for (const double value : classes_ <= 1 ? values : std::vector<double>()) {
      if (classes_ == 0) found.classes.push_back(value >= 0 && value < kMostClasses ? std::llround(value) : -1);
      if (classes_ == 1) found.values.insert(found.values.end(), {is_probability_ ? 1 - value : 0, value});
    }
    if (classes_ > 1) found.values = values;
    for (const auto scores : found.values | std::views::chunk(found.width)) {
      const bool has_nan = std::ranges::any_of(scores, [](double score) { return std::isnan(score); });
      found.classes.push_back(has_nan ? -1 : std::ranges::max_element(scores) - scores.begin());
    }
    return found;
  }

  [[nodiscard]] Tally tally(const Answer& truth, const Answer& got) const override {
    const auto count = static_cast<double>(truth.classes.size());
    Tally tally{{{kAnswers, count}}};
    if (truth.classes.size() != got.classes.size()) {
      if (has_labels)
        bad_input("the model gives {} for a sample, which has one label", counted(std::ssize(got.classes), "answer"));
      tally.sums.emplace_back(kDivergences, INFINITY);
      return tally;
    }
    tally.sums.emplace_back(
        kRight, std::ranges::count(std::views::zip_transform(std::equal_to{}, truth.classes, got.classes), true));
    if (!has_labels) {
      if (!truth.values.empty())
        tally.sums.emplace_back(kDivergences, count * divergence(truth.values, got.values, truth.width));
      return tally;
    }
    const int64_t label = truth.classes[0];
    const int64_t said = got.classes[0];
    // Of equal scores the first counts as the higher, as it does for the top class.
    int64_t above = 0;
    for (const auto [index, score] : std::views::enumerate(got.values))
      above += score > got.values[label] || (score == got.values[label] && index < label) ? 1 : 0;
    if (said >= 0 && above < kTop) tally.sums.emplace_back(kInTop, 1);
    tally.sums.emplace_back(kByClass + (2 * label), 1);
    if (said >= 0) tally.sums.emplace_back(kByClass + (2 * said), 1);
    if (said == label) tally.sums.emplace_back(kByClass + (2 * label) + 1, 2);
    return tally;
  }

  [[nodiscard]] Summary summarize(std::span<const Tally> tallies) const override {
    return summary_of_totals(tallies, [this](std::span<const double> totals) {
      std::vector<double> scores{totals[kRight] / totals[kAnswers]};
      if (has_labels && classes_ > kTop) scores.push_back(totals[kInTop] / totals[kAnswers]);
      double sum = 0;
      double present = 0;
      for (size_t i = kByClass; i + 1 < totals.size(); i += 2) {
        if (totals[i] == 0) continue;
        sum += totals[i + 1] / totals[i];
        ++present;
      }
      if (has_labels) scores.push_back(sum / present);
      if (!has_labels && classes_ > 0) scores.push_back(totals[kDivergences] / totals[kAnswers]);
      return scores;
    });
  }

  [[nodiscard]] double distance(const Answer& original, const Answer& got) const override {
    if (classes_ > 0) return logit_distance(original.values, got.values, original.width);
    return original.classes == got.classes ? 0 : 1;
  }

  [[nodiscard]] bool is_hopeless(double score) const override {
    const double chance = classes_ > 0 ? 1 / static_cast<double>(std::max<int64_t>(classes_, 2)) : 0;
    return has_labels && score < chance + (0.1 * (1 - chance));
  }

  [[nodiscard]] std::string describe(const Answer& answer) const override {
    std::vector<std::string> names;
    for (const int64_t each : answer.classes) names.push_back(std::to_string(each));
    return "class " + abridge(names);
  }

 private:
  // The places of the totals. Each class has two: how often it is the label or the answer, and twice how often both.
  static constexpr int64_t kAnswers = 0, kRight = 1, kInTop = 2, kDivergences = 3, kByClass = 4;
  static constexpr int64_t kTop = 5;
  static constexpr double kMostClasses = 1 << 20;

  [[nodiscard]] Answer label(const Example& example, int64_t row) const override {
    if (example.labels.empty()) bad_input("it has no label, and other samples have one");
    const int64_t given = example.labels.at(row);
    const int64_t most = classes_ > 0 ? std::max<int64_t>(classes_, 2) : std::llround(kMostClasses);
    if (given < 0 || given >= most)
      throw Error(
          Cause::kBadInput, text("its label is {}, and the model's classes are 0 to {}", given, most - 1),
          "a label or a folder that is a number is taken for the class of that number; names are numbered in order");
    return {.classes = {given}};
  }

  int64_t classes_;
  bool is_probability_;
};

// Whether there are labels, and some of them are fractions or several numbers for a sample.
bool has_amounts(const Examples& examples) {
  const auto is_amount = [](double value) { return value != std::floor(value) || value < 0; };
  return std::ranges::any_of(examples.all, [&](const Example& example) {
    const std::vector<double> target = example.target ? target_of(example, 0) : std::vector<double>();
    return (target.size() > 1 && !one_hot_class(target)) || std::ranges::any_of(target, is_amount) ||
           std::ranges::any_of(example.cells,
                               [&](const std::string& cell) { return is_amount(parse_number(cell).value_or(0)); });
  });
}

bool has_labels_of_two_classes(const Examples& examples) {
  return std::ranges::all_of(examples.all, [](const Example& example) {
    if (example.target) return target_of(example, 0) == std::vector{0.0} || target_of(example, 0) == std::vector{1.0};
    return !example.cells.empty() && (example.cells[0] == "0" || example.cells[0] == "1");
  });
}

// How surely an output holds classes or their scores, from 0 for not at all.
int fitness_of(size_t output, const Clues& clues) {
  const Dims dims = clues.row_dims(output);
  const Tensor& tensor = clues.first(output);
  if (tensor.size() == 0) return 0;
  if (!is_float(tensor.dtype())) return dims.size() <= 1 ? 1 : 0;
  const Node* last = clues.last_node(output);
  const bool is_named = clues.is_named(output, {"logit", "class", "prob"});
  if (dims.empty())
    return clues.is_asked || is_named || has_labels_of_two_classes(clues.examples) ||
                   (last != nullptr && last->is("Sigmoid"))
               ? 2
               : 0;
  if (is_named || (last != nullptr && last->op_type.contains("Softmax"))) return 4;
  return dims.size() == 1 || clues.is_asked ? 3 : 0;
}

}  // namespace

std::shared_ptr<Task> classification_task(const Clues& clues) {
  const std::vector<size_t> arrays = clues.arrays();
  if (arrays.empty() || (!clues.is_asked && has_amounts(clues.examples))) return nullptr;
  const size_t output = std::ranges::max(arrays, {}, [&](size_t each) { return fitness_of(each, clues); });
  if (fitness_of(output, clues) == 0) return nullptr;
  const Dims dims = clues.row_dims(output);
  int64_t classes = dims.empty() ? 1 : dims.back();
  if (!is_float(clues.first(output).dtype())) classes = 0;
  const bool is_probability = std::ranges::all_of(clues.results, [&](const std::vector<Tensor>& results) {
    const Statistics values = statistics_of(results[output]);
    return values.min >= 0 && values.max <= 1;
  });
  // Folders need not be classes.
  const int64_t named = clues.examples.named_classes;
  const bool is_labelled =
      !clues.examples.all[0].labels.empty() && (named == 0 || classes == 0 || named == std::max<int64_t>(classes, 2));
  // After a Sigmoid each class is a decision of its own.
  const Node* last = clues.last_node(output);
  const bool are_apart = classes > 1 && !is_labelled && last != nullptr && last->is("Sigmoid");
  const auto task = std::make_shared<Classification>(output, are_apart ? 1 : classes, is_probability, is_labelled);
  task->reading = text("{} has {}{}", clues.name(output),
                       classes == 0 ? "the class" : text("the scores of {} classes", std::max<int64_t>(classes, 2)),
                       are_apart ? ", each of which is a yes or a no" : "");
  return task;
}

}  // namespace assay::metrics
