#include "assay/inputs/samples.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/inputs/bind.h"
#include "assay/inputs/generate.h"
#include "assay/inputs/image.h"
#include "assay/inputs/listing.h"
#include "assay/inputs/made_up.h"
#include "assay/inputs/preprocessor.h"
#include "assay/inputs/raw.h"
#include "assay/inputs/settings.h"
#include "assay/inputs/sizes.h"
#include "assay/interp/inference.h"
#include "assay/interp/reference.h"
#include "assay/io/image_file.h"
#include "assay/io/value_file.h"
#include "assay/ir/group.h"
#include "assay/tensor/elements.h"

namespace assay::inputs {
namespace {

// Where all shapes follow from those of the inputs, they have been checked. Else only a run can tell.
bool is_valid_on(const Model& model, const interp::Types& types, const TensorMap& feeds) {
  const interp::Inference inference(model, types);
  const auto is_settled = [&](const Node* node) {
    const bool looks_up = node->op_type.contains("Gather") || node->op_type.contains("Scatter") ||
                          !canonical_domain(node->domain).empty();
    return !looks_up && node->subgraphs().empty() && std::ranges::all_of(node->outputs(), [&](const Value* output) {
      return output == nullptr || inference.type_of(*output).dims();
    });
  };
  if (std::ranges::all_of(model.graph->nodes(), is_settled)) return true;
  try {
    interp::run_reference(model, feeds);
    return true;
  } catch (const Error& error) {
    return error.cause() == Cause::kUnsupported;
  }
}

// Floats that are all whole, such as masks, stay as they are.
TensorMap with_fractions_scaled(TensorMap feeds) {
  for (Tensor& tensor : feeds | std::views::values) {
    if (!is_float(tensor.dtype()) || tensor.size() <= kLargestSetting) continue;
    std::vector<double> numbers = numbers_of(tensor);
    if (std::ranges::all_of(numbers, [](double x) { return x == std::floor(x); })) continue;
    for (double& x : numbers) x *= 0.875;
    tensor = tensor_of(tensor.dtype(), tensor.dims(), numbers);
  }
  return feeds;
}

class Finder {
 public:
  Finder(const Model& model, const Options& options)
      : model_(model),
        graph_(*model.graph),
        types_(apply_shapes(graph_, options.shapes)),
        ranges_(parse_ranges(graph_, options.ranges)),
        image_(options.image),
        dropped_(options.dropped) {}

  [[nodiscard]] std::vector<Sample> generated(const Options& options, const std::string& suffix) const {
    const auto sized = std::make_shared<const Finder>(with_sizes());
    std::vector<Sample> samples;
    for (uint64_t i = 0; i < options.samples; ++i) {
      const uint64_t seed = options.seed + i;
      samples.push_back(
          {text("seed {}{}", seed, suffix), [sized, seed](std::vector<Finding>&) { return sized->draw(seed); }});
    }
    return samples;
  }

  [[nodiscard]] std::vector<Sample> further(uint64_t seed) const {
    std::vector<Sample> samples;
    const auto add = [&](const std::string& name, const Finder& finder, const TensorMap& feeds) {
      if (!is_valid_on(model_, finder.types_, feeds)) return;
      samples.push_back({.name = name, .load = [feeds](std::vector<Finding>&) { return feeds; }, .is_further = true});
    };
    const Finder first = with_sizes();
    Finder second = *this;
    if (const auto sizes = choose_second_sizes(model_, with_ranks(model_, types_), runs_on())) {
      second.types_ = *sizes;
      const TensorMap feeds = second.draw(seed);
      add(text("seed {} at other sizes", seed), second, feeds);
    }
    const auto is_flag = [&](const Value* input) {
      const std::optional<Dims> dims = first.types_.at(input->name).dims();
      return input->type.dtype == DType::kBool && dims && count_of(*dims) == 1 && !range_of(*input);
    };
    if (std::ranges::none_of(graph_.required_inputs(), is_flag)) return samples;
    TensorMap feeds = first.draw(seed);
    for (const Value* input : graph_.required_inputs() | std::views::filter(is_flag)) {
      Tensor& flag = feeds.at(input->name);
      flag = scalar_of(DType::kBool, 1 - number_at(flag, 0)).reshaped(flag.dims());
    }
    add(text("seed {} with its flags turned", seed), first, feeds);
    return samples;
  }

  [[nodiscard]] std::optional<Sample> large(uint64_t seed, int64_t size, double most_work) const {
    const auto sizes = choose_large_sizes(model_, with_ranks(model_, types_), size, most_work, runs_on());
    if (!sizes) return std::nullopt;
    Finder sized = *this;
    sized.types_ = *sizes;
    TensorMap feeds = sized.draw(seed);
    if (!is_valid_on(model_, *sizes, feeds)) return std::nullopt;
    return Sample{.name = text("seed {} at the size {}", seed, size),
                  .load = [feeds](std::vector<Finding>&) { return feeds; },
                  .is_further = true};
  }

  [[nodiscard]] std::optional<Sample> at_edges(uint64_t seed) const {
    TensorMap feeds = with_sizes().draw(seed);
    bool has_edges = false;
    for (const Value* input : graph_.required_inputs()) {
      const Tensor changed = range_of(*input) ? Tensor() : with_edge_values(*input, feeds.at(input->name));
      if (changed) feeds[input->name] = changed;
      has_edges |= static_cast<bool>(changed);
    }
    if (!has_edges) return std::nullopt;
    return Sample{.name = text("seed {} with edge values", seed),
                  .load = [feeds](std::vector<Finding>&) { return feeds; },
                  .is_further = true};
  }

  // Generated values in the shapes of a sample. Inputs that are no arrays of numbers stay as they are.
  [[nodiscard]] TensorMap drawn_like(TensorMap feeds, uint64_t seed) const {
    for (const Value* input : graph_.required_inputs()) {
      Tensor& fed = feeds.at(input->name);
      if (is_numeric(fed.dtype())) fed = generate(*input, fed.dims(), std::nullopt, seed);
    }
    return feeds;
  }

  [[nodiscard]] std::vector<Sample> in(const Listed& listed) const {
    const Path& path = listed.path;
    if (!listed.files.empty()) return {of_files(listed)};
    if (io::is_image_file(path)) return {image(path)};
    // Only Polygraphy's JSON holds several, so any other file can wait until it is needed.
    if (ending_of(path) != ".json") return {tensors(path, [path] { return io::load_tensors(path).at(0); })};
    const std::vector<io::TensorSet> sets = io::load_tensors(path);
    std::vector<Sample> samples;
    for (size_t i = 0; i < sets.size(); ++i) {
      samples.push_back(
          tensors(sets.size() > 1 ? text("{}[{}]", path.string(), i) : path.string(), [set = sets[i]] { return set; }));
    }
    return samples;
  }

 private:
  // A branch need not fit the shapes unless it is taken, so sizes for a model with subgraphs are tried in a run.
  [[nodiscard]] RunsOn runs_on() const {
    if (std::ranges::none_of(graph_.nodes(), has_subgraphs)) return nullptr;
    return [trial = *this](const interp::Types& types) mutable {
      trial.types_ = types;
      return is_valid_on(trial.model_, types, trial.draw(0));
    };
  }

  [[nodiscard]] Finder with_sizes() const {
    Finder sized = *this;
    sized.types_ = choose_sizes(model_, with_ranks(model_, types_), runs_on());
    return sized;
  }

  [[nodiscard]] TensorMap draw(uint64_t seed) const {
    TensorMap feeds;
    for (const Value* input : graph_.required_inputs()) {
      const Dims dims = dims_of(types_.at(input->name).shape.value_or(Shape{})).value_or(Dims{});
      feeds[input->name] = generate(*input, dims, range_of(*input), seed);
    }
    for (const Value* input : graph_.required_inputs()) {
      Tensor& fed = feeds.at(input->name);
      if (const std::optional<Range> places = range_of(*input) ? std::nullopt : range_of_indices(model_, *input, feeds))
        fed = generate(*input, fed.dims(), places, seed);
    }
    for (auto& [name, tensor] : fitting_settings(model_, feeds)) {
      if (!ranges_.contains(name)) feeds[name] = std::move(tensor);
    }
    return feeds;
  }

  [[nodiscard]] std::optional<Range> range_of(const Value& input) const {
    const auto found = ranges_.find(input.name);
    return found != ranges_.end() ? std::optional(found->second) : std::nullopt;
  }

  // trtexec reads a file as raw whatever its ending.
  static bool is_raw(const InputFile& file) { return !io::is_tensor_file(file.path); }

  [[nodiscard]] Sample of_files(const Listed& listed) const {
    const auto read = [&graph = graph_, types = types_, files = listed.files] {
      return read_files(graph, types, files);
    };
    Sample sample = tensors(listed.path, read);
    sample.load = [load = sample.load, files = listed.files](std::vector<Finding>& notes) {
      TensorMap feeds = load(notes);
      for (const InputFile& file : files | std::views::filter(is_raw)) {
        notes.push_back({.rule = Rule::kInputAdapted,
                         .severity = Severity::kNote,
                         .message = text("the input \"{}\" is in a raw file, and was read as {}", file.input->name,
                                         feeds.at(file.input->name).type_text()),
                         .help = "a raw file does not say its type or shape; an .npy file does"});
      }
      return feeds;
    };
    return sample;
  }

  static io::TensorSet read_files(const Graph& graph, const std::map<std::string, Type>& types,
                                  const std::vector<InputFile>& files) {
    const std::vector<const Value*> required = graph.required_inputs();
    std::set<std::string_view> names;
    for (const Value* input : graph.inputs) names.insert(input->name);
    io::TensorSet set;
    for (const InputFile& file : files) {
      if (const Value* input = file.input) {
        const Type& type = types.contains(input->name) ? types.at(input->name) : input->type;
        set.push_back({input->name, is_raw(file) ? read_raw(file.path, input->name, type)
                                                 : io::load_value(file.path, input->type).tensor});
        continue;
      }
      // In test data the order counts, and names are often stale.
      const Type type = set.size() < required.size() ? required[set.size()]->type : Type();
      NamedTensor& added = set.emplace_back(io::load_value(file.path, type));
      if (!names.contains(added.name)) added.name.clear();
    }
    return set;
  }

  [[nodiscard]] Sample tensors(const std::string& name, const std::function<io::TensorSet()>& read) const {
    if (!ranges_.empty()) bad_input("--range is for generated inputs and images, and {} holds tensors", name);
    if (image_.is_given())
      bad_input("--resize, --crop, --mean, --std and --bgr are for images, and {} holds tensors", name);
    return {name,
            [name, read, &graph = graph_, types = types_, dropped = dropped_](std::vector<Finding>& notes) {
              io::TensorSet set = read();
              std::erase_if(set, [&](const NamedTensor& each) { return std::ranges::contains(dropped, each.name); });
              return within(name, [&] { return inputs::bind(graph, types, set, notes); });
            },
            read};
  }

  [[nodiscard]] Sample image(const Path& path) const {
    const std::vector<const Value*> required = graph_.required_inputs();
    if (required.size() != 1) {
      throw Error(Cause::kBadInput,
                  text("{} is an image, but the model has {}", path.string(), counted(std::ssize(required), "input")),
                  text("save {} in an .npz file", list_inputs(graph_)));
    }
    const Value& input = *required[0];
    if (!recipe_) {
      const Preprocessing all = preprocessing_for(model_, types_.at(input.name), image_, range_of(input));
      const auto make = [&] { return std::make_shared<ImageRecipe>(types_.at(input.name), all.range, all.image); };
      recipe_ = all.source.empty() ? make() : within("with the settings of " + all.source, make);
      if (!all.source.empty()) {
        stored_ = {.rule = Rule::kInputAdapted,
                   .severity = Severity::kNote,
                   .message = text("pictures are prepared with the settings of {}: {}", all.source, flags_text(all)),
                   .help = "a flag overrides its setting, and --preprocessor none all of them"};
      }
    }
    const auto frame = std::make_shared<ImageFrame>();
    const auto load = [path, frame, name = input.name, recipe = recipe_](std::vector<Finding>&) {
      const Tensor pixels = io::load_image(path);
      *frame = recipe->frame_for(pixels.dims()[0], pixels.dims()[1]);
      return TensorMap{{name, recipe->input_from(pixels)}};
    };
    const Sample sample{.name = path, .load = load, .frame = frame};
    const std::optional<Finding> note = std::exchange(stored_, std::nullopt);
    return note ? with_finding(sample, *note) : sample;
  }

  const Model& model_;
  const Graph& graph_;
  std::map<std::string, Type> types_;
  std::map<std::string, Range> ranges_;
  ImageOptions image_;
  // The first picture makes these. The note says which stored settings are used.
  mutable std::shared_ptr<const ImageRecipe> recipe_;
  mutable std::optional<Finding> stored_;
  std::vector<std::string> dropped_;
};

constexpr uint64_t kMostGenerated = 100'000;

std::vector<Sample> given_samples(const Model& model, const Options& options) {
  const Finder finder(model, options);
  const Listing listing = list_samples(*model.graph, options.path);
  std::vector<Sample> samples;
  for (const Listed& listed : listing.samples) samples.append_range(finder.in(listed));
  if (samples.empty() && model.graph->required_inputs().empty()) return finder.generated(options, "");
  const std::string help =
      "a sample is a tensor file (.npz, .npy, .pb, .safetensors, .bin, Polygraphy's JSON), a PNG or JPEG image, or a "
      "folder with a file for each input; samples lie at most one folder down";
  const std::string others = abridge(listing.passed_over, 4);
  if (samples.empty()) {
    throw Error(Cause::kBadInput,
                text("{} holds no inputs{}{}", options.path.string(), others.empty() ? "" : ", only ", others), help);
  }
  if (others.empty()) return samples;
  samples[0] =
      with_finding(samples[0], {.rule = Rule::kPassedOver,
                                .severity = Severity::kWarning,
                                .message = text("{} also holds what is no sample: {}", options.path.string(), others),
                                .help = help});
  return samples;
}

bool has_free_sizes(const Options& options) {
  return !options.given && options.path.empty() && options.min_shapes.empty() && options.opt_shapes.empty() &&
         options.max_shapes.empty();
}

// A profile's shapes must grow from one to the next, wherever both say anything.
void require_no_smaller(const std::map<std::string, Type>& earlier, const std::map<std::string, Type>& later) {
  for (const auto& [name, type] : earlier) {
    for (const auto& [a, b] : std::views::zip(type.shape.value_or(Shape{}), later.at(name).shape.value_or(Shape{}))) {
      if (!a.is_number() || !b.is_number() || a.value() <= b.value()) continue;
      throw Error(Cause::kBadInput,
                  text("the input \"{}\" shrinks from {} to {}", name, type.to_text(), later.at(name).to_text()),
                  "--min-shape, --opt-shape and --max-shape go from the smallest to the largest");
    }
  }
}

}  // namespace

Sample with_finding(Sample sample, Finding finding) {
  sample.warnings.push_back(finding);
  sample.load = [load = sample.load, finding = std::move(finding)](std::vector<Finding>& notes) {
    notes.push_back(finding);
    return load(notes);
  };
  return sample;
}

std::vector<Sample> find_samples(const Model& model, const Options& options) {
  if (options.given) return {{"the first sample", [feeds = *options.given](std::vector<Finding>&) { return feeds; }}};
  if (options.samples < 1 || options.samples > kMostGenerated) bad_input("--samples is from 1 to {}", kMostGenerated);
  std::vector<Sample> samples = options.path.empty() ? std::vector<Sample>() : given_samples(model, options);
  const size_t given = samples.size();
  std::map<std::string, Type> earlier;
  for (const auto& [name, shapes] :
       {std::pair("min", options.min_shapes), {"opt", options.opt_shapes}, {"max", options.max_shapes}}) {
    if (shapes.empty()) continue;
    Options sized = options;
    sized.shapes.append_range(shapes);
    const std::map<std::string, Type> types = apply_shapes(*model.graph, sized.shapes);
    require_no_smaller(std::exchange(earlier, types), types);
    samples.append_range(Finder(model, sized).generated(options, text(" at the {} shape", name)));
  }
  if (given > 0 && samples.size() == given && options.samples > 1) {
    bad_input("--samples is for generated inputs; give --inputs a folder for several of your own");
  }
  return samples.empty() ? Finder(model, options).generated(options, "") : samples;
}

std::vector<Sample> further_samples(const Model& model, const Options& options) {
  return has_free_sizes(options) ? Finder(model, options).further(options.seed) : std::vector<Sample>();
}

std::optional<Sample> large_sample(const Model& model, const Options& options, int64_t size, double most_work) {
  return size > 0 && has_free_sizes(options) ? Finder(model, options).large(options.seed, size, most_work)
                                             : std::nullopt;
}

std::optional<Sample> edge_sample(const Model& model, const Options& options) {
  if (options.given || !options.path.empty()) return std::nullopt;
  Options sized = options;
  const auto& at_a_limit = !options.min_shapes.empty() ? options.min_shapes : options.max_shapes;
  sized.shapes.append_range(!options.opt_shapes.empty() ? options.opt_shapes : at_a_limit);
  return Finder(model, sized).at_edges(options.seed);
}

std::optional<Sample> other_sample(const Model& model, const Options& options, uint64_t number) {
  Options drawn = options;
  drawn.seed += options.samples - 1 + number;
  drawn.samples = 1;
  if (options.path.empty()) return find_samples(model, drawn)[0];
  std::vector<Finding> notes;
  const Sample first = find_samples(model, options)[0];
  const TensorMap given = first.load(notes);
  // The reference has no result for some values that are valid, such as a divisor of zero.
  const auto has_result = [&](const TensorMap& feeds) {
    try {
      interp::run_reference(model, feeds);
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  const auto is_usable = [&](const TensorMap& feeds) {
    const auto divides = [](const Node* node) { return node->is("Div") || node->is("Mod"); };
    const auto has_integers = [](const auto& entry) { return is_integer(entry.second.dtype()); };
    if (feeds == given || !is_valid_on(model, interp::types_of(feeds), feeds)) return false;
    return std::ranges::none_of(all_nodes(*model.graph), divides) || std::ranges::none_of(feeds, has_integers) ||
           has_result(feeds) || !has_result(given);
  };
  TensorMap moved = given;
  TensorMap all_moved = given;
  for (uint64_t i = 0; i < number; ++i) {
    moved = with_fractions_scaled(with_values_moved(moved));
    for (Tensor& tensor : all_moved | std::views::values) tensor = rotated(tensor);
  }
  const auto sample_of = [](const std::string& name, const TensorMap& feeds) {
    return Sample{name, [feeds](std::vector<Finding>&) { return feeds; }};
  };
  if (is_usable(moved)) return sample_of(first.name + " with other values", moved);
  if (const TensorMap feeds = Finder(model, drawn).drawn_like(given, drawn.seed); is_usable(feeds))
    return sample_of(text("seed {}", drawn.seed), feeds);
  return is_usable(all_moved) ? std::optional(sample_of(first.name + " with other values", all_moved)) : std::nullopt;
}

std::optional<Sample> left_padded(const Model& model, const Sample& sample) {
  std::vector<Finding> notes;
  const TensorMap given = sample.load(notes);
  TensorMap feeds = given;
  for (const Value* input : model.graph->required_inputs()) {
    Tensor& fed = feeds.at(input->name);
    if (is_mask(*input) && fed.is_array() && fed.rank() == 2 && fed.size() > 1)
      fed = with_edge_values(*input, generate(*input, fed.dims(), std::nullopt, 0));
    if (!fed) fed = given.at(input->name);
  }
  if (feeds == given || !is_valid_on(model, interp::types_of(feeds), feeds)) return std::nullopt;
  return Sample{sample.name + " padded on the left", [feeds](std::vector<Finding>&) { return feeds; }};
}

Sample first_of(const std::vector<Sample>& samples, const Options& options) {
  if (samples.size() == 1 || options.path.empty()) return samples[0];
  return with_finding(
      samples[0], {.rule = Rule::kPassedOver,
                   .severity = Severity::kWarning,
                   .message = text("of {}, only {} is used", counted(std::ssize(samples), "sample"), samples[0].name),
                   .help = "this command takes one sample; `assay verify` takes them all"});
}

std::vector<ShapeRange> shape_ranges(const Model& model, const Options& options) {
  std::vector<std::map<std::string, Type>> sized;
  for (const std::vector<std::string>& own : {options.min_shapes, options.opt_shapes, options.max_shapes}) {
    std::vector<std::string> shapes = options.shapes;
    shapes.append_range(own);
    if (!own.empty()) sized.push_back(choose_sizes(model, apply_shapes(*model.graph, shapes)));
  }
  std::vector<ShapeRange> ranges;
  if (sized.empty()) return ranges;
  const size_t usual =
      !options.opt_shapes.empty() && options.min_shapes.empty() ? 0 : std::min<size_t>(1, sized.size() - 1);
  for (const std::string& name : sized[0] | std::views::keys) {
    const auto dims = [&](size_t i) { return sized[i].at(name).dims().value_or(Dims()); };
    ranges.push_back({name, dims(0), dims(usual), dims(sized.size() - 1)});
  }
  return ranges;
}

}  // namespace assay::inputs
