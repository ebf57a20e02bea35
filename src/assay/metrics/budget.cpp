#include "assay/metrics/budget.h"

namespace assay::metrics {

std::optional<Metric> metric_named(const std::string& name) {
  std::vector<std::string> choices{"auto"};
  choices.append_range(std::span(kMetrics).first(kPlainMetrics));
  const size_t place = choice_among("--metric", name, choices);
  return place == 0 ? std::nullopt : std::optional(static_cast<Metric>(place - 1));
}

std::shared_ptr<const Task> task_for_budget(const Model& model, engines::Engine& engine, QualityOptions& options,
                                            std::vector<Finding>& findings) {
  const bool is_asked = options.task.task != "auto";
  DataOptions data = options.data;
  if (!is_asked && !is_language_model(model) &&
      (data.inputs.path.empty() || (!takes_image(model) && data.labels.empty() && options.task.alphabet.empty())))
    return nullptr;
  std::vector<Finding> notes;
  std::shared_ptr<const Task> task = recognize_task(model, *engine.load(model), data, options.task, notes);
  if (!task || !metric_for(*task, is_asked)) {
    if (options.metric == "auto" && !options.data.labels.empty()) options.metric = "top1";
    return nullptr;
  }
  options.data = data;
  findings.append_range(notes);
  return task;
}

Budget::Budget(const Model& model, engines::Engine& engine, QualityOptions options, std::vector<Finding>& findings) {
  const std::shared_ptr<const Task> task = task_for_budget(model, engine, options, findings);
  examples = stream_data(model, options.data,
                         static_cast<int64_t>(std::min<uint64_t>(options.data.holdout_samples, INT32_MAX)), findings);
  Judge judge(engine, model, examples, criteria);
  criteria = choose_criteria(judge, metric_named(options.metric), task, options.max_drop, findings);
}

}  // namespace assay::metrics
