#include "assay/verify/remedy.h"

#include <algorithm>

namespace assay::verify {
namespace {

constexpr int kMostOptimizersTogether = 4;

}  // namespace

Remedy find_remedy(Trial& trial, const Prober& prober, const Miss& miss) {
  Remedy remedy;
  const std::optional<Model> model = engine_version(trial, miss.part);
  if (!model) return remedy;
  for (const engines::Variant& variant : trial.engine.variants_of(prober.variant(), *model)) {
    const bool is_found = !remedy.setting.option.empty();
    if (variant.optimizer.empty() && is_found) continue;
    const Outcome outcome = prober.under(variant).test(miss.part);
    if (!outcome.is_judged || outcome.miss) continue;
    if (!variant.optimizer.empty()) remedy.optimizers.push_back(variant.optimizer);
    if (!is_found) remedy.setting = variant;
  }
  return remedy;
}

Culprit locate(Trial& trial, const Prober& prober, const Miss& found) {
  Culprit culprit{.miss = prober.shrink(found)};
  culprit.remedy = find_remedy(trial, prober, culprit.miss);
  for (int count = 1; count < kMostOptimizersTogether && !culprit.remedy.optimizers.empty(); ++count) {
    const Prober mended = prober.under(culprit.remedy.setting);
    const std::optional<Miss> still = mended.test(found.part).miss;
    if (!still) break;
    const Miss other = mended.shrink(*still);
    if (std::ranges::find_first_of(other.part.nodes, culprit.miss.part.nodes) == other.part.nodes.end()) break;
    const std::optional<Miss> as_given = prober.test(other.part).miss;
    if (!as_given) break;

    Remedy more = find_remedy(trial, mended, other);
    if (!more.optimizers.empty()) {
      more.optimizers.resize(1);
      more.optimizers.insert_range(more.optimizers.begin(), std::span(culprit.remedy.optimizers).first(count));
      more.takes_all = true;
    }
    culprit = {*as_given, std::move(more)};
  }
  return culprit;
}

}  // namespace assay::verify
