#include "assay/verify/remedy.h"

namespace assay::verify {
namespace {

using engines::Variant;

constexpr int kMostOptimizersTogether = 3;

// Most variants change nothing, which needs no judge.
Outcome test_under(const Variant& variant, const Prober& prober, const Mismatch& mismatch) {
  const std::vector<Tensor> results = prober.under(variant).run(mismatch.part);
  if (!results.empty() && results[mismatch.output] == mismatch.got) return {true, mismatch};
  return prober.judge(mismatch.part, results);
}

bool is_mended(const Outcome& outcome) { return outcome.is_judged && !outcome.mismatch; }

// Where leaving one optimiser out only changes the fault, another does harm in its place, and both must go.
Remedy by_optimizers(Trial& trial, const Prober& prober, const Mismatch& mismatch, const Model& model,
                     const std::vector<Variant>& variants, int depth) {
  Remedy remedy;
  std::vector<std::pair<Variant, Mismatch>> changed;
  for (const Variant& variant : variants) {
    if (variant.optimizer.empty()) continue;
    const Outcome outcome = test_under(variant, prober, mismatch);
    if (outcome.mismatch && !numerics::is_close(outcome.mismatch->got, mismatch.got, trial.profile()))
      changed.emplace_back(variant, *outcome.mismatch);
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

Remedy find_remedy(Trial& trial, const Prober& prober, const Mismatch& mismatch) {
  const std::optional<Model> model = engine_version(trial, mismatch.part);
  if (!model) return {};
  const std::vector<Variant> variants = trial.engine.variants_of({}, *model);
  Remedy remedy = by_optimizers(trial, prober, mismatch, *model, variants, 1);

  // A setting that is meant for one kind of fault costs less than an optimiser, and any other costs more.
  for (const Variant& variant : variants) {
    if (!variant.optimizer.empty() || (!variant.meaning && !remedy.setting.option.empty())) continue;
    if (!is_mended(test_under(variant, prober, mismatch))) continue;
    remedy.setting = variant;
    break;
  }
  return remedy;
}

Culprit locate(Trial& trial, const Prober& prober, const Mismatch& found) {
  Culprit culprit{.mismatch = prober.shrink(found)};
  culprit.remedy = find_remedy(trial, prober, culprit.mismatch);
  return culprit;
}

}  // namespace assay::verify
