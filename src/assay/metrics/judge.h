#pragma once

#include <cmath>

#include "assay/engines/engine.h"
#include "assay/metrics/data.h"
#include "assay/metrics/gauge.h"
#include "assay/metrics/task.h"

namespace assay::metrics {

// A score for each of an example's rows, or one for all. More is better.
using Scorer = std::function<std::vector<double>(const Example&, std::span<const NamedTensor> outputs)>;

// A scorer that calls the user's Python function, through the socket on standard input.
Scorer python_scorer();

// The mean loss of accuracy over the samples. It is a fraction, except for the KL divergence, which is in nats, and the
// spectral distance, in dB.
struct Figure {
  Metric metric = Metric::kCosine;
  std::string head;  // empty for the labels and for the user's function
  double drop = 0;
  double error = 0;  // its standard error, from the differences on each sample
  double budget = 0;

  static constexpr double kZ95 = 1.96;
  [[nodiscard]] double low() const { return drop - (kZ95 * error); }
  [[nodiscard]] double high() const { return drop + (kZ95 * error); }
  // (drop + min(errors · error, budget / 2)) / budget. Up to 1 passes.
  [[nodiscard]] double load(double errors = 0) const;
};

struct Accuracy {
  Figure main;  // in the chosen metric; of several heads, the worst
  double before = 0, after = 0;
  std::vector<Figure> heads;
  int64_t samples = 0;

  // The figure with the highest load.
  [[nodiscard]] const Figure& worst(double errors = 0) const;
  [[nodiscard]] bool passes(double errors = 0) const { return worst(errors).load(errors) <= 1; }
};

// What a quantised model is held to.
struct Criteria {
  Metric metric = Metric::kCosine;
  double budget = 0;
  std::vector<Head> heads;
  size_t labelled = 0;  // the output that the labels are for
  Scorer scorer;
  std::shared_ptr<const Task> task;  // if the metric is its main one
  bool has_no_labels = false;        // The examples may lack them, so only distortions can be measured.

  [[nodiscard]] bool has_scores() const { return metric == Metric::kTop1 || metric == Metric::kPython; }
  [[nodiscard]] bool needs_targets() const { return has_scores() || (task && task->has_labels); }
};

// Compares quantised models with the float one, on some examples.
class Judge {
 public:
  // The criteria may be filled in later, before anything is measured.
  Judge(engines::Engine& engine, const Model& model, Examples examples, const Criteria& criteria);

  [[nodiscard]] engines::Engine& engine() const { return engine_; }
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Examples& examples() const { return examples_; }
  // The float model's outputs.
  std::vector<Tensor> float_outputs_at(size_t index);

  // With `may_stop`, it ends early once a drop is surely above its budget.
  Accuracy accuracy_of(const Model& model, bool may_stop = false);
  Accuracy accuracy_of(engines::Session& session, bool may_stop = false);

  // How far the outputs move on the first examples, as a share of what they vary by. It needs no labels.
  double distortion_of(const Model& model, size_t count);
  // Its square on one example.
  double squared_distortion_at(size_t index, const std::vector<Tensor>& outputs);

  // The heads for which the float model gave nothing to compare.
  std::vector<std::string> unjudged();

 private:
  void observe();
  std::vector<Answer> float_answers_at(size_t index);
  void add_tallies(size_t index, const std::vector<Answer>& answers, std::vector<Tally>& tallies);
  void score_task(std::span<const Tally> tallies, Accuracy& result);
  std::vector<double> scores_of(size_t index, const std::vector<Tensor>& outputs);

  engines::Engine& engine_;
  const Model& model_;
  Examples examples_;
  const Criteria& criteria_;
  std::unique_ptr<engines::Session> session_;       // of the float model
  std::vector<std::vector<Tensor>> float_outputs_;  // cached up to a memory limit
  size_t kept_bytes_ = 0;
  std::vector<HeadErrorMeter> meters_;  // one for each head
  std::vector<std::vector<double>> float_scores_;
  bool has_observed_ = false;
  std::map<size_t, std::vector<Answer>> float_answers_;  // of a detector, since boxes are small
  std::vector<Tally> float_tallies_;
};

// The class with the highest score, in one of an example's rows.
int64_t top_class(const Tensor& scores, int64_t row, int64_t rows);

// The metric in which a budget is set for a task, if the outputs' own do not serve: for a detector, for a task that was
// `asked` for by name, and for one that has labels other than classes.
std::optional<Metric> metric_for(const Task& task, bool is_asked);

// Chooses the metric from the task, the labels and the kinds of outputs, unless one is `asked` for. Throws if that one
// cannot be measured. The task is null unless it has a metric.
Criteria choose_criteria(Judge& judge, std::optional<Metric> asked, const std::shared_ptr<const Task>& task,
                         const std::string& max_drop, std::vector<Finding>& findings);

// From --max-drop, or the usual one if that is empty.
double budget_for(Metric metric, const std::string& max_drop);

// "0.35%", or for the divergence "0.012"
std::string drop_text(double drop, Metric metric);

// "a drop of 0.35% in y, by the cosine"
std::string drop_sentence(const Figure& figure);

}  // namespace assay::metrics
