#include "assay/inputs/samples.h"

#include <algorithm>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/inputs/bind.h"
#include "assay/inputs/generate.h"
#include "assay/inputs/image.h"
#include "assay/inputs/sizes.h"
#include "assay/io/image_file.h"
#include "assay/io/value_file.h"

namespace assay::inputs {
namespace {

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

// input_0.pb, as in ONNX's test_data_set_N folders.
bool is_test_input(const Path& path) {
  const std::string stem = path.stem();
  return path.extension() == ".pb" && stem.starts_with("input_") && parse_integer(stem.substr(6));
}

class Finder {
 public:
  Finder(const Model& model, const Options& options)
      : model_(model),
        graph_(*model.graph),
        types_(apply_shapes(graph_, options.shapes)),
        ranges_(parse_ranges(graph_, options.ranges)) {}

  [[nodiscard]] Sample generated(uint64_t seed) const {
    const auto types = choose_sizes(model_, types_);
    TensorMap feeds;
    for (const Value* input : graph_.required_inputs()) {
      const Dims dims = dims_of(types.at(input->name).shape.value_or(Shape{})).value_or(Dims{});
      feeds[input->name] = generate(*input, dims, range_of(*input), seed);
    }
    return {text("seed {}", seed), [feeds](std::vector<Finding>&) { return feeds; }};
  }

  [[nodiscard]] std::vector<Sample> in_file(const Path& path) const {
    if (io::is_image_file(path)) return {image(path)};
    const std::vector<io::TensorSet> sets = io::load_tensors(path);
    std::vector<Sample> samples;
    for (size_t i = 0; i < sets.size(); ++i) {
      samples.push_back(
          tensors(sets.size() > 1 ? text("{}[{}]", path.string(), i) : path.string(), [set = sets[i]] { return set; }));
    }
    return samples;
  }

  // A folder is one sample if its files are the inputs. Otherwise each of its files and folders is a sample.
  [[nodiscard]] std::vector<Sample> in_folder(const Path& folder, bool is_top) const {
    const std::vector<Path> entries = list_folder(folder);
    if (const std::vector<Path> files = input_files(entries); !files.empty()) {
      return {tensors(folder, [&graph = graph_, files] { return read_input_files(graph, files); })};
    }
    std::vector<Sample> samples;
    for (const Path& path : entries) {
      if (is_folder(path)) {
        if (is_top) samples.append_range(in_folder(path, false));
      } else if (io::is_image_file(path)) {
        samples.push_back(image(path));
      } else if (ending_of(path) == ".json") {
        if (Bytes::map(path).view().contains("polygraphy_class")) samples.append_range(in_file(path));
      } else if (io::is_tensor_file(path)) {
        samples.push_back(tensors(path, [path] { return io::load_tensors(path).at(0); }));
      }
    }
    return samples;
  }

 private:
  [[nodiscard]] std::optional<Range> range_of(const Value& input) const {
    const auto found = ranges_.find(input.name);
    return found != ranges_.end() ? std::optional(found->second) : std::nullopt;
  }

  // input_N.pb, or a .npy or .pb named after each input.
  [[nodiscard]] std::vector<Path> input_files(std::vector<Path> files) const {
    const bool is_test_data = std::ranges::any_of(files, is_test_input);
    std::erase_if(files, [&](const Path& path) {
      if (is_test_data) return !is_test_input(path);
      const bool holds_one = path.extension() == ".npy" || path.extension() == ".pb";
      return !holds_one || !std::ranges::contains(graph_.inputs, path.stem().string(), &Value::name);
    });
    return files;
  }

  static io::TensorSet read_input_files(const Graph& graph, const std::vector<Path>& files) {
    io::TensorSet set;
    for (const Path& path : files) {
      const auto named = std::ranges::find(graph.inputs, path.stem().string(), &Value::name);
      const std::vector<const Value*> required = graph.required_inputs();
      const Value* input = set.size() < required.size() ? required[set.size()] : nullptr;
      if (!is_test_input(path)) input = *named;
      NamedTensor& added = set.emplace_back(io::load_value(path, input != nullptr ? input->type : Type()));
      if (!is_test_input(path)) added.name = path.stem();
      // In test data the order counts, and names are often stale.
      if (!std::ranges::contains(graph.inputs, added.name, &Value::name)) added.name.clear();
    }
    return set;
  }

  [[nodiscard]] Sample tensors(const std::string& name, const std::function<io::TensorSet()>& read) const {
    if (!ranges_.empty()) bad_input("--range is for generated inputs and images, and {} holds tensors", name);
    return {name, [name, read, &graph = graph_, types = types_](std::vector<Finding>& notes) {
              const io::TensorSet set = read();
              return within(name, [&] { return bind(graph, types, set, notes); });
            }};
  }

  [[nodiscard]] Sample image(const Path& path) const {
    const std::vector<const Value*> required = graph_.required_inputs();
    if (required.size() != 1) {
      throw Error(Cause::kBadInput,
                  text("{} is an image, but the model has {}", path.string(), counted(std::ssize(required), "input")),
                  text("save {} in an .npz file", list_inputs(graph_)));
    }
    const Value& input = *required[0];
    return {path,
            [path, name = input.name, type = types_.at(input.name), range = range_of(input)](std::vector<Finding>&) {
              return TensorMap{{name, image_as_input(io::load_image(path), type, range)}};
            }};
  }

  const Model& model_;
  const Graph& graph_;
  std::map<std::string, Type> types_;
  std::map<std::string, Range> ranges_;
};

}  // namespace

std::vector<Sample> find_samples(const Model& model, const Options& options) {
  const Finder finder(model, options);
  if (options.path.empty()) return {finder.generated(options.seed)};
  std::vector<Sample> samples =
      is_folder(options.path) ? finder.in_folder(options.path, true) : finder.in_file(options.path);
  if (!samples.empty()) return samples;
  if (model.graph->required_inputs().empty()) return {finder.generated(options.seed)};
  throw Error(
      Cause::kBadInput, text("{} holds no inputs", options.path.string()),
      "give tensors (.npz, .npy, .pb, .safetensors, Polygraphy's JSON), PNG or JPEG images, or a folder of them");
}

}  // namespace assay::inputs
