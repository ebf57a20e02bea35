#include "assay/metrics/tasks.h"

#include <algorithm>
#include <ranges>

#include "assay/inputs/preprocessor.h"
#include "assay/interp/evaluate.h"
#include "assay/io/image_file.h"

namespace assay::metrics {
namespace {

using Recognizer = std::shared_ptr<Task> (*)(const Clues&);

// From the most particular to the least.
constexpr std::array<std::pair<TaskKind, Recognizer>, kTasks.size()> kRecognizers{
    {{TaskKind::kLanguage, language_task},
     {TaskKind::kDetection, detection_task},
     {TaskKind::kSegmentation, segmentation_task},
     {TaskKind::kAudio, audio_task},
     {TaskKind::kText, text_task},
     {TaskKind::kEmbedding, embedding_task},
     {TaskKind::kClassification, classification_task},
     {TaskKind::kRegression, regression_task}}};

// A crop would cut off objects. Detectors that give pixels are YOLO's kin, and are trained on letterboxes.
std::string resize_for(const Task& task) {
  if (task.kind != TaskKind::kDetection && task.kind != TaskKind::kSegmentation) return {};
  return task.prefers_letterbox ? "letterbox" : "stretch";
}

}  // namespace

std::vector<size_t> Clues::arrays() const {
  std::vector<size_t> found;
  for (size_t i = 0; i < results[0].size(); ++i) {
    if (first(i).is_array() && is_numeric(first(i).dtype())) found.push_back(i);
  }
  return found;
}

Dims Clues::row_dims(size_t output) const {
  Dims dims = first(output).dims();
  if (!dims.empty() && dims[0] == batch()) dims.erase(dims.begin());
  std::erase(dims, 1);
  return dims;
}

bool Clues::is_named(size_t output, std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words,
                             [lower = lowercase(name(output))](std::string_view word) { return lower.contains(word); });
}

const Node* Clues::last_node(size_t output) const {
  const Node* node = model.graph->outputs[output]->producer();
  while (node != nullptr &&
         (interp::only_moves(*node, model) || node->is("Cast") || node->op_type.ends_with("uantizeLinear")) &&
         !node->inputs().empty() && node->inputs()[0] != nullptr)
    node = node->inputs()[0]->producer();
  return node;
}

bool takes_image(const Model& model) {
  return std::ranges::any_of(model.graph->required_inputs(),
                             [](const Value* input) { return inputs::ImageAxes::of(input->type).has_value(); });
}

std::shared_ptr<const Task> task_on(const Examples& examples, const Model& model, engines::Session& session,
                                    const DataOptions& data, const TaskOptions& options) {
  std::vector<std::string> choices{"auto"};
  choices.append_range(kTasks);
  const size_t asked = choice_among("--task", options.task, choices);
  Clues clues{.model = model, .data = data, .options = options, .examples = examples, .is_asked = asked > 0};
  for (const Example& example : examples.all) {
    const TensorMap feeds = example.feeds();
    if (io::is_image_file(example.file))
      clues.copies = std::max<int64_t>(
          inputs::ImageAxes::of(Type::of(feeds.begin()->second)).value_or(inputs::ImageAxes()).batch, 1);
    try {
      clues.results.push_back(session.run(feeds));
    } catch (const Error& error) {
      if (!io::is_image_file(example.file)) throw error.within(example.name);
      throw Error(error.cause(), text("{}: {}", example.name, error.what()),
                  text("the picture was given as {}; if the model needs another size, give it with --crop",
                       feeds.begin()->second.type_text()));
    }
  }
  constexpr int64_t kLeastSide = 8;
  const inputs::ImageFrame& frame = *examples.all.at(0).frame;
  clues.takes_image = std::min(frame.input_height, frame.input_width) >= kLeastSide;
  for (const auto& [kind, recognize] : kRecognizers) {
    const std::shared_ptr<Task> task =
        asked == 0 || std::cmp_equal(asked - 1, std::to_underlying(kind)) ? recognize(clues) : nullptr;
    if (!task) continue;
    task->kind = kind;
    task->copies = clues.copies;
    return task;
  }
  if (asked == 0) return nullptr;
  std::vector<std::string> outputs;
  for (const auto [value, tensor] : std::views::zip(model.graph->outputs, clues.results[0]))
    outputs.push_back(value->name + " " + tensor.type_text());
  throw Error(
      Cause::kBadInput,
      text("assay cannot read the outputs for the task {}: they are {}", options.task, abridge(outputs)),
      "docs/guides/evaluate.md lists the forms that it reads; for another, give a Python function as the metric");
}

std::shared_ptr<const Task> recognize_task(const Model& model, engines::Session& session, DataOptions& data,
                                           const TaskOptions& options, std::vector<Finding>& findings) {
  data.are_labels_classes = false;
  std::vector<Finding> repeated;  // The caller reads the data again.
  DataOptions few = data;
  if (is_language_model(model)) few.made_up = 1;
  Examples examples = stream_data(model, few, is_language_model(model) ? 1 : kClueSamples, repeated);
  std::shared_ptr<const Task> task = task_on(examples, model, session, data, options);
  data.are_labels_classes = !task || task->kind == TaskKind::kClassification;
  if (!task) return nullptr;
  bool has_changed = data.are_labels_classes;
  if (const std::string resize = resize_for(*task); !resize.empty() && io::is_image_file(examples.all[0].file)) {
    const Type type = inputs::apply_shapes(*model.graph, data.inputs.shapes).begin()->second;
    if (inputs::preprocessing_for(model, type, data.inputs.image, std::nullopt).image.resize.empty()) {
      data.inputs.image.resize = resize;
      has_changed = true;
      findings.push_back({.rule = Rule::kInputAdapted,
                          .severity = Severity::kNote,
                          .message = text("pictures get --resize {}, so that nothing is cut off", resize),
                          .help = "give the --resize that the model was trained with"});
    }
  }
  if (!has_changed) return task;
  examples = stream_data(model, data, kClueSamples, repeated);
  return task_on(examples, model, session, data, {kTasks.at(std::to_underlying(task->kind)), options.alphabet});
}

}  // namespace assay::metrics
