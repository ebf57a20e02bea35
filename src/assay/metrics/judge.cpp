#include "assay/metrics/judge.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/metrics/intervals.h"
#include "assay/tensor/elements.h"

namespace assay::metrics {
namespace {

constexpr size_t kKeptBytes = size_t{128} << 20;
constexpr double kMinSamplesToStop = 100, kStopStandardErrors = 4;  // samples, and standard errors
constexpr double kWorstDivergence = 10, kWorstDistortion = 10;

struct Mean {
  double count = 0, sum = 0, squares = 0;

  void add(double value) {
    ++count;
    sum += value;
    squares += value * value;
  }
  [[nodiscard]] double value() const { return sum / count; }
  [[nodiscard]] double error() const {
    return count > 1 ? std::sqrt(std::max(0.0, (squares / count) - (value() * value())) / (count - 1)) : INFINITY;
  }
};

Figure figure_of(const Head& head, const Mean& drops) {
  const double worst = head.measure == Metric::kDivergence ? kWorstDivergence : 1;
  return {head.measure, head.name, std::min(drops.value(), worst),
          drops.count > 1 ? std::min(drops.error(), worst) : drops.error(), head.budget};
}

}  // namespace

double Figure::load(double errors) const {
  return (drop + (errors > 0 ? std::min(errors * error, budget / 2) : 0)) / std::max(budget, 1e-12);
}

const Figure& Accuracy::worst(double errors) const {
  const Figure* worst = &main;
  for (const Figure& head : heads) {
    if (head.load(errors) > worst->load(errors)) worst = &head;
  }
  return *worst;
}

int64_t top_class(const Tensor& scores, int64_t row, int64_t rows) {
  // An image fills a fixed batch with copies of itself, so there may be more rows than the example has.
  std::vector<double> values(std::min(classes_in(scores), scores.size()));
  read(scores, scores.rank() > 0 && scores.dims()[0] == rows ? row * (scores.size() / rows) : 0, values);
  return std::ranges::max_element(values) - values.begin();
}

Judge::Judge(engines::Engine& engine, const Model& model, Examples examples, const Criteria& criteria)
    : engine_(engine),
      model_(model),
      examples_(std::move(examples)),
      criteria_(criteria),
      float_outputs_(examples_.all.size()) {}

std::vector<Tensor> Judge::float_outputs_at(size_t index) {
  if (!float_outputs_[index].empty()) return float_outputs_[index];
  if (!session_) session_ = engine_.load(model_);
  std::vector<Tensor> outputs =
      within(examples_.all[index].name, [&] { return session_->run(examples_.all[index].feeds()); });
  for (Tensor& output : outputs) {
    kept_bytes_ += output.bytes().size();
    if (output.is_array()) output = output.clone();  // Otherwise each cached tensor would keep a memory mapping alive.
  }
  if (kept_bytes_ <= kKeptBytes) float_outputs_[index] = outputs;
  return outputs;
}

// This comes before a quantised model is loaded, since two models' threads in one process get in each other's way.
void Judge::observe() {
  if (std::exchange(has_observed_, true)) return;
  meters_.resize(criteria_.heads.size());
  Progress progress("measuring the float model", std::ssize(examples_.all));
  for (size_t i = 0; i < examples_.all.size(); ++i, progress.advance()) {
    const std::vector<Tensor> truth = float_outputs_at(i);
    for (const auto [head, meter] : std::views::zip(criteria_.heads, meters_)) meter.observe(head.in(truth));
    if (criteria_.has_scores()) float_scores_.push_back(scores_of(i, truth));
    if (!criteria_.task) continue;
    const std::vector<Answer> answers = answers_of(*criteria_.task, truth, examples_.all[i]);
    if (criteria_.task->kind == TaskKind::kDetection) float_answers_[i] = answers;
    if (!criteria_.has_no_labels) add_tallies(i, answers, float_tallies_);
  }
  if (kept_bytes_ <= kKeptBytes) session_.reset();
}

std::vector<Answer> Judge::float_answers_at(size_t index) {
  const auto kept = float_answers_.find(index);
  return kept != float_answers_.end() ? kept->second
                                      : answers_of(*criteria_.task, float_outputs_at(index), examples_.all[index]);
}

void Judge::add_tallies(size_t index, const std::vector<Answer>& answers, std::vector<Tally>& tallies) {
  const Task& task = *criteria_.task;
  const std::vector<Answer> originals = task.has_labels ? answers : float_answers_at(index);
  for (const auto [row, got] : std::views::enumerate(answers))
    tallies.emplace_back(task.tally(task.truth(originals[row], examples_.all[index], row), got)).example = index;
}

void Judge::score_task(std::span<const Tally> tallies, Accuracy& result) {
  constexpr int kDraws = 60;
  const Task& task = *criteria_.task;
  const std::array summaries{task.summarize(std::span(float_tallies_).first(tallies.size())), task.summarize(tallies)};
  const std::vector<Scored> scored =
      bootstrap(summaries, std::span(task.metrics).first(1), tallies.back().example + 1, kDraws);
  const double sign = criteria_.metric == Metric::kDivergence ? -1 : 1;
  result.before = sign * scored[0].scores[0].value;
  result.after = sign * scored[1].scores[0].value;
  auto [drop, error] = scored[1].drops[0];
  if (const double lost = share_of_boxes_lost(std::span(float_tallies_).first(tallies.size()), tallies); lost > 0)
    drop = std::max(drop, lost);
  result.main = {.metric = criteria_.metric,
                 .drop = std::isnan(drop) ? INFINITY : drop,
                 .error = error,
                 .budget = criteria_.budget};
}

std::vector<std::string> Judge::unjudged() {
  observe();
  std::vector<std::string> names;
  if (criteria_.task && std::isnan(criteria_.task->summarize(float_tallies_)({})[0]))
    throw Error(Cause::kBadInput,
                text("the samples give nothing to measure the {} on", criteria_.task->metrics[0].name),
                "give samples in which the model finds something, and check how pictures are prepared");
  if (const double score = criteria_.task ? criteria_.task->summarize(float_tallies_)({})[0] : 0;
      criteria_.task && criteria_.task->is_hopeless(score))
    throw hopeless_error(*criteria_.task, score);
  for (const auto [head, meter] : std::views::zip(criteria_.heads, meters_)) {
    if (!meter.has_values()) names.push_back(head.name);
  }
  return names;
}

std::vector<double> Judge::scores_of(size_t index, const std::vector<Tensor>& outputs) {
  const Example& example = examples_.all[index];
  if (criteria_.metric == Metric::kPython) {
    std::vector<NamedTensor> named;
    for (const auto [value, tensor] : std::views::zip(model_.graph->outputs, outputs))
      named.push_back({value->name, tensor});
    return criteria_.scorer(example, named);
  }
  const Tensor& output = outputs.at(criteria_.labelled);
  std::vector<double> scores;
  for (const auto [row, label] : std::views::enumerate(example.labels)) {
    if (label < 0 || label >= classes_in(output))
      bad_input("{} has the label {}, and the model's classes are 0 to {}", example.name, label,
                classes_in(output) - 1);
    scores.push_back(top_class(output, row, example.rows) == label ? 1 : 0);
  }
  return scores;
}

Accuracy Judge::accuracy_of(const Model& model, bool may_stop) {
  observe();
  return accuracy_of(*engine_.load(model), may_stop);
}

Accuracy Judge::accuracy_of(engines::Session& session, bool may_stop) {
  observe();
  Progress progress("measuring accuracy", std::ssize(examples_.all));
  // The user's function sees all the outputs, and decides alone.
  const auto heads = std::span(criteria_.heads).first(criteria_.scorer ? 0 : criteria_.heads.size());
  std::vector<Mean> drops(heads.size());
  Mean before;
  // With few samples no answer may change by luck. The variance starts with one changed answer, so that the standard
  // error is never 0.
  Mean lost{.squares = criteria_.metric == Metric::kTop1 ? 1.0 : 0.0};
  Accuracy result;
  std::vector<Tally> tallies;
  for (const auto& [index, example] : std::views::enumerate(examples_.all)) {
    const std::vector<Tensor> outputs = within(example.name, [&] { return session.run(example.feeds()); });
    const std::vector<Tensor> truth = heads.empty() ? std::vector<Tensor>() : float_outputs_at(index);
    result = {.main = {.metric = criteria_.metric, .budget = criteria_.budget},
              .samples = result.samples + example.rows};
    for (const auto [head, meter, mean] : std::views::zip(heads, meters_, drops)) {
      for (const double drop : meter.drops(head.measure, head.in(truth), head.in(outputs), example.rows))
        mean.add(drop);
      const Figure& figure = result.heads.emplace_back(figure_of(head, mean));
      if (head.measure == criteria_.metric && (result.main.head.empty() || figure.drop > result.main.drop))
        result.main = figure;
    }
    if (criteria_.task) {
      add_tallies(index, answers_of(*criteria_.task, outputs, example), tallies);
      // A task's score is computed anew from all samples, so that is done only now and then.
      const auto done = static_cast<size_t>(index) + 1;
      if (done == examples_.all.size() ||
          (may_stop && std::has_single_bit(done) && static_cast<double>(done) >= kMinSamplesToStop))
        score_task(tallies, result);
    } else if (criteria_.has_scores()) {
      for (const auto [was, is] : std::views::zip(float_scores_[index], scores_of(index, outputs))) {
        before.add(was);
        lost.add(was - is);
      }
      const double unit = criteria_.scorer && before.sum != 0 ? std::abs(before.value()) : 1;
      result.main.drop = lost.value() / unit;
      result.main.error = lost.error() / unit;
      result.before = before.value();
      result.after = before.value() - lost.value();
    } else {
      result.before = criteria_.metric == Metric::kDivergence ? 0 : 1;
      result.after = result.before - result.main.drop;
    }
    const Figure& worst = result.worst();
    if (may_stop && static_cast<double>(result.samples) >= kMinSamplesToStop &&
        worst.drop - (kStopStandardErrors * worst.error) > worst.budget)
      break;
    progress.advance();
  }
  return result;
}

double Judge::distortion_of(const Model& model, size_t count) {
  observe();
  const auto session = engine_.load(model);
  Mean squares;
  for (const auto& [index, example] : std::views::enumerate(examples_.all | std::views::take(count)))
    squares.add(squared_distortion_at(index, within(example.name, [&] { return session->run(example.feeds()); })));
  return std::sqrt(squares.value());
}

double Judge::squared_distortion_at(size_t index, const std::vector<Tensor>& outputs) {
  observe();
  const Example& example = examples_.all[index];
  const std::vector<Tensor> truth = criteria_.heads.empty() ? std::vector<Tensor>() : float_outputs_at(index);
  double sum = 0;
  for (const auto [head, meter] : std::views::zip(criteria_.heads, meters_)) {
    // Each drop is brought to the scale of the cosine's, which is half a squared error.
    const double weight = 2 * usual_budget(Metric::kCosine) / usual_budget(head.measure);
    for (const double drop : meter.drops(head.measure, head.in(truth), head.in(outputs), example.rows))
      sum += weight * drop;
  }
  if (criteria_.task) {
    for (const auto [original, got] :
         std::views::zip(float_answers_at(index), answers_of(*criteria_.task, outputs, example)))
      sum += criteria_.task->distance(original, got);
  }
  constexpr double kWorst = kWorstDistortion * kWorstDistortion;
  return std::isnan(sum) ? kWorst : std::clamp(sum / static_cast<double>(example.rows), 0.0, kWorst);
}

}  // namespace assay::metrics
