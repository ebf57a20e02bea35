#include "assay/scenario/text_scenario.h"

#include <algorithm>
#include <ranges>

#include "assay/base/parallel.h"
#include "assay/base/progress.h"
#include "assay/interp/inference.h"
#include "assay/interp/reference.h"
#include "assay/ir/group.h"
#include "assay/scenario/prompts.h"
#include "assay/scenario/scripts.h"
#include "assay/tensor/statistics.h"

namespace assay::scenario {
namespace {

constexpr int64_t kUsualSteps = 4;
constexpr int64_t kOwnPrompt = 13;   // tokens
constexpr int64_t kFilePrompt = 64;  // the tokens that a prefill takes from the start of a file
constexpr int64_t kPassage = 128;    // the tokens of one sample of data
constexpr int64_t kAnswer = 32;      // the same for a decoder that follows an encoder
constexpr int64_t kWrittenAtOnce = 16;
constexpr int64_t kStepsPastWindow = 5;
constexpr int64_t kWidestWindow = 1 << 15;
constexpr double kWorkOfLongPrefill = 1e11;  // in arithmetic operations

double work_per_token(const Model& model) {
  double count = 0;
  for_each_graph(*model.graph, [&](const Graph& graph) {
    for (const Value* weight : graph.weights) count += static_cast<double>(weight->weight.tensor.size());
  });
  return 2 * count;
}

int64_t token_after(const Decoder& decoder, const Tensor& result, Random* random) {
  return decoder.has_scores() || random == nullptr ? next_token(result, random)
                                                   : static_cast<int64_t>(random->next() % 2);
}

inputs::Sample sample_with(const std::string& name, const TensorMap& feeds, bool is_further = true) {
  return {.name = name, .load = [feeds](std::vector<Finding>&) { return feeds; }, .is_further = is_further};
}

class TextScenario : public Scenario {
 public:
  TextScenario(const Model& model, const std::vector<State>& its_states, inputs::Options options,
               std::vector<Finding>& notes)
      : decoder_(
            std::make_shared<const Decoder>(model, its_states, inputs::apply_shapes(*model.graph, options.shapes))),
        options_(std::move(options)),
        sources_(find_prompts(*decoder_, options_, notes)) {
    states = its_states;
    names.assign_range(sources_ | std::views::transform(&PromptSource::name));
    if (decoder_->prefill_model || sources_[0].has_encoder) return;
    const TensorMap feeds =
        Generation(*decoder_, {}, decoder_->least_batch()).feeds_to_read({Tokens(decoder_->can_prefill() ? 2 : 1)});
    if (const interp::Inference types(model, interp::types_of(feeds)); !types.conflicts().empty())
      throw types.conflicts()[0].error.within("on an empty cache");
  }

  [[nodiscard]] const Decoder* decoder() const override { return decoder_.get(); }

  [[nodiscard]] Transcript play(size_t index, const Run& run) const override {
    const PromptSource& source = sources_[index];
    const int64_t most = decoder_->longest();
    const int64_t steps =
        options_.scenario.steps > 0 ? static_cast<int64_t>(options_.scenario.steps) : std::min(kUsualSteps, most / 2);
    Prompt prompt = source.load(run);
    const auto fitting = [&](int64_t usual) { return std::max<int64_t>(std::min(usual, most - steps), 1); };
    if (!source.has_text)
      prompt.tokens =
          written(*decoder_, prompt, !source.has_encoder, 1, fitting(kOwnPrompt), options_.seed, run, false)[0];
    if (!options_.path.empty()) prompt.tokens.resize(std::min(std::ssize(prompt.tokens), fitting(kFilePrompt)));
    if (std::ssize(prompt.tokens) + steps > most)
      bad_input("the model takes at most {}, and {} has {} before {}", counted(most, "token"), source.name,
                prompt.tokens.size(), counted(steps, "step"));
    return play_text(*decoder_, prompt, steps, run);
  }

  [[nodiscard]] std::vector<inputs::Sample> further(const Transcript& first, const Run& run) const override {
    std::vector<inputs::Sample> samples;
    if (first.failure) return samples;
    if (const std::optional<Script> batch = batch_script(*decoder_, first)) add_runs(*batch, run, samples);
    samples.append_range(past_window(decoder_->window(), first, run));
    return samples;
  }

  [[nodiscard]] std::vector<inputs::Sample> past_window(int64_t window, const Transcript& first,
                                                        const Run& run) const override {
    std::vector<inputs::Sample> samples;
    if (first.failure) return samples;
    const std::string name = text("a text that is longer than {}", counted(window, "token"));
    if (const std::optional<Transcript> longer = play_past_window(*decoder_, window, first, run)) {
      if (longer->failure && !is_valid_on(longer->last)) return samples;
      if (!decoder_->prefill_model &&
          work_per_token(decoder_->model) * static_cast<double>(window) < kWorkOfLongPrefill / 20) {
        const int64_t length = std::ssize(longer->prompt.tokens) + std::ssize(longer->tokens);
        const Tokens all = repeated_to(first.prompt.tokens, decoder_->can_prefill() ? length : 1);
        samples.push_back(
            sample_with(name + ", prefill",
                        Generation(*decoder_, first.prompt.others, decoder_->least_batch()).feeds_to_read({all})));
      }
      samples.push_back(sample_with(name + ", last step", longer->last));
    } else if (window > 0 && window < std::min(kWidestWindow, decoder_->longest() - kStepsPastWindow) &&
               !states.empty()) {
      Generation stretched(*decoder_, first.prompt.others, decoder_->least_batch());
      stretched.read({first.prompt.tokens}, run);
      stretched.stretch_to(window + kStepsPastWindow - 1);
      if (const TensorMap feeds = stretched.feeds_to_read({{first.prompt.tokens.back()}}); is_valid_on(feeds))
        samples.push_back(sample_with(name + ", last step", feeds));
    }
    return samples;
  }

  [[nodiscard]] std::vector<inputs::Sample> unusual(const Transcript& first, const Run& run) const override {
    std::vector<inputs::Sample> samples;
    if (const auto chunk = first.failure ? std::nullopt : chunk_script(*decoder_, first))
      add_runs(*chunk, run, samples);
    return samples;
  }

  [[nodiscard]] std::vector<inputs::Sample> data(int64_t count) const override {
    if (decoder_->prefill_model || !decoder_->can_prefill())
      throw Error(Cause::kBadInput, "quality is measured on a prefill, and this model only makes steps",
                  "give the merged decoder, or files that hold all the inputs of a step");
    const Run run = usual_run();
    const int64_t length = std::min(kPassage, decoder_->longest());
    std::vector<inputs::Sample> samples;
    const auto add = [&](const std::string& name, std::function<Prompt()> load) {
      // In a merged decoder, a step takes the other branch.
      const bool is_step = samples.size() % 2 == 1 &&
                           std::ranges::any_of(decoder_->model.graph->nodes(), has_subgraphs) && !states.empty();
      samples.push_back({name, [decoder = decoder_, load = std::move(load), is_step, run](std::vector<Finding>&) {
                           auto [tokens, others] = load();
                           Generation generation(*decoder, others, decoder->least_batch());
                           if (!is_step || tokens.size() < 2) return generation.feeds_to_read({tokens});
                           generation.read({{tokens.begin(), tokens.end() - 1}}, run);
                           return generation.feeds_to_read({{tokens.back()}});
                         }});
    };
    for (const PromptSource& source : sources_) {
      if (source.has_encoder) {
        for (int half = 0; half < (states.empty() ? 1 : 2); ++half)
          add(source.name + (half > 0 ? ", a step" : ""), answer_to(source, run));
        continue;
      }
      const Prompt prompt = source.load(run);
      for (const auto& [index, tokens] : std::views::enumerate(
               source.has_text ? passages_in(prompt.tokens, length) : own_passages(prompt, count, length, run)))
        add(text("{}[{}]", source.name, index), [own = Prompt{tokens, prompt.others}] { return own; });
    }
    return samples;
  }

 private:
  // Texts that begin with the prompt. With `draws`, each token is drawn by the scores, and else it is the best. With
  // `stays`, the cache stays in the engine, and a failure is thrown. Without, the tokens so far are repeated after one.
  static std::vector<Tokens> written(const Decoder& decoder, const Prompt& prompt, bool draws, int64_t rows,
                                     int64_t length, uint64_t seed, const Run& run, bool stays) {
    rows = fixed_size(decoder.tokens, 0) > 0 ? decoder.least_batch() : rows;
    Progress progress("writing text", length);
    Generation generation(decoder, prompt.others, rows, stays ? length : 0);
    Random random(seed, "text");
    std::vector texts(rows, prompt.tokens);
    try {
      for (std::vector next = texts; std::ssize(texts[0]) < length; progress.advance()) {
        generation.read(next, run);
        for (const auto [row, whole] : std::views::enumerate(texts))
          next[row] = {whole.emplace_back(token_after(decoder, generation.result(row), draws ? &random : nullptr))};
        if (!draws && std::ranges::contains(decoder.config.ends, next[0][0])) break;
      }
    } catch (const Error&) {
      if (stays) throw;
      return {repeated_to(texts[0], length)};
    }
    return texts;
  }

  [[nodiscard]] std::vector<Tokens> own_passages(const Prompt& prompt, int64_t count, int64_t length,
                                                 const Run& run) const {
    std::vector<Tokens> all;
    Progress progress("writing text", ceil_div(count, kWrittenAtOnce));
    for (; std::ssize(all) < count; progress.advance()) {
      const int64_t rows = std::min(count - std::ssize(all), kWrittenAtOnce);
      all.append_range(written(*decoder_, prompt, true, rows, length, (options_.seed << 16) + all.size(), run, true));
    }
    return all;
  }

  // Each begins with the token that starts a text, if the whole does.
  [[nodiscard]] std::vector<Tokens> passages_in(const Tokens& tokens, int64_t length) const {
    const int64_t lead = tokens[0] == decoder_->config.start && tokens.size() > 1 && length > 1 ? 1 : 0;
    std::vector<Tokens> all;
    for (const auto part : tokens | std::views::drop(lead) | std::views::chunk(length - lead))
      all.emplace_back(lead, tokens[0]).append_range(part);
    return all;
  }

  // The tokens are written once. The encoder's outputs are large, so they are made anew.
  [[nodiscard]] std::function<Prompt()> answer_to(const PromptSource& source, const Run& run) const {
    return [decoder = decoder_, source, run, answer = std::make_shared<Tokens>()] {
      const Prompt prompt = source.load(run);
      if (answer->empty())
        *answer = written(*decoder, prompt, false, 1, std::min(kAnswer, decoder->longest()), 0, run, true)[0];
      return Prompt{*answer, prompt.others};
    };
  }

  [[nodiscard]] bool is_valid_on(const TensorMap& feeds) const {
    try {
      interp::run_reference(decoder_->model, feeds);
      return true;
    } catch (const Error& error) {
      return error.cause() == Cause::kUnsupported;
    }
  }

  void add_runs(const Script& script, const Run& run, std::vector<inputs::Sample>& samples) const {
    const std::string& name = script.name;
    Generation generation(*decoder_, script.others, script.rows(*decoder_));
    std::vector<inputs::Sample> own;
    try {
      generation.read(script.prompts, run);
      if (!decoder_->prefill_model) own.push_back(sample_with(name + ", prefill", generation.last().feeds));
      generation.read(script.steps[0], run);
      own.push_back(sample_with(name + ", step", generation.last().feeds));
    } catch (const Error&) {
      // A model may take only one text at a time, although its batch is open.
      const Turn& failed = generation.last();
      if (failed.model != &decoder_->model || !is_valid_on(failed.feeds)) return;
      own.push_back(sample_with(name, failed.feeds));
    }
    samples.append_range(own);
  }

  std::shared_ptr<const Decoder> decoder_;
  inputs::Options options_;
  std::vector<PromptSource> sources_;
};

}  // namespace

Transcript play_text(const Decoder& decoder, const Prompt& prompt, int64_t steps, const Run& run) {
  Transcript made{.prompt = prompt};
  Generation generation(decoder, prompt.others, decoder.least_batch());
  Progress progress("running the steps", steps + 1);
  try {
    for (Tokens next = prompt.tokens;; progress.advance()) {
      generation.read({next}, run);
      if (made.first.empty() && generation.last().model == &decoder.model) made.first = generation.last().feeds;
      const Tensor& result = made.results.emplace_back(generation.result());
      if (std::ssize(made.tokens) == steps || (!made.first.empty() && statistics_of(result).nans > 0)) break;
      next = {made.tokens.emplace_back(decoder.has_scores() ? next_token(result) : std::ssize(made.tokens) % 2)};
    }
  } catch (const Error&) {
    if (generation.last().model != &decoder.model) throw;
    made.failure = std::current_exception();
  }
  made.last = generation.last().feeds;
  made.outputs = generation.last().outputs;
  if (made.first.empty()) made.first = made.last;
  return made;
}

std::optional<Transcript> play_past_window(const Decoder& decoder, int64_t window, const Transcript& usual,
                                           const Run& run) {
  if (window == 0 || window + kStepsPastWindow > decoder.longest() || window > kWidestWindow / 8 ||
      work_per_token(decoder.model) * static_cast<double>(window) > kWorkOfLongPrefill)
    return std::nullopt;
  const Prompt prompt{repeated_to(usual.prompt.tokens, std::max<int64_t>(window - 1, 1)), usual.prompt.others};
  return play_text(decoder, prompt, kStepsPastWindow, run);
}

std::shared_ptr<Scenario> text_scenario(const Model& model, const std::vector<State>& states,
                                        const inputs::Options& options, std::vector<Finding>& notes) {
  return std::make_shared<TextScenario>(model, states, options, notes);
}

}  // namespace assay::scenario
