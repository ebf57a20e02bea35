#include "assay/verify/probe.h"

#include <algorithm>
#include <ranges>

#include "assay/verify/part_judge.h"

namespace assay::verify {

Prober Prober::under(engines::Variant variant) const {
  Prober other = *this;
  other.variant_ = std::move(variant);
  return other;
}

Prober Prober::without_resampling() const {
  Prober other = *this;
  other.skips_resampling_ = true;
  return other;
}

std::optional<Part> Prober::part_of(const Group& group) const {
  std::vector<const Value*> outputs = outputs_of(context_, group, taps_);
  return outputs.empty() ? std::nullopt : make_part(context_, group, std::move(outputs), taps_);
}

Outcome Prober::test(const Group& group) const {
  const std::optional<Part> part = part_of(group);
  return part ? test(*part) : Outcome();
}

Outcome Prober::test(const Part& part) const { return judge(part, run(part)); }

std::vector<Tensor> Prober::run(const Part& part) const {
  const std::optional<Model> model = engine_version(context_, part);
  if (!model) return {};
  engines::RunResult result = context_.run(*model, part.inputs, variant_);
  return result ? std::move(result->tensors) : std::vector<Tensor>();
}

bool Prober::are_as_tapped(const Part& part, const std::vector<Tensor>& results) const {
  const auto is_as_tapped = [&](const auto& pair) {
    const auto& [output, result] = pair;
    return numerics::is_close(result, taps_.at(output->name), context_.profile());
  };
  return proven_ && !results.empty() && std::ranges::all_of(std::views::zip(part.outputs, results), is_as_tapped);
}

Outcome Prober::judge(const Part& part, const std::vector<Tensor>& results) const {
  Outcome outcome{.is_judged = !results.empty()};
  PartJudge judge(context_, part);
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor honest = proven_ ? taps_.at(part.outputs[i]->name) : Tensor();
    if (!results[i] || numerics::is_close(results[i], honest, context_.profile())) continue;
    try {
      Ruling ruling = judge.judge(i, results[i], {.honest = honest, .skips_resampling = skips_resampling_});
      outcome.is_judged &= !ruling.is_inconclusive;
      if (ruling.comparison.is_right() && !loses_too_much(ruling.comparison, context_.rounding(ruling.expected)))
        continue;
      Mismatch mismatch{part, i, std::move(ruling.expected), results[i], ruling.comparison};
      for (const Value* output : part.outputs) {
        if (proven_) mismatch.proven[output->name] = taps_.at(output->name);
      }
      return {true, std::move(mismatch)};
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      return {};
    }
  }
  return outcome;
}

}  // namespace assay::verify
