#pragma once

#include "assay/metrics/judge.h"
#include "assay/metrics/tasks.h"

namespace assay::metrics {

// How a command is told what to measure on, and what may be lost.
struct QualityOptions {
  DataOptions data;
  TaskOptions task;
  std::string metric = "auto";
  std::string max_drop;
};

// None for "auto". Throws for a name that --metric does not take.
std::optional<Metric> metric_named(const std::string& name);

// The model's task if a budget is set in that task's metric, and else null. It makes the data's options suit the task.
std::shared_ptr<const Task> task_for_budget(const Model& model, engines::Engine& engine, QualityOptions& options,
                                            std::vector<Finding>& findings);

// The examples of the data, and the criteria that suit them.
struct Budget {
  Budget(const Model& model, engines::Engine& engine, QualityOptions options, std::vector<Finding>& findings);

  Examples examples;
  Criteria criteria;
};

}  // namespace assay::metrics
