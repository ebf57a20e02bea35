#include "assay/scenario/media.h"

#include <algorithm>
#include <ranges>

#include "assay/base/call_files.h"
#include "assay/base/files.h"
#include "assay/base/unicode.h"
#include "assay/inputs/bind.h"
#include "assay/inputs/generate.h"
#include "assay/inputs/made_up.h"
#include "assay/inputs/sound.h"
#include "assay/io/image_file.h"
#include "assay/scenario/text_config.h"
#include "assay/scenario/text_feeds.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::scenario {
namespace {

constexpr size_t kLargestText = size_t{32} << 20;
constexpr int64_t kUsualPositions = 512;

std::vector<Path> files_ending(const Path& path, std::string_view ending) {
  std::vector<Path> entries = is_folder(path) ? list_folder(path) : std::vector{path};
  for (const Path& entry : std::vector(entries)) {
    if (is_folder(entry)) entries.append_range(list_folder(entry));
  }
  const auto is_other_sample = [](const Path& file) {
    return io::is_image_file(file) || (io::is_tensor_file(file) && ending_of(file) != ".json");
  };
  if (std::ranges::any_of(entries, is_other_sample)) return {};
  std::erase_if(entries, [&](const Path& file) { return ending_of(file) != ending || is_folder(file); });
  std::ranges::for_each(entries, note_input);
  return entries;
}

inputs::Sample bound(const Model& model, const std::string& name, const std::function<TensorMap()>& make) {
  return {name, [graph = model.graph, name, make](std::vector<Finding>& notes) {
            io::TensorSet tensors;
            for (const auto& [input, tensor] : make()) tensors.push_back({input, tensor});
            return within(name, [&] { return inputs::bind(*graph, {}, tensors, notes); });
          }};
}

std::vector<inputs::Sample> text_samples(const Model& model, const inputs::Options& options,
                                         std::span<const Path> files) {
  const Value* input = token_input(*model.graph);
  if (input == nullptr || !is_integer(input->type.dtype))
    bad_input("text is for a model that takes token ids, and this one takes {}", inputs::list_inputs(*model.graph));
  std::vector<std::string> names(files.empty() ? 1 : 0, "the prompt");
  std::vector<std::string> lines(names.size(), options.scenario.prompt);
  for (const Path& file : files) {
    const size_t before = lines.size();
    for (const auto& [number, line] : std::views::enumerate(split(text_in(file), '\n'))) {
      if (trim(line).empty()) continue;
      lines.emplace_back(trim(line));
      names.push_back(text("{}:{}", file.string(), number + 1));
    }
    if (lines.size() == before + 1) names.back() = file;
  }
  const int64_t length = fixed_size(*input, 1);
  const int64_t longest =
      length > 0 ? length : std::min(TextConfig::of(model).most_positions.value_or(kUsualPositions), kUsualPositions);
  std::vector<inputs::Sample> samples;
  for (auto [name, tokens] :
       std::views::zip(names, Tokenizer(model, options.scenario.tokenizer).encode(lines, longest))) {
    if (tokens.empty()) bad_input("{} has no tokens", name);
    Tokens mask(tokens.size(), 1);
    for (Tokens* each : {&tokens, &mask}) each->resize(std::max<size_t>(length, each->size()));
    const size_t rows = std::max<int64_t>(fixed_size(*input, 0), 1);
    const Reading reading{std::vector(rows, tokens), std::vector(rows, mask)};
    samples.push_back(bound(model, name, [graph = model.graph, reading] { return feeds_for(*graph, reading); }));
  }
  return samples;
}

std::vector<inputs::Sample> sound_samples(const Model& model, const inputs::Options& options,
                                          std::span<const Path> files) {
  const Value& input = sound_input(*model.graph);
  const Type type = inputs::apply_shapes(*model.graph, options.shapes).at(input.name);
  const auto recipe = std::make_shared<const inputs::SoundRecipe>(model, options.image.preprocessor);
  const auto feeds_of = [recipe, type, &input](const Path& file) {
    const Tensor sound = recipe->input_from(recipe->samples_in(file), type);
    TensorMap feeds{{input.name, sound}};
    for (const Value* other : input.graph().required_inputs()) {
      const bool is_length = is_integer(other->type.dtype) && lowercase(other->name).contains("len");
      const int64_t length = sound.dims().back();
      if (inputs::is_mask(*other)) feeds[other->name] = broadcast_to(scalar_of(other->type.dtype, 1), {1, length});
      if (is_length) feeds[other->name] = tensor_of(other->type.dtype, {1}, Dims{length});
    }
    return feeds;
  };
  return {std::from_range, files | std::views::transform([&](const Path& file) {
                             return bound(model, file, std::bind_front(feeds_of, file));
                           })};
}

}  // namespace

std::vector<Path> text_files(const Path& path) { return files_ending(path, ".txt"); }
std::vector<Path> sound_files(const Path& path) { return files_ending(path, ".wav"); }

std::string text_in(const Path& file) {
  const Bytes content = Bytes::map(file);
  if (content.size() > kLargestText) bad_input("{} has over 32 MiB of text; give a part of it", file.string());
  std::string whole = within(file.string(), [&] { return decode_text(content.view()); });
  if (whole.contains('\0'))
    throw Error(Cause::kBadInput, text("{} holds zero bytes, as UTF-16 without a byte order mark does", file.string()),
                "save it as UTF-8");
  if (!whole.contains('\n')) std::ranges::replace(whole, '\r', '\n');
  std::erase(whole, '\r');
  if (trim(whole).empty()) bad_input("{} holds no text", file.string());
  return std::string(trim(whole));
}

const Value& sound_input(const Graph& graph, std::span<const Value* const> left_out) {
  for (const Value* input : graph.required_inputs()) {
    if (is_float(input->type.dtype) && !std::ranges::contains(left_out, input)) return *input;
  }
  bad_input("a sound is for a model that takes floats, and this one takes {}", inputs::list_inputs(graph));
}

std::vector<inputs::Sample> media_samples(const Model& model, const inputs::Options& options) {
  if (!options.scenario.prompt.empty()) return text_samples(model, options, {});
  if (const std::vector<Path> sounds = sound_files(options.path); !sounds.empty())
    return sound_samples(model, options, sounds);
  const std::vector<Path> texts = text_files(options.path);
  if (texts.empty() || (token_input(*model.graph) == nullptr && is_folder(options.path))) return {};
  return text_samples(model, options, texts);
}

}  // namespace assay::scenario
