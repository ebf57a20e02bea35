#include "assay/evaluate/continuation.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/scenario/scenario.h"

namespace assay::evaluate {

std::vector<Continuation> continuations(std::span<const Runner> runners, const inputs::Options& options) {
  constexpr size_t kUsualTokens = 32;
  constexpr size_t kShownAfter = 5;
  const Model& model = runners[0].model;
  std::vector<Finding> notes;
  const auto steps = scenario::Scenario::of(model, options, notes);
  const scenario::Decoder* decoder = steps ? steps->decoder() : nullptr;
  if (decoder == nullptr) return {};
  const auto run_of = [&model, other = scenario::usual_run()](const Runner& runner) -> scenario::Run {
    return [&, other](const Model& asked, const TensorMap& feeds, std::span<const engines::Carry>) {
      return asked.graph == model.graph ? runner.run(model, feeds) : other(asked, feeds, {});
    };
  };
  const scenario::Prompt prompt = steps->play(0, run_of(runners[0])).prompt;
  const size_t most = std::min<size_t>(options.scenario.steps > 0 ? options.scenario.steps : kUsualTokens,
                                       decoder->longest() - prompt.tokens.size());
  scenario::Tokenizer tokenizer(model, options.scenario.tokenizer);
  scenario::Tokens original;
  std::vector<Continuation> all;
  Progress progress("continuing a text", std::ssize(runners));
  for (const Runner& runner : runners) {
    Continuation& made = all.emplace_back();
    const scenario::Run run = run_of(runner);
    scenario::Generation generation(*decoder, prompt.others, decoder->least_batch());
    scenario::Tokens own;
    for (size_t end = all.size() == 1 ? most : original.size(); own.size() < end;) {
      generation.read({own.empty() ? prompt.tokens : scenario::Tokens{own.back()}}, run);
      own.push_back(scenario::next_token(generation.result()));
      if (all.size() == 1 || made.first_difference || own.back() == original[own.size() - 1]) continue;
      made.first_difference = std::ssize(own);
      end = std::min(end, own.size() + kShownAfter);
    }
    if (all.size() == 1) original = own;
    made.tokens = std::ssize(original);
    made.prompt = tokenizer.decode(prompt.tokens);
    made.text = tokenizer.decode(own);
    progress.advance();
  }
  return all;
}

}  // namespace assay::evaluate
