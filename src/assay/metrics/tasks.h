#pragma once

#include "assay/engines/engine.h"
#include "assay/metrics/task.h"

// Tells a model's task from its graph, and from what it gives on a few samples.
namespace assay::metrics {

struct TaskOptions {
  std::string task = "auto";
  Path alphabet;  // of a model that reads text
};

// What a task is told from.
struct Clues {
  const Model& model;
  const DataOptions& data;
  const TaskOptions& options;
  Examples examples;
  std::vector<std::vector<Tensor>> results;  // the outputs for each example
  bool takes_image = false;
  int64_t copies = 1;     // as in Task
  bool is_asked = false;  // The user has named the task, so whatever can be read in its way will do.

  // Of one output, on the first example.
  [[nodiscard]] const Tensor& first(size_t output) const { return results[0][output]; }
  [[nodiscard]] const std::string& name(size_t output) const { return model.graph->outputs[output]->name; }
  [[nodiscard]] int64_t batch() const { return examples.all[0].rows > 1 ? examples.all[0].rows : copies; }
  // The outputs that are arrays of numbers.
  [[nodiscard]] std::vector<size_t> arrays() const;
  // Without the batch axis and other axes of size 1.
  [[nodiscard]] Dims row_dims(size_t output) const;
  [[nodiscard]] bool is_named(size_t output, std::initializer_list<std::string_view> words) const;
  // The last node that computes the output, past those that only move or cast it.
  [[nodiscard]] const Node* last_node(size_t output) const;
};

// Each gives null if no output fits its task.
std::shared_ptr<Task> language_task(const Clues& clues);
std::shared_ptr<Task> detection_task(const Clues& clues);
std::shared_ptr<Task> segmentation_task(const Clues& clues);
std::shared_ptr<Task> audio_task(const Clues& clues);
std::shared_ptr<Task> text_task(const Clues& clues);
std::shared_ptr<Task> embedding_task(const Clues& clues);
std::shared_ptr<Task> classification_task(const Clues& clues);
std::shared_ptr<Task> regression_task(const Clues& clues);

// How many samples are looked at.
inline constexpr int64_t kClueSamples = 12;

// Null if no output is an array of numbers. Throws if the task that the options name does not fit.
std::shared_ptr<const Task> task_on(const Examples& examples, const Model& model, engines::Session& session,
                                    const DataOptions& data, const TaskOptions& options);

// The same on the first samples of the data, whose options are then made to suit the task: they say whether labels are
// classes, and how pictures keep all that they show.
std::shared_ptr<const Task> recognize_task(const Model& model, engines::Session& session, DataOptions& data,
                                           const TaskOptions& options, std::vector<Finding>& findings);

bool takes_image(const Model& model);
// Whether it reads tokens, and is known to give the next.
bool is_language_model(const Model& model);

// Kullback and Leibler's, in nats, over the places at which the original's scores are numbers.
double mean_divergence(const Tensor& original, const Tensor& got);

}  // namespace assay::metrics
