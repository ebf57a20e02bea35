#include "assay/quantize/judge.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"

namespace assay::quantize {
namespace {

constexpr size_t kKeptBytes = size_t{128} << 20;
constexpr double kFewestToStop = 100, kSurelyAbove = 4;  // samples, and standard errors
constexpr double kLeastChance = 1e-4;                    // A rounded probability may be 0.
constexpr double kWorstDivergence = 10;

bool holds_floats(const Tensor& tensor) { return tensor.is_array() && is_float(tensor.dtype()) && tensor.size() > 0; }
double sum_of(std::span<const double> values) { return std::ranges::fold_left(values, 0.0, std::plus{}); }

// The values for one of an example's rows. All, if the tensor has no axis for those.
std::vector<double> row_of(const Tensor& tensor, int64_t row, int64_t rows) {
  if (tensor.rank() == 0 || tensor.dims()[0] != rows) return numbers_of(tensor);
  std::vector<double> values(tensor.size() / rows);
  read(tensor, row * std::ssize(values), values);
  return values;
}

// Without the axes of size 1 that follow it.
int64_t classes_in(const Tensor& tensor) {
  const auto last = std::ranges::find_last_if(tensor.dims(), [](int64_t size) { return size > 1; });
  return last.empty() || tensor.rank() == 0 || (last.begin() == tensor.dims().begin() && tensor.rank() > 1)
             ? 1
             : last.front();
}

const Tensor& first_floats(const std::vector<Tensor>& outputs) {
  const auto found = std::ranges::find_if(outputs, holds_floats);
  if (found != outputs.end()) return *found;
  throw Error(Cause::kBadInput, "the model gives no floats by which to measure it",
              "give assay.quantize a metric of your own, or cut the model with `assay inspect --to`");
}

bool are_chances(std::span<const double> values) {
  return std::ranges::min(values) >= 0 && std::abs(sum_of(values) - 1) < 0.05;
}

double cosine_of(std::span<const double> a, std::span<const double> b) {
  double ab = 0;
  double aa = 0;
  double bb = 0;
  for (const auto [x, y] : std::views::zip(a, b)) {
    if (!std::isfinite(x)) continue;
    ab += x * y;
    aa += x * x;
    bb += y * y;
  }
  if (aa == 0 && bb == 0) return 1;
  const double cosine = ab / std::sqrt(aa * bb);
  return std::isfinite(cosine) ? cosine : 0;
}

std::vector<double> chances_of(std::span<const double> values, bool are_logits) {
  std::vector<double> chances(std::from_range, values);
  const double top = std::ranges::max(values);
  for (double& each : chances) each = are_logits ? std::exp(each - top) : std::max(each, 0.0);
  for (const double sum = sum_of(chances); double& each : chances)
    each = (each / sum) + (kLeastChance / static_cast<double>(values.size()));
  return chances;
}

// Kullback and Leibler's, as a mean over the distributions along the last axis.
double divergence_of(std::span<const double> a, std::span<const double> b, int64_t classes) {
  double sum = 0;
  for (const auto [first, second] : std::views::zip(a | std::views::chunk(classes), b | std::views::chunk(classes))) {
    const bool are_logits = !are_chances(first);
    for (const auto [p, q] : std::views::zip(chances_of(first, are_logits), chances_of(second, are_logits)))
      sum += p * std::log(p / q);
  }
  return std::isfinite(sum) ? sum * static_cast<double>(classes) / static_cast<double>(a.size()) : kWorstDivergence;
}

}  // namespace

Judge::Judge(engines::Engine& engine, const Model& model, const Examples& examples)
    : engine_(engine),
      model_(model),
      examples_(examples),
      truths_(examples.all.size()),
      float_scores_(examples.all.size()) {}

std::vector<Tensor> Judge::truth_at(size_t index) {
  if (!truths_[index].empty()) return truths_[index];
  if (!session_) session_ = engine_.load(model_);
  std::vector<Tensor> outputs =
      within(examples_.all[index].name, [&] { return session_->run(examples_.all[index].feeds()); });
  for (Tensor& output : outputs) {
    kept_bytes_ += output.bytes().size();
    if (output.is_array()) output = output.clone();  // Else each would hold a mapping.
  }
  if (kept_bytes_ <= kKeptBytes) truths_[index] = outputs;
  return outputs;
}

Metric Judge::choose_metric(std::optional<Metric> asked, std::vector<Finding>& findings) {
  if (asked == Metric::kPython) {
    scorer_ = python_scorer();
    return metric_ = Metric::kPython;
  }
  const Tensor output = first_floats(truth_at(0));
  const int64_t classes = classes_in(output);
  const auto is_labelled = [](const Example& example) { return !example.labels.empty(); };
  std::string obstacle;
  if (const auto bare = std::ranges::find_if_not(examples_.all, is_labelled); bare != examples_.all.end()) {
    obstacle = text("{} has no label", bare->name);
  } else if (classes < 2 || (output.size() != classes && output.size() != classes * output.dims()[0])) {
    obstacle = text("the output is {}, which is not a score for each class", output.type_text());
  } else if (examples_.named_classes > 0 && examples_.named_classes != classes) {
    obstacle = text("the labels name {} classes, and the model has {}", examples_.named_classes, classes);
  }
  const std::string help = "name the folders by the classes' numbers, or give those with --labels";
  if (asked == Metric::kTop1 && !obstacle.empty())
    throw Error(Cause::kBadInput, "top-1 cannot be measured: " + obstacle, help);
  if (asked == Metric::kDivergence && classes < 2)
    bad_input("the output is {}, which holds no distribution; use --metric cosine", output.type_text());
  if (!asked && !obstacle.empty() && std::ranges::any_of(examples_.all, is_labelled))
    findings.push_back({.rule = "labels-unused",
                        .severity = Severity::kWarning,
                        .message = "top-1 is not measured: " + obstacle,
                        .help = help});
  const bool gives_chances = classes > 1 && are_chances(std::span<const double>(numbers_of(output)).first(classes));
  const Metric without_labels = gives_chances ? Metric::kDivergence : Metric::kCosine;
  metric_ = asked.value_or(obstacle.empty() ? Metric::kTop1 : without_labels);
  if (metric_ != Metric::kTop1) return metric_;

  // A model that guesses loses nothing by being quantised.
  const size_t count = std::min<size_t>(examples_.all.size(), 200);
  double right = 0;
  for (size_t i = 0; i < count; ++i) right += scores_of(i, truth_at(i))[0] / static_cast<double>(count);
  if (const double chance = 1 / static_cast<double>(classes); count >= 20 && right < chance + (0.1 * (1 - chance))) {
    throw Error(Cause::kBadInput, text("the float model gets only {:.1f}% of the labels right", 100 * right),
                "check the classes' order, and --mean, --std, --range and --bgr; or use --metric cosine");
  }
  return metric_;
}

std::vector<double> Judge::scores_of(size_t index, const std::vector<Tensor>& outputs) {
  const Example& example = examples_.all[index];
  if (metric_ == Metric::kPython) {
    std::vector<NamedTensor> named;
    for (const auto [value, tensor] : std::views::zip(model_.graph->outputs, outputs))
      named.push_back({value->name, tensor});
    return scorer_(example, named);
  }
  std::vector<double> scores(example.rows, 1);
  if (metric_ == Metric::kTop1) {
    const Tensor& output = first_floats(outputs);
    for (const auto [row, label] : std::views::enumerate(example.labels)) {
      std::vector<double> values = row_of(output, row, example.rows);
      values.resize(classes_in(output));  // An image fills a fixed batch with copies of itself.
      if (label < 0 || label >= std::ssize(values))
        bad_input("{} has the label {}, and the model's classes are 0 to {}", example.name, label, values.size() - 1);
      scores[row] = std::ranges::max_element(values) - values.begin() == label ? 1 : 0;
    }
    return scores;
  }
  for (const auto [truth, output] : std::views::zip(truth_at(index), outputs)) {
    if (!holds_floats(truth)) continue;
    for (const auto [row, score] : std::views::enumerate(scores)) {
      const std::vector<double> a = row_of(truth, row, example.rows);
      const std::vector<double> b =
          truth.dims() == output.dims() ? row_of(output, row, example.rows) : std::vector<double>(a.size(), NAN);
      score = std::min(score, metric_ == Metric::kCosine ? cosine_of(a, b) : -divergence_of(a, b, classes_in(truth)));
    }
    if (metric_ == Metric::kDivergence) break;
  }
  return scores;
}

Accuracy Judge::accuracy_of(const Model& model, double hopeless) {
  const bool needs_float = metric_ == Metric::kTop1 || metric_ == Metric::kPython;
  // First, since two models' threads in one process get in each other's way.
  if (float_scores_[0].empty()) {
    Progress progress("measuring the float model", std::ssize(examples_.all));
    for (size_t i = 0; i < examples_.all.size(); ++i, progress.advance()) {
      float_scores_[i] = needs_float ? scores_of(i, truth_at(i))
                                     : std::vector<double>(examples_.all[i].rows, metric_ == Metric::kCosine ? 1 : 0);
      if (!needs_float && kept_bytes_ <= kKeptBytes) truth_at(i);
    }
  }
  const auto session = engine_.load(model);
  Progress progress("measuring accuracy", std::ssize(examples_.all));
  Accuracy result;
  double count = 0;
  double before = 0;
  double after = 0;
  // With few samples no answer may change, which does not prove that none does.
  double squares = metric_ == Metric::kTop1 ? 1 : 0;
  for (const auto& [index, example] : std::views::enumerate(examples_.all)) {
    const std::vector<Tensor> outputs = within(example.name, [&] { return session->run(example.feeds()); });
    for (const auto [was, is] : std::views::zip(float_scores_[index], scores_of(index, outputs))) {
      ++count;
      before += was;
      after += is;
      squares += (was - is) * (was - is);
    }
    const double drop = (before - after) / count;
    const double unit = metric_ == Metric::kPython && before != 0 ? std::abs(before) / count : 1;
    const double error =
        count > 1 ? std::sqrt(std::max(0.0, (squares / count) - (drop * drop)) / (count - 1)) : INFINITY;
    result = {before / count, after / count, drop / unit, error / unit, result.samples + example.rows};
    if (count >= kFewestToStop && result.drop - (kSurelyAbove * result.error) > hopeless) break;
    progress.advance();
  }
  return result;
}

double Judge::distortion_of(const Model& model, size_t count) {
  count = std::min(count, examples_.all.size());
  for (size_t i = 0; i < count && kept_bytes_ <= kKeptBytes; ++i) truth_at(i);
  const auto session = engine_.load(model);
  double squares = 0;
  for (size_t i = 0; i < count; ++i) {
    double worst = 0;
    for (const auto [truth, output] : std::views::zip(truth_at(i), session->run(examples_.all[i].feeds()))) {
      if (holds_floats(truth))
        worst = std::max(worst, truth.dims() == output.dims() ? std::min(relative_distance(truth, output), 10.0) : 1);
    }
    squares += worst * worst;
  }
  return std::sqrt(squares / static_cast<double>(count));
}

}  // namespace assay::quantize
