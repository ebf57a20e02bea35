#include "assay/scenario/scripts.h"

#include <algorithm>
#include <ranges>

#include "assay/ir/cut_out.h"

namespace assay::scenario {
namespace {

constexpr int64_t kLongerText = 7;
constexpr int64_t kShorterText = 4;
constexpr int64_t kChunk = 3;

bool is_windowed(const State& state) {
  const Node* attention = attention_on(*state.input);
  return attention != nullptr && attention->integer_or("sliding_window_cache", 0) != 0;
}

// A cache of a window's size counts each row's tokens from the end of the run, so it takes no padding.
// GroupQueryAttention wants the padding after the tokens, where a recurrent state beside it would take it in.
bool takes_padding(const Decoder& decoder) {
  const auto is_grouped = [](const State& state) { return attention_on(*state.input) != nullptr; };
  return decoder.can_prefill() && std::ranges::none_of(decoder.states, is_windowed) &&
         std::ranges::any_of(decoder.states, is_grouped) ==
             (!decoder.states.empty() && std::ranges::all_of(decoder.states, is_grouped)) &&
         std::ranges::any_of(decoder.model.graph->inputs, [](const Value* input) { return is_text_mask(*input); });
}

}  // namespace

Tokens repeated_to(const Tokens& tokens, int64_t length) {
  Tokens all(length);
  for (int64_t i = 0; i < length; ++i) all[i] = tokens[i % tokens.size()];
  return all;
}

std::vector<Tokens> Script::texts_after(size_t count) const {
  std::vector<Tokens> texts = prompts;
  for (const std::vector<Tokens>& step : steps | std::views::take(count)) {
    for (const auto [whole, next] : std::views::zip(texts, step)) whole.append_range(next);
  }
  return texts;
}

Script script_of(const Transcript& transcript) {
  Script script{.others = transcript.prompt.others, .prompts = {transcript.prompt.tokens}};
  for (const int64_t token : transcript.tokens) script.steps.push_back({Tokens{token}});
  return script;
}

std::optional<Script> batch_script(const Decoder& decoder, const Transcript& transcript) {
  if (fixed_size(decoder.tokens, 0) == 1) return std::nullopt;
  const bool pads = takes_padding(decoder);
  const int64_t length = std::min(kLongerText, decoder.longest() - 1);
  Tokens all = script_of(transcript).texts_after(transcript.tokens.size())[0];
  std::vector texts(std::max<int64_t>(decoder.least_batch(), 2), repeated_to(all, length + 1));
  std::ranges::reverse(all);
  texts.back() = repeated_to(all, (pads ? std::min(kShorterText, length) : length) + 1);
  Script script{.name = pads ? "a padded batch" : "a batch", .others = transcript.prompt.others, .steps = {{}}};
  for (const Tokens& whole : texts) {
    script.prompts.emplace_back(whole.begin(), whole.end() - 1);
    script.steps[0].push_back({whole.back()});
  }
  return script;
}

std::optional<Script> chunk_script(const Decoder& decoder, const Transcript& transcript) {
  const Graph& graph = *decoder.model.graph;
  const auto is_fixed_mask = [](const Value* input) { return is_text_mask(*input) && fixed_size(*input, -1) > 0; };
  // The steps of a merged decoder, and those of a model that follows a prefill's, are exported for one token.
  if (decoder.states.empty() || decoder.prefill_model || !decoder.can_prefill() || decoder.least_batch() > 1 ||
      decoder.longest() < kShorterText + kChunk || std::ranges::any_of(graph.nodes(), has_subgraphs) ||
      std::ranges::any_of(graph.inputs, is_fixed_mask) || std::ranges::any_of(decoder.states, is_windowed))
    return std::nullopt;
  const Tokens all = repeated_to(script_of(transcript).texts_after(transcript.tokens.size())[0], kShorterText + kChunk);
  return Script{.name = text("a step of {} tokens", kChunk),
                .others = transcript.prompt.others,
                .prompts = {Tokens(all.begin(), all.begin() + kShorterText)},
                .steps = {{Tokens(all.begin() + kShorterText, all.end())}}};
}

}  // namespace assay::scenario
