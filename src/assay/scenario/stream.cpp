#include "assay/scenario/stream.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/inputs/settings.h"
#include "assay/inputs/sizes.h"
#include "assay/inputs/sound.h"
#include "assay/interp/inference.h"
#include "assay/scenario/media.h"
#include "assay/tensor/elements.h"

namespace assay::scenario {
namespace {

constexpr uint64_t kUsualChunks = 8;

using Chunks = std::vector<std::function<TensorMap()>>;

class Stream : public Scenario {
 public:
  Stream(Model model, const std::vector<State>& its_states, inputs::Options options)
      : model_(std::move(model)), options_(std::move(options)), sounds_(sound_files(options_.path)) {
    states = its_states;
    if (!options_.scenario.prompt.empty()) bad_input("--prompt is for a model that takes token ids");
    for (const State& state : states) {
      if (!state.output) bad_input("no output continues the input \"{}\"; name one with --carry", state.input->name);
      state_inputs_.push_back(state.input);
    }
    for (const Path& sound : sounds_) names.push_back(sound.string());
    if (names.empty()) names = {options_.path.empty() ? text("seed {}", options_.seed) : options_.path.string()};
    front_.origin = model_.origin;
    for (const Value* input : model_.graph->required_inputs()) {
      if (!std::ranges::contains(state_inputs_, input))
        front_.graph->inputs.emplace_back(&front_.graph->add_value(input->name))->type = input->type;
    }
    chunks_of(0, 1).at(0)();
  }

  [[nodiscard]] Transcript play(size_t index, const Run& run) const override {
    Transcript made;
    try {
      follow(
          chunks_of(index, kUsualChunks), run,
          [&](const TensorMap& feeds) {
            if (made.first.empty()) made.first = feeds;
            made.last = feeds;
          },
          made.outputs);
    } catch (const Error&) {
      if (made.first.empty()) throw;
      made.failure = std::current_exception();
    }
    return made;
  }

  [[nodiscard]] std::vector<inputs::Sample> further(const Transcript& /*first*/, const Run& /*run*/) const override {
    return inputs::further_samples(model_, options_);
  }

  [[nodiscard]] std::vector<inputs::Sample> data(int64_t count) const override {
    const Run run = usual_run();
    std::vector<inputs::Sample> samples;
    std::vector<Tensor> outputs;
    for (const auto& [index, name] : std::views::enumerate(names)) {
      follow(
          chunks_of(index, count), run,
          [&, step = 0](TensorMap feeds) mutable {
            // A worker's tensors share one mapping.
            for (const Value* state : state_inputs_) feeds[state->name] = feeds[state->name].clone();
            samples.push_back({text("{}, step {}", name, ++step), [feeds](std::vector<Finding>&) { return feeds; }});
          },
          outputs);
    }
    return samples;
  }

 private:
  static Chunks loaders_of(const std::vector<inputs::Sample>& samples) {
    Chunks chunks;
    for (const inputs::Sample& sample : samples) {
      chunks.emplace_back([load = sample.load] {
        std::vector<Finding> notes;
        return load(notes);
      });
    }
    return chunks;
  }

  [[nodiscard]] Chunks generated(uint64_t count) const {
    return loaders_of(inputs::find_samples(
        model_, {.shapes = options_.shapes, .ranges = options_.ranges, .seed = options_.seed, .samples = count}));
  }

  // A chunk is as long as a generated one, whose other inputs it has too.
  [[nodiscard]] Chunks chunks_of_sound(const Path& file) const {
    const Value& input = sound_input(*model_.graph, state_inputs_);
    const TensorMap usual = generated(1)[0]();
    inputs::SoundRecipe recipe(model_, options_.image.preprocessor);
    for (const auto& [name, tensor] : usual) {
      if (tensor.size() == 1 && (name == "sr" || name.contains("rate")) && number_at(tensor, 0) >= 1000)
        recipe.set_rate(std::min<int64_t>(integer_at(tensor, 0), 192'000));
    }
    const Tensor& like = usual.at(input.name);
    if (like.rank() == 0 || like.size() != like.dims().back() || like.size() == 0)
      bad_input("a sound is cut into chunks of plain samples, and the model takes {}", like.type_text());
    const auto samples = std::make_shared<const std::vector<double>>(recipe.samples_in(file));
    Chunks chunks;
    for (size_t at = 0; at < samples->size(); at += like.size()) {
      chunks.emplace_back([=, name = input.name] {
        std::vector<double> own(std::from_range, std::span(*samples).subspan(at) | std::views::take(like.size()));
        own.resize(like.size());
        TensorMap feeds = usual;
        feeds[name] = tensor_of(like.dtype(), like.dims(), own);
        return feeds;
      });
    }
    return chunks;
  }

  [[nodiscard]] Chunks chunks_of(size_t index, uint64_t usual) const {
    const uint64_t steps = options_.scenario.steps;
    if (options_.path.empty()) return generated(steps > 0 ? steps : usual);
    Chunks chunks =
        sounds_.empty() ? loaders_of(inputs::find_samples(front_, options_)) : chunks_of_sound(sounds_[index]);
    // One sample is given in each step.
    if (steps > 0 && (chunks.size() == 1 || steps < chunks.size())) chunks.resize(steps, Chunks::value_type(chunks[0]));
    return chunks;
  }

  [[nodiscard]] TensorMap empty_states(const TensorMap& chunk) const {
    interp::Types types = inputs::apply_shapes(*model_.graph, options_.shapes);
    for (const auto& [name, tensor] : chunk) types[name] = Type::of(tensor);
    types = inputs::choose_sizes(model_, inputs::with_ranks(model_, types));
    TensorMap empty;
    for (const Value* input : state_inputs_) {
      Dims dims = types.at(input->name).dims().value_or(Dims());
      if (const std::optional<size_t> axis = growing_axis(*input)) dims.at(*axis) = 0;
      empty[input->name] = Tensor::zeros(input->type.dtype, dims);
    }
    return empty;
  }

  void follow(const Chunks& chunks, const Run& run, const std::function<void(const TensorMap&)>& before_run,
              std::vector<Tensor>& outputs) const {
    Progress progress("running the steps", std::ssize(chunks));
    TensorMap carried;
    for (const auto& chunk : chunks) {
      TensorMap feeds = chunk();
      for (const auto& [name, tensor] : carried.empty() ? empty_states(feeds) : carried) feeds[name] = tensor;
      if (options_.path.empty() && !is_recurrent(states)) {
        for (const auto& [name, tensor] : inputs::fitting_settings(model_, feeds)) feeds[name] = tensor;
      }
      before_run(feeds);
      outputs = run(model_, feeds, {});
      for (const State& state : states) {
        const Tensor& next = carried[state.input->name] = outputs.at(state.output.value_or(0));
        if (next.dtype() != state.input->type.dtype ||
            !may_be_equal(shape_of(next.dims()), state.input->type.shape.value_or(shape_of(next.dims()))))
          bad_input("the next \"{}\" would be {}, and the model takes {}", state.input->name, next.type_text(),
                    state.input->type.to_text());
      }
      progress.advance();
    }
  }

  Model model_;
  Model front_;  // has only the inputs that are no state, so that samples can be read for it
  inputs::Options options_;
  std::vector<Path> sounds_;
  std::vector<const Value*> state_inputs_;
};

}  // namespace

bool is_recurrent(std::span<const State> states) {
  return std::ranges::all_of(states, [](const State& state) {
    return state.output && !growing_axis(*state.input) && attention_on(*state.input) == nullptr &&
           !state.input->name.starts_with("past") &&
           (!state.input->type.shape ||
            may_be_equal(*state.input->type.shape,
                         state.input->graph().outputs[*state.output]->type.shape.value_or(*state.input->type.shape)));
  });
}

std::shared_ptr<Scenario> stream_scenario(const Model& model, const std::vector<State>& states,
                                          const inputs::Options& options) {
  return std::make_shared<Stream>(model, states, options);
}

}  // namespace assay::scenario
