#include "assay/scenario/prompts.h"

#include <algorithm>
#include <ranges>

#include "assay/inputs/bind.h"
#include "assay/inputs/companions.h"
#include "assay/inputs/generate.h"
#include "assay/inputs/listing.h"
#include "assay/io/image_file.h"
#include "assay/io/model_file.h"
#include "assay/scenario/media.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::scenario {
namespace {

constexpr int64_t kOpenSize = 16;

std::vector<const Value*> other_inputs(const Decoder& decoder) {
  std::vector<const Value*> others = decoder.first_model().graph->required_inputs();
  others.append_range(decoder.model.graph->required_inputs());
  std::erase_if(others, [&](const Value* input) {
    return follows_from_text(*input) || std::ranges::contains(decoder.states, input, &State::input);
  });
  return others;
}

bool takes_encoding(const Value* input) {
  return is_float(input->type.dtype) && !inputs::is_mask(*input) && input->type.shape.value_or(Shape(3)).size() == 3;
}

TensorMap generated_others(const Decoder& decoder, uint64_t seed) {
  TensorMap others;
  for (const Value* input : other_inputs(decoder)) {
    Dims dims;
    for (const Dim& dim : input->type.shape.value_or(Shape())) {
      const int64_t usual = dims.empty() ? 1 : kOpenSize;
      dims.push_back(dim.is_number() ? dim.value() : usual);
    }
    others[input->name] = inputs::generate(
        *input, dims, inputs::is_mask(*input) ? std::optional(inputs::Range{1, 1}) : std::nullopt, seed);
  }
  return others;
}

Tensor first_row(const Tensor& tensor) { return take_along(tensor, 0, Dims{0}); }

std::vector<PromptSource> through_encoder(const Decoder& decoder, const Path& file, inputs::Options options,
                                          const Prompt& usual) {
  // Its samples refer to it, so it lives as long as they do.
  const auto encoder = std::make_shared<const Model>(io::load_in_order(file));
  options.scenario = {.prompt = options.scenario.prompt, .carries = {"none"}, .tokenizer = options.scenario.tokenizer};
  options.shapes.clear();
  const std::vector<const Value*> others = other_inputs(decoder);
  std::vector<PromptSource> sources;
  for (const inputs::Sample& sample :
       within(file.string(), [&] { return scenario::find_samples(*encoder, options); })) {
    const auto load = [=](const Run& run) {
      std::vector<Finding> notes;
      const TensorMap feeds = sample.load(notes);
      const Tensor encoding = first_row(within(file.string(), [&] { return run(*encoder, feeds, {}).at(0); }));
      const auto mask =
          std::ranges::find_if(encoder->graph->inputs, [](const Value* input) { return is_text_mask(*input); });
      Prompt prompt = usual;
      for (const Value* input : others) {
        Tensor& given = prompt.others.at(input->name);
        if (takes_encoding(input))
          given = within(file.string(), [&] { return inputs::adapt(input->name, encoding, input->type, notes); });
        if (!inputs::is_mask(*input) || encoding.rank() < 2) continue;
        const Dims dims{1, encoding.dims()[1]};
        const Tensor own = mask != encoder->graph->inputs.end() ? first_row(feeds.at((*mask)->name)) : Tensor();
        given = convert(own.dims() == dims ? own : broadcast_to(scalar_of(DType::kInt64, 1), dims), input->type.dtype);
      }
      return prompt;
    };
    sources.push_back({.name = sample.name, .load = load, .has_encoder = true});
  }
  return sources;
}

// Of a file with several rows, each is a prompt.
std::vector<PromptSource> in_tensors(const Decoder& decoder, const inputs::Sample& sample, Prompt usual) {
  std::vector<Finding> notes;
  Tensor ids;
  Tensor mask;
  const io::TensorSet given = sample.read();
  for (const auto& [name, tensor] : given) {
    const bool is_unnamed =
        given.size() == 1 && !std::ranges::contains(decoder.model.graph->inputs, name, &Value::name);
    const Value& input = is_unnamed ? decoder.tokens : inputs::input_named(*decoder.first_model().graph, name);
    if (&input == &decoder.tokens || name == decoder.tokens.name) ids = tensor;
    if (is_text_mask(input)) mask = tensor;
    if (usual.others.contains(name)) usual.others[name] = inputs::adapt(name, tensor, input.type, notes);
  }
  if (!ids) return {{sample.name, [usual](const Run&) { return usual; }}};
  if (!is_integer(ids.dtype()) || ids.size() == 0 || ids.rank() == 0 || ids.rank() > 2)
    bad_input("{} has {}, and a prompt is a row of token ids", sample.name, ids.type_text());
  std::vector<PromptSource> sources;
  const int64_t length = ids.dims().back();
  for (int64_t row = 0; row * length < ids.size(); ++row) {
    usual.tokens.clear();
    for (int64_t i = row * length; i < (row + 1) * length; ++i) {
      if (mask.dims() != ids.dims() || number_at(mask, i) != 0) usual.tokens.push_back(integer_at(ids, i));
    }
    if (usual.tokens.empty()) bad_input("{} has a row that is all padding", sample.name);
    sources.push_back({ids.size() > length ? text("{}[{}]", sample.name, row) : sample.name,
                       [usual](const Run&) { return usual; }, true});
  }
  return sources;
}

// Whether the user's tensors are for the decoder itself, and not for its encoder.
bool are_for_decoder(const Decoder& decoder, const inputs::Options& options) {
  if (options.path.empty() || !text_files(options.path).empty() || !sound_files(options.path).empty() ||
      io::is_image_file(inputs::list_samples(*decoder.model.graph, options.path).samples.at(0).path))
    return false;
  const std::vector<const Value*> others = other_inputs(decoder);
  return std::ranges::any_of(inputs::find_samples(decoder.model, options)[0].read(), [&](const NamedTensor& given) {
    return std::ranges::contains(others, given.name, &Value::name);
  });
}

}  // namespace

std::vector<PromptSource> find_prompts(const Decoder& decoder, const inputs::Options& options,
                                       std::vector<Finding>& notes) {
  Prompt usual{{decoder.config.start.value_or(1)}, generated_others(decoder, options.seed)};
  const bool needs_encoder = std::ranges::any_of(other_inputs(decoder), takes_encoding);
  if (!needs_encoder && !options.scenario.encoder.empty())
    bad_input("--encoder is given, and the model takes no encoder's outputs");
  if (needs_encoder && !are_for_decoder(decoder, options)) {
    const Path file =
        options.scenario.encoder.empty() ? inputs::encoder_beside(decoder.model.origin) : options.scenario.encoder;
    if (!file.empty()) return through_encoder(decoder, file, options, usual);
    notes.push_back({.rule = Rule::kScenario,
                     .severity = Severity::kNote,
                     .message = "no encoder lies beside the model, so its outputs are generated",
                     .help = "name it with --encoder"});
  }
  if (!sound_files(options.path).empty())
    throw Error(Cause::kBadInput, "a sound is for an encoder, and this decoder has none", "name it with --encoder");
  const auto tokenizer = std::make_shared<Tokenizer>(decoder.model, options.scenario.tokenizer);
  const auto reading = [&](const std::string& name, const std::function<std::string()>& read) {
    if (!is_integer(decoder.tokens.type.dtype))
      bad_input("text is for a model that takes token ids, and this one takes their embeddings");
    const auto load = [=](const Run&) {
      Prompt prompt{tokenizer->encode(std::array{read()}).at(0), usual.others};
      if (prompt.tokens.empty()) bad_input("{} has no tokens", name);
      return prompt;
    };
    return PromptSource{name, load, true};
  };
  if (const std::string& words = options.scenario.prompt; !words.empty())
    return {reading("the prompt", [words] { return words; })};
  if (options.path.empty())
    return {{text("its own text of seed {}", options.seed), [usual](const Run&) { return usual; }}};
  std::vector<PromptSource> sources;
  for (const Path& file : text_files(options.path)) sources.push_back(reading(file, [file] { return text_in(file); }));
  for (const inputs::Sample& sample :
       sources.empty() ? inputs::find_samples(decoder.model, options) : std::vector<inputs::Sample>())
    sources.append_range(in_tensors(decoder, sample, usual));
  return sources;
}

}  // namespace assay::scenario
