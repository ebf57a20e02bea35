#include "assay/metrics/data.h"

#include <algorithm>
#include <ranges>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/base/progress.h"
#include "assay/base/random.h"
#include "assay/inputs/bind.h"
#include "assay/ir/group.h"
#include "assay/scenario/scenario.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/statistics.h"

namespace assay::metrics {
namespace {

constexpr size_t kKeptSampleBytes = size_t{128} << 20;
constexpr size_t kMostNamed = 10;
constexpr size_t kMinExamplesToSplit = 20, kEnoughSearchExamples = 500;

template <class T>
void shuffle(std::vector<T>& items, uint64_t seed) {
  Random random(seed, "order");
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random.next() % i]);
}

size_t hash_of(const Tensor& tensor) {
  size_t hash = std::hash<std::string_view>{}(tensor.dtype() == DType::kString ? "" : tensor.bytes().view());
  for (int64_t i = 0; tensor.dtype() == DType::kString && i < tensor.size(); ++i)
    hash = (hash * 31) + std::hash<std::string>{}(tensor.string_at(i));
  for (const Tensor& item : tensor.items()) hash = (hash * 31) + hash_of(item);
  return hash;
}

TensorMap with_frame_noted(TensorMap feeds, inputs::ImageFrame& frame) {
  for (const Tensor& tensor : feeds | std::views::values) {
    const auto axes = tensor.is_array() ? inputs::ImageAxes::of(Type::of(tensor)) : std::nullopt;
    if (axes && axes->height * axes->width > frame.input_height * frame.input_width)
      frame = inputs::ImageFrame::filling(axes->height, axes->width, axes->height, axes->width);
  }
  return feeds;
}

// Cuts files into examples.
class Reader {
 public:
  Reader(const Model& model, const DataOptions& options, std::vector<Finding>& findings, bool streams = false)
      : streams_(streams),
        model_(model),
        options_(options),
        findings_(findings),
        types_(std::make_shared<const std::map<std::string, Type>>(
            inputs::apply_shapes(*model.graph, options.inputs.shapes))) {}

  Examples read(const Path& path, const Path& labels_file, int64_t most) {
    inputs::Options inputs = options_.inputs;
    inputs.path = path;
    std::vector<inputs::Sample> samples = scenario::data_samples(model_, inputs, options_.made_up);
    findings_.append_range(samples[0].warnings);
    // Half of the generated samples take the other branches.
    const bool has_branches =
        std::ranges::any_of(model_.graph->nodes(), has_subgraphs) && samples[0].name == text("seed {}", inputs.seed);
    for (size_t i = 1; path.empty() && has_branches && i < samples.size(); i += 2) {
      inputs::Options own = inputs;
      own.seed += i;
      if (const auto further = inputs::further_samples(model_, own); !further.empty()) samples[i] = further.back();
    }
    const Labels labels = labels_in(labels_file, path, samples);
    shuffle(samples, inputs.seed);
    Examples found{.named_classes = labels.named_classes()};
    std::vector<Error> errors;
    int64_t rows = 0;
    Progress progress("reading samples", std::min(most, std::ssize(samples)));
    size_t i = 0;
    int64_t rows_left = 0;
    for (; i < samples.size() && rows < most && errors.size() < kMostNamed; ++i, progress.advance()) {
      try {
        for (Example& example : examples_in(samples[i], labels)) {
          if (rows >= most) {
            rows_left += example.rows;
            continue;
          }
          if (!streams_) validate_and_cache(example);
          rows += found.all.emplace_back(std::move(example)).rows;
        }
      } catch (const Error& error) {
        if (error.cause() != Cause::kBadInput) throw;
        errors.push_back(error);
      }
    }
    if (errors.empty()) {
      if (!path.empty()) note_unused(path, rows, rows_left, std::ssize(samples) - static_cast<int64_t>(i));
      return found;
    }
    std::vector<std::string> messages;
    for (const Error& error : errors) messages.emplace_back(error.what());
    std::ranges::sort(messages);
    // If every sample fails, there is probably one cause, such as the labels file, so only one error is shown.
    const size_t shown = found.all.empty() && errors.size() == kMostNamed ? 1 : messages.size();
    const std::string rest = shown < messages.size() ? ", and no other sample that was tried can be used" : "";
    throw Error(Cause::kBadInput, join(std::span(messages).first(shown), "; ") + rest,
                errors[0].help().empty() ? "mend or remove it; no sample is skipped" : errors[0].help());
  }

 private:
  // COCO's files, and folders of boxes or masks, are left to the task.
  Labels labels_in(const Path& file, const Path& root, std::span<const inputs::Sample> samples) {
    if (options_.are_labels_classes) return {file, root, samples};
    const bool is_array = ending_of(file) == ".npy";
    targets_ = is_array ? io::load_tensors(file).at(0).at(0).tensor : Tensor();
    if (is_array && samples.size() > 1)
      throw Error(Cause::kBadInput, text("{} is a bare array, and the samples are in several files", file.string()),
                  "save each sample's labels in its .npz file, as `labels`");
    return {is_array || is_folder(file) || ending_of(file) == ".json" ? Path() : file, root, samples.size() == 1};
  }

  void give_labels(Example& example, std::span<const int64_t> numbers, const Labels& labels) const {
    if (options_.are_labels_classes) return example.labels.assign_range(numbers);
    for (const int64_t number : numbers) example.cells.push_back(labels.cell(number));
  }

  void note_unused(const Path& path, int64_t rows, int64_t rows_left, int64_t files_left) {
    std::vector<std::string> left;
    if (rows_left > 0) left.push_back(counted(rows_left, "further sample"));
    if (files_left > 0)
      left.push_back(counted(files_left, ending_of(path) == ".txt" ? "further passage" : "further file"));
    if (left.empty()) return;
    findings_.push_back(
        {.rule = Rule::kSamplesUnused,
         .severity = Severity::kNote,
         .message = text("{} were drawn from {}, which leaves {} unread", counted(rows, "sample"), path.string(),
                         join(left, " and ")),
         .help = streams_ ? "raise --samples to use more" : "raise --samples or --holdout-samples to use more"});
  }

  // One file at a time is held, since its rows are read one after another.
  struct FileCache {
    std::string name;
    io::TensorSet tensors;
    Tensor labels;

    const io::TensorSet& of(const inputs::Sample& sample, const Graph& graph) {
      if (name == sample.name) return tensors;
      tensors = sample.read();
      labels = {};
      std::erase_if(tensors, [&](const NamedTensor& each) {
        const bool is_label = (each.name == "label" || each.name == "labels") &&
                              !std::ranges::contains(graph.inputs, each.name, &Value::name);
        if (is_label) labels = each.tensor;
        return is_label;
      });
      name = sample.name;
      return tensors;
    }
  };

  struct Batching {
    int64_t size = 1;  // along the first axis
    int64_t step = 1;
    bool drops_axis = false;
  };

  // Finds how a file's tensors split into examples, from the first input that has a batch axis or is given with one
  // more axis than it declares.
  [[nodiscard]] Batching batching_of(const io::TensorSet& tensors) const {
    for (const auto [index, input] : std::views::enumerate(model_.graph->required_inputs())) {
      const auto named = std::ranges::find(tensors, input->name, &NamedTensor::name);
      if (named == tensors.end() && index >= std::ssize(tensors)) continue;
      const Tensor& tensor = (named != tensors.end() ? *named : tensors[index]).tensor;
      const Shape shape = types_->at(input->name).shape.value_or(Shape{});
      if (shape.empty() || !tensor.is_array() || tensor.rank() < std::ssize(shape) || tensor.size() == 0) continue;
      const int64_t size = tensor.dims()[0];
      if (tensor.rank() > std::ssize(shape)) return {size, 1, true};
      const std::string axis = lowercase(to_text(Shape{shape[0]}));
      const auto names = [&](std::string_view word) { return axis.contains(word); };
      if (std::ranges::any_of(std::array{"seq", "time", "len", "frame"}, names) ||
          (shape.size() == 1 && shape[0].is_number()))
        continue;
      const int64_t step = shape[0].is_number() ? shape[0].value() : 1;
      if (step > 0 && size >= step) return {size, step};
    }
    return {};
  }

  std::vector<Example> examples_in(const inputs::Sample& sample, const Labels& labels) {
    if (!sample.read) {
      Example example{.name = sample.name, .file = sample.name, .frame = sample.frame};
      const auto frame = std::make_shared<inputs::ImageFrame>();
      if (!sample.frame) example.frame = frame;
      example.feeds = [load = sample.load, frame] {
        std::vector<Finding> notes;
        return with_frame_noted(load(notes), *frame);
      };
      give_labels(example, labels.of(sample.name, 1), labels);
      return {example};
    }
    const Batching stack = batching_of(file_cache_->of(sample, *model_.graph));
    const Tensor array = targets_ ? targets_ : file_cache_->labels;
    std::vector<int64_t> classes;
    if (!array) classes = labels.of(sample.name, stack.size);
    if (array && options_.are_labels_classes) classes = within(sample.name, [&] { return classes_listed_in(array); });
    const bool has_targets = array && !options_.are_labels_classes;
    int64_t count = std::ssize(classes);
    if (has_targets) count = stack.size == 1 || array.rank() == 0 ? 1 : array.dims()[0];
    if (count > 0 && count != stack.size)
      bad_input("{} has {} for {}", sample.name, counted(count, "label"), counted(stack.size, "sample"));
    if (const int64_t rest = stack.size % stack.step; rest > 0) {
      findings_.push_back({.rule = Rule::kPassedOver,
                           .severity = Severity::kWarning,
                           .message = text("{} ends in {}, too few for the model's batch of {}", sample.name,
                                           counted(rest, "sample"), stack.step)});
    }
    std::vector<Example> examples;
    const auto shared = std::make_shared<const inputs::Sample>(sample);
    for (int64_t first = 0; first + stack.step <= stack.size; first += stack.step) {
      const std::string name = stack.size == stack.step ? sample.name : text("{}[{}]", sample.name, first);
      Example& example = examples.emplace_back(name, sample.name, first, stack.step, stack.size);
      if (!classes.empty()) give_labels(example, std::span(classes).subspan(first, stack.step), labels);
      if (has_targets) {
        example.target = [shared, stack, first, given = targets_, held = file_cache_, &graph = *model_.graph] {
          held->of(*shared, graph);
          const Tensor& all = given ? given : held->labels;
          return stack.size == 1
                     ? all
                     : take_along(all, 0, Dims(std::from_range, std::views::iota(first, first + stack.step)));
        };
      }
      const auto frame = std::make_shared<inputs::ImageFrame>();
      example.frame = frame;
      example.feeds = [shared, stack, first, name, frame, held = file_cache_, types = types_, &graph = *model_.graph] {
        io::TensorSet tensors = held->of(*shared, graph);
        for (Tensor& tensor : tensors | std::views::transform(&NamedTensor::tensor)) {
          if (!tensor.is_array() || tensor.rank() == 0 || tensor.dims()[0] != stack.size) continue;
          tensor = take_along(tensor, 0, std::vector(std::from_range, std::views::iota(first, first + stack.step)));
          if (stack.drops_axis) tensor = tensor.reshaped({tensor.dims().begin() + 1, tensor.dims().end()});
        }
        std::vector<Finding> notes;
        return with_frame_noted(within(name, [&] { return inputs::bind(graph, *types, tensors, notes); }), *frame);
      };
    }
    shuffle(examples, options_.inputs.seed);
    return examples;
  }

  void validate_and_cache(Example& example) {
    TensorMap feeds = example.feeds();
    for (const auto& [name, tensor] : feeds) {
      if (tensor.is_array() && is_float(tensor.dtype()) && !is_all_finite(tensor) && statistics_of(tensor).nans > 0)
        bad_input("{}: \"{}\" holds NaN", example.name, name);
      kept_bytes_ += tensor.bytes().size();
      example.hash = (example.hash * 31) + hash_of(tensor);
    }
    if (kept_bytes_ <= kKeptSampleBytes) example.feeds = [kept = std::move(feeds)] { return kept; };
  }

  bool streams_;
  Tensor targets_;  // from an .npy file of labels that are no classes
  const Model& model_;
  const DataOptions& options_;
  std::vector<Finding>& findings_;
  std::shared_ptr<const std::map<std::string, Type>> types_;
  std::shared_ptr<FileCache> file_cache_ = std::make_shared<FileCache>();
  size_t kept_bytes_ = 0;
};

}  // namespace

int64_t Examples::rows() const {
  return std::ranges::fold_left(all | std::views::transform(&Example::rows), int64_t{0}, std::plus{});
}

Examples Examples::part(size_t first, size_t count) const {
  const auto rest = std::span(all).subspan(std::min(first, all.size()));
  return {{std::from_range, rest.first(std::min(count, rest.size()))}, named_classes};
}

Data find_data(const Model& model, const DataOptions& options, std::vector<Finding>& findings) {
  if (options.holdout_samples == 0) bad_input("--holdout-samples must be above 0");
  const auto limited = [](uint64_t count) { return static_cast<int64_t>(std::min<uint64_t>(count, INT32_MAX)); };
  const int64_t wanted = options.samples > 0 ? limited(options.samples) : options.usual_samples;
  const int64_t most_held = limited(options.holdout_samples);
  Reader reader(model, options, findings);
  if (!options.holdout.empty())
    return {reader.read(options.inputs.path, {}, wanted), reader.read(options.holdout, options.labels, most_held)};

  Data data{.holdout = reader.read(options.inputs.path, options.labels, wanted + most_held)};
  std::vector<Example>& all = data.holdout.all;
  const int64_t count = std::ssize(all);
  const int64_t room = options.samples > 0 ? count - std::min(most_held, std::max<int64_t>(1, count / 10))
                                           : std::max(count / 2, count - most_held);
  const int64_t taken = std::max<int64_t>(1, std::min(wanted / all.at(0).rows, room));
  data.calibration.all.assign(all.begin(), all.begin() + taken);
  data.is_held_out = count > 1;
  if (data.is_held_out) all.erase(all.begin(), all.begin() + taken);
  return data;
}

Examples stream_data(const Model& model, const DataOptions& options, int64_t most, std::vector<Finding>& findings) {
  return Reader(model, options, findings, true)
      .read(options.holdout.empty() ? options.inputs.path : options.holdout, options.labels, most);
}

Split split_for_search(const Data& data, bool can_be_scored) {
  if (!data.is_held_out) return {data.holdout, {}};
  const size_t count = data.holdout.all.size();
  const size_t half = can_be_scored && count < kMinExamplesToSplit ? 0 : (count + 1) / 2;
  Split split{data.holdout.part(0, half), data.holdout.part(half)};
  if (can_be_scored && half < kEnoughSearchExamples) split.steering.all.append_range(data.calibration.all);
  return split;
}

}  // namespace assay::metrics
