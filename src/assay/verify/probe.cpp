#include "assay/verify/probe.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "assay/ir/cut_out.h"
#include "assay/verify/attribution.h"
#include "assay/verify/part_judge.h"

namespace assay::verify {
namespace {

// A fault that comes and goes would otherwise keep the search going for hours.
constexpr int kMostProbes = 1000;

// Those of the part's nodes that the wrong value comes from.
Group ancestors_in(const Mismatch& mismatch) {
  const std::unordered_set inside(std::from_range, mismatch.part.nodes);
  const auto is_outside = [&](const Value& value) { return !inside.contains(value.producer()); };
  const std::unordered_set behind(std::from_range, nodes_behind(std::array{&mismatch.value()}, is_outside));
  Group group = mismatch.part.nodes;
  std::erase_if(group, [&](const Node* node) { return !behind.contains(node); });
  return group;
}

}  // namespace

std::vector<Tensor> unless_refused(const std::function<std::vector<Tensor>()>& run) {
  try {
    return run();
  } catch (const engines::EngineFailure& failure) {
    if (failure.kind() != engines::EngineFailure::Kind::kRefusal) throw;
    return {};
  }
}

Prober Prober::under(engines::Variant variant) const {
  Prober other = *this;
  other.variant_ = std::move(variant);
  return other;
}

Prober Prober::hasty() const {
  Prober other = *this;
  other.is_hasty_ = true;
  return other;
}

std::optional<Part> Prober::part_of(const Group& group) const {
  std::vector<const Value*> outputs = outputs_of(trial_, group, taps_);
  return outputs.empty() ? std::nullopt : make_part(trial_, group, std::move(outputs), taps_);
}

Outcome Prober::test(const Group& group) const {
  const std::optional<Part> part = part_of(group);
  return part ? test(*part) : Outcome();
}

Outcome Prober::test(const Part& part) const { return judge(part, run(part)); }

std::vector<Tensor> Prober::run(const Part& part) const {
  const std::optional<Model> model = engine_version(trial_, part);
  if (!model) return {};
  return unless_refused([&] { return trial_.engine.load_as(variant_, *model)->run(part.inputs); });
}

Outcome Prober::judge(const Part& part, const std::vector<Tensor>& results) const {
  Outcome outcome{.is_judged = !results.empty()};
  PartJudge judge(trial_, part);
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor honest = proven_ ? taps_.at(part.outputs[i]->name) : Tensor();
    if (!results[i] || numerics::is_close(results[i], honest, trial_.profile())) continue;
    try {
      Ruling ruling = judge.judge(i, results[i], {.honest = honest, .is_hasty = is_hasty_});
      outcome.is_judged &= !ruling.is_inconclusive;
      if (ruling.comparison.is_right() && !loses_too_much(ruling.comparison, trial_.rounding(ruling.expected)))
        continue;
      return {true, Mismatch{part, i, std::move(ruling.expected), results[i], ruling.comparison}};
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      return {};
    }
  }
  return outcome;
}

// Delta debugging: runs of nodes are taken out, ever shorter ones, as long as the fault stays.
Mismatch Prober::shrink(Mismatch mismatch) const {
  // A smaller group must account for a fault that is sure, so it needs no second opinion.
  const Prober quick = hasty();
  int probes = 0;
  const auto try_group = [&](const Group& group) {
    if (group.empty() || group.size() == mismatch.part.nodes.size() || ++probes > kMostProbes) return false;
    std::optional<Mismatch> smaller = quick.test(group).mismatch;
    if (!smaller || !accounts_for(*smaller, mismatch)) return false;
    mismatch = *std::move(smaller);
    return true;
  };
  try_group(ancestors_in(mismatch));
  for (size_t length = mismatch.part.nodes.size() / 2; length > 0;) {
    bool has_shrunk = false;
    for (size_t end = mismatch.part.nodes.size(); end > 0; end -= std::min(end, length)) {
      Group rest = mismatch.part.nodes;
      rest.erase(rest.begin() + static_cast<int64_t>(end - std::min(end, length)),
                 rest.begin() + static_cast<int64_t>(end));
      has_shrunk |= try_group(rest);
    }
    if (has_shrunk) try_group(ancestors_in(mismatch));
    if (length > 1 || !has_shrunk) length = std::min(length, mismatch.part.nodes.size()) / 2;
  }
  return mismatch;
}

}  // namespace assay::verify
