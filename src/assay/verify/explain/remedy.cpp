#include "assay/verify/explain/remedy.h"

#include "assay/verify/group_tester.h"

namespace assay::verify {
namespace {

using engines::Variant;

constexpr int kMostOptimizersTogether = 3;

std::vector<Variant> variants_of(const VerifyContext& context, const Variant& base, const Model& model) {
  return context.runner.variants_of(base, model).value_or(std::vector<Variant>());
}

// Most variants change nothing, which needs no judge.
Outcome test_under(const Variant& variant, const GroupTester& tester, const Mismatch& mismatch) {
  const std::vector<Tensor> results = tester.under(variant).run(mismatch.part);
  if (!results.empty() && results[mismatch.output] == mismatch.got) return {true, mismatch};
  return tester.judge(mismatch.part, results);
}

bool is_mended(const Outcome& outcome) { return outcome.is_judged && !outcome.mismatch; }

// Where leaving one optimiser out only changes the fault, another does harm in its place, and both must go.
Remedy by_optimizers(const VerifyContext& context, const GroupTester& tester, const Mismatch& mismatch,
                     const Model& model, const std::vector<Variant>& variants, int depth) {
  Remedy remedy;
  std::vector<std::pair<Variant, Mismatch>> changed;
  for (const Variant& variant : variants) {
    if (variant.optimizer.empty()) continue;
    const Outcome outcome = test_under(variant, tester, mismatch);
    if (outcome.mismatch && !numerics::is_close(outcome.mismatch->got, mismatch.got, context.profile()))
      changed.emplace_back(variant, *outcome.mismatch);
    if (!is_mended(outcome)) continue;
    if (remedy.optimizers.empty()) remedy.setting = variant;
    remedy.optimizers.push_back(variant.optimizer);
  }
  for (const auto& [first, other] : changed) {
    if (!remedy.optimizers.empty() || depth == kMostOptimizersTogether) break;
    remedy = by_optimizers(context, tester.under(first), other, model, variants_of(context, first, model), depth + 1);
    if (remedy.optimizers.empty()) continue;
    if (!remedy.takes_all) remedy.optimizers.resize(1);
    remedy.optimizers.insert(remedy.optimizers.begin(), first.optimizer);
    remedy.takes_all = true;
  }
  return remedy;
}

bool holds_for(const Remedy& remedy, const std::vector<Variant>& variants, const GroupTester& tester,
               const Mismatch& mismatch) {
  const auto mends = [&](const Variant& variant) { return is_mended(test_under(variant, tester, mismatch)); };
  const auto is_to_blame = [&](const std::string& optimizer) {
    const auto without = std::ranges::find(variants, optimizer, &Variant::optimizer);
    return without != variants.end() && (without->option == remedy.setting.option || mends(*without));
  };
  return !remedy.setting.option.empty() && !remedy.takes_all && mends(remedy.setting) &&
         std::ranges::all_of(remedy.optimizers, is_to_blame);
}

}  // namespace

Remedy find_remedy(const VerifyContext& context, const Mismatch& mismatch, const Remedy* likely) {
  const std::optional<Model> model = engine_version(context, mismatch.part);
  if (!model) return {};
  const GroupTester tester(context, mismatch);
  const std::vector<Variant> variants = variants_of(context, {}, *model);
  if (likely != nullptr && holds_for(*likely, variants, tester, mismatch)) return *likely;
  Remedy remedy = by_optimizers(context, tester, mismatch, *model, variants, 1);

  // A setting that is meant for one kind of fault costs less than an optimiser, and any other costs more.
  for (const Variant& variant : variants) {
    if (!variant.optimizer.empty() || (!variant.meaning && !remedy.setting.option.empty())) continue;
    const Outcome outcome = test_under(variant, tester, mismatch);
    if (variant.has_plain_kernels && outcome.mismatch &&
        numerics::is_close(outcome.mismatch->got, mismatch.got, context.profile()))
      remedy.plain_kernels = variant.option;
    if (!is_mended(outcome)) continue;
    remedy.setting = variant;
    break;
  }
  return remedy;
}

}  // namespace assay::verify
