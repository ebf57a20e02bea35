#include "assay/verify/remedy.h"

namespace assay::verify {
namespace {

using engines::Variant;

constexpr int kMostOptimizersTogether = 3;

// Most variants change nothing, which needs no judge.
Outcome test_under(const Variant& variant, const Prober& prober, const Miss& miss) {
  const std::vector<Tensor> results = prober.under(variant).run(miss.part);
  if (!results.empty() && results[miss.output] == miss.got) return {true, miss};
  return prober.judge(miss.part, results);
}

bool is_mended(const Outcome& outcome) { return outcome.is_judged && !outcome.miss; }

// Where leaving one optimiser out only changes the fault, another does harm in its place, and both must go.
Remedy by_optimizers(Trial& trial, const Prober& prober, const Miss& miss, const Model& model,
                     const std::vector<Variant>& variants, int depth) {
  Remedy remedy;
  std::vector<std::pair<Variant, Miss>> changed;
  for (const Variant& variant : variants) {
    if (variant.optimizer.empty()) continue;
    const Outcome outcome = test_under(variant, prober, miss);
    if (outcome.miss && !is_close(outcome.miss->got, miss.got, trial.profile()))
      changed.emplace_back(variant, *outcome.miss);
    if (!is_mended(outcome)) continue;
    if (remedy.optimizers.empty()) remedy.setting = variant;
    remedy.optimizers.push_back(variant.optimizer);
  }
  for (const auto& [first, other] : changed) {
    if (!remedy.optimizers.empty() || depth == kMostOptimizersTogether) break;
    remedy = by_optimizers(trial, prober.under(first), other, model, trial.engine.variants_of(first, model), depth + 1);
    if (remedy.optimizers.empty()) continue;
    if (!remedy.takes_all) remedy.optimizers.resize(1);
    remedy.optimizers.insert(remedy.optimizers.begin(), first.optimizer);
    remedy.takes_all = true;
  }
  return remedy;
}

}  // namespace

Remedy find_remedy(Trial& trial, const Prober& prober, const Miss& miss) {
  const std::optional<Model> model = engine_version(trial, miss.part);
  if (!model) return {};
  const std::vector<Variant> variants = trial.engine.variants_of({}, *model);
  Remedy remedy = by_optimizers(trial, prober, miss, *model, variants, 1);

  // A setting that is meant for one kind of fault costs less than an optimiser, and any other costs more.
  for (const Variant& variant : variants) {
    if (!variant.optimizer.empty() || (!variant.meaning && !remedy.setting.option.empty())) continue;
    if (!is_mended(test_under(variant, prober, miss))) continue;
    remedy.setting = variant;
    break;
  }
  return remedy;
}

Culprit locate(Trial& trial, const Prober& prober, const Miss& found) {
  Culprit culprit{.miss = prober.shrink(found)};
  culprit.remedy = find_remedy(trial, prober, culprit.miss);
  return culprit;
}

}  // namespace assay::verify
