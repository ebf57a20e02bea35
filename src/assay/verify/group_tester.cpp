#include "assay/verify/group_tester.h"

#include <algorithm>
#include <ranges>

#include "assay/verify/part_judge.h"

namespace assay::verify {

GroupTester GroupTester::under(engines::Variant variant) const {
  GroupTester other = *this;
  other.variant_ = std::move(variant);
  return other;
}

GroupTester GroupTester::without_resampling() const {
  GroupTester other = *this;
  other.skips_resampling_ = true;
  return other;
}

std::optional<Part> GroupTester::part_of(const Group& group) const {
  // An engine that computes in integers shows no float beside a quantiser, so its parts start and end at the integers.
  const auto is_loose_end = [&](const Node* node) {
    const auto is_inside = [&](const Node* other) { return std::ranges::contains(group, other); };
    if (node->inputs().empty() || node->inputs()[0] == nullptr || node->outputs().empty() ||
        node->outputs()[0] == nullptr)
      return false;
    const Value& from = *node->inputs()[0];
    const Value& to = *node->outputs()[0];
    if (is_quantize(*node)) return !taps_.contains(from.name) && !is_constant(from) && !is_inside(from.producer());
    return is_dequantize(*node) && !taps_.contains(to.name) && std::ranges::none_of(to.uses(), is_inside, &Use::node);
  };
  Group nodes = context_.folded.with_sources(group);
  if (context_.engine().computes_in_integers) std::erase_if(nodes, is_loose_end);
  std::vector<const Value*> outputs = outputs_of(context_, nodes, taps_);
  std::erase_if(outputs, [&](const Value* value) { return context_.folded.contains(value->producer()); });
  return outputs.empty() ? std::nullopt : make_part(context_, nodes, std::move(outputs), taps_);
}

Outcome GroupTester::test(const Group& group) const {
  const std::optional<Part> part = part_of(group);
  return part ? test(*part) : Outcome();
}

Outcome GroupTester::test(const Part& part) const {
  engines::RunOutputs outputs = outputs_of_run(part);
  Outcome outcome = judge(part, outputs.tensors);
  outcome.nodes_on_cpu = std::move(outputs.nodes_on_cpu);
  return outcome;
}

std::vector<Tensor> GroupTester::run(const Part& part) const { return outputs_of_run(part).tensors; }

engines::RunOutputs GroupTester::outputs_of_run(const Part& part) const {
  const std::optional<Model> model = engine_version(context_, part);
  return model ? context_.run(*model, part.inputs, variant_).value_or(engines::RunOutputs()) : engines::RunOutputs();
}

bool GroupTester::are_as_tapped(const Part& part, const std::vector<Tensor>& results) const {
  const auto is_as_tapped = [&](const auto& pair) {
    const auto& [output, result] = pair;
    return numerics::is_close(result, taps_.at(output->name), context_.profile());
  };
  return proven_ && !results.empty() && std::ranges::all_of(std::views::zip(part.outputs, results), is_as_tapped);
}

Outcome GroupTester::judge(const Part& part, const std::vector<Tensor>& results) const {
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
