#include "assay/verify/detect/deployed.h"

#include <algorithm>
#include <array>

#include "assay/interp/reference.h"
#include "assay/interp/sampling.h"
#include "assay/ir/copier.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/downstream.h"
#include "assay/verify/localize/fusion_search.h"
#include "assay/verify/part_judge.h"

namespace assay::verify {
namespace {

constexpr size_t kMostNoisyRuns = 3;
constexpr int64_t kManyQuantizers = 16;

bool has_type_of(const Estimate& expected, const Tensor& tensor) {
  return tensor.dtype() == expected.dtype && tensor.dims() == expected.dims();
}

// The bars of the outputs come from samples of what rounding does to them: the tapped run, and runs of the reference
// with noise.
class OutputJudge {
 public:
  OutputJudge(const VerifyContext& context, Evidence& evidence, numerics::Baseline& baseline, const TappedRun& tapped)
      : context_(context), evidence_(evidence), baseline_(baseline), tapped_(tapped) {}

  Deployed judge(size_t index, const Tensor& got) {
    const Value& output = *context_.model.graph->outputs[index];
    const auto found = tapped_.outputs.find(output.name);
    const Tensor of_taps = found != tapped_.outputs.end() ? found->second : Tensor();
    // A dump is one run, so its last nodes say all there is to say.
    if (!got && context_.dump != nullptr) return Deployed::kNotJudged;
    if (!got) return unjudged(output, "the engine gave no tensor for it");
    if (got == of_taps) return Deployed::kSameAsTapped;
    if (numerics::is_close(got, of_taps, context_.profile()))
      return tapped_.has_fault ? Deployed::kSameAsTapped : Deployed::kWithinRounding;
    if (after_rewrites_.contains(&output)) return Deployed::kWrong;
    return judge_by_reference(index, got, of_taps);
  }

  Deployed judge_by_reference(size_t index, const Tensor& got, const Tensor& of_taps) {
    const Value& output = *context_.model.graph->outputs[index];
    if (!baseline_.truth())
      return unjudged(output, text("the reference stops at {}", baseline_.truth().error().what()));
    try {
      return judge_values(index, got, of_taps);
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      return unjudged(output, text("with rounding noise, the reference stops at {}", error.what()));
    }
  }

  // The wrong outputs, each with all the nodes behind it.
  [[nodiscard]] const std::vector<Mismatch>& mismatches() const { return mismatches_; }

 private:
  Deployed judge_values(size_t index, const Tensor& got, const Tensor& of_taps) {
    const Value& output = *context_.model.graph->outputs[index];
    const bool is_exact = context_.profile().is_bit_exact && of_taps;
    Estimate expected = is_exact ? Estimate(of_taps) : baseline_.truth()->at(index);
    const Rounding rounding = context_.rounding(expected);
    const bool has_taps = has_type_of(expected, of_taps);
    if (tapped_.is_proven && of_taps && !has_taps) {
      return unjudged(output, "its shape depends on a decision that rounding can turn");
    }
    const bool can_widen = has_type_of(expected, got) && !is_exact;
    const auto nodes = [&] { return nodes_behind(std::array{&output}, [](const Value&) { return false; }); };

    // The tapped run, proven node by node, is one sample of honest rounding. Most models need no more.
    if (tapped_.is_proven && has_taps && can_widen) interp::cover_honest_run(expected, of_taps);
    for (size_t runs = 0;; ++runs) {
      if (runs == kMostNoisyRuns) interp::widen_to_largest_flip(expected, nodes());
      const numerics::Comparison comparison = numerics::compare(expected, got, rounding);
      if (comparison.is_right()) {
        const bool is_vacuous = numerics::is_inconclusive(expected, got, expected.values) &&
                                (!has_taps || numerics::is_inconclusive(expected, got, of_taps));
        return is_vacuous ? beyond_judging(output) : Deployed::kWithinRounding;
      }
      // Faults that were found at their nodes are not reported a second time.
      if (tapped_.has_fault && has_taps && numerics::compare(centred_on(of_taps, expected), got, rounding).is_right()) {
        return Deployed::kSameAsTapped;
      }
      if (runs == kMostNoisyRuns || !can_widen) {
        TensorMap known = baseline_.feeds();
        known[output.name] = expected.rounded();
        if (const auto part = make_part(context_, nodes(), {&output}, known))
          mismatches_.push_back({*part, 0, expected, got, comparison});
        return Deployed::kWrong;
      }
      baseline_.widen_by_noise(expected, index, runs);
    }
  }

  static Estimate centred_on(const Tensor& values, Estimate estimate) {
    estimate.values = values;
    return estimate;
  }

  // In a quantised model one flip leads to more, until the outputs of two correct engines have little in common.
  Deployed beyond_judging(const Value& output) {
    const Coverage& coverage = evidence_.coverage;
    if (!tapped_.is_proven || coverage.entries(Coverage::Subject::kFusion).empty() ||
        coverage.count_gaps(Coverage::Subject::kFusion) > 0) {
      return unjudged(output, "rounding alone can change it entirely");
    }
    evidence_.add(
        output.name,
        {.rule = Rule::kUnstableOutput,
         .severity = Severity::kNote,
         .tensor = output.name,
         .message = text("rounding alone can change the output \"{}\" by much of its size", output.name),
         .details = {"so it says nothing about the engine, whose fusions were judged in windows of a few nodes"},
         .help = "expect other engines and processors to give other values for it"});
    return Deployed::kRightInParts;
  }

  Deployed unjudged(const Value& output, const std::string& reason) {
    evidence_.record(output, Coverage::State::kNotJudged, reason);
    return Deployed::kNotJudged;
  }

  const VerifyContext& context_;
  Evidence& evidence_;
  numerics::Baseline& baseline_;
  const TappedRun& tapped_;
  std::unordered_set<const Value*> after_rewrites_ = values_after(*context_.model.graph, [&](const Node& node) {
    return evidence_.standing.fused.contains(&node) || evidence_.accepted.fused.contains(&node);
  });
  std::vector<Mismatch> mismatches_;
};

// The feeds, with the values that the faulty nodes hand on when the whole model runs. Nothing within a faulty group is
// tapped, so the engine still fuses it. None if the engine does not give them all.
std::optional<TensorMap> with_faulty_values(const VerifyContext& context, const Evidence& evidence, TensorMap feeds) {
  if (!interp::draws_in(context.model).empty()) return std::nullopt;  // Another run would draw other numbers.
  const auto is_faulty = [&](const Node* node) {
    return evidence.accepted.nodes.contains(node) || evidence.standing.nodes.contains(node);
  };
  std::vector<std::string> names;
  for (const auto& value : context.model.graph->values()) {
    const bool is_handed_on = context.is_output(*value) || !std::ranges::all_of(value->uses(), is_faulty, &Use::node);
    if (is_faulty(value->producer()) && is_handed_on) names.push_back(value->name);
  }
  const Model showing = with_outputs(context.engine_model, names);
  TensorMap inputs;
  for (const Value* input : showing.graph->inputs) {
    if (feeds.contains(input->name)) inputs[input->name] = feeds.at(input->name);
  }
  const std::vector<Tensor> results = context.runner.run(showing, inputs).value_or(engines::RunOutputs()).tensors;
  for (const std::string& name : names) {
    const size_t place = std::ranges::find(showing.graph->outputs, name, &Value::name) - showing.graph->outputs.begin();
    if (place >= results.size() || !results[place]) return std::nullopt;
    feeds[name] = results[place];
  }
  return feeds;
}

// An accepted rewrite makes these outputs wrong, and so may something else. The reference goes on from the values that
// the accepted fault gives, and what then still differs is reported.
void judge_past_accepted(const VerifyContext& context, Evidence& evidence, const TensorMap& feeds,
                         const TensorMap& outputs, const TappedRun& tapped, const std::vector<size_t>& indices) {
  const std::vector<Value*>& values = context.model.graph->outputs;
  const std::optional<TensorMap> given = with_faulty_values(context, evidence, feeds);
  if (!given) {
    for (const size_t i : indices)
      evidence.record(*values[i], Coverage::State::kNotJudged, "an accepted fault changes it, and could hide another");
    return;
  }
  std::optional<numerics::Truth> truth;
  numerics::Baseline baseline(context.model, *given, context.profile(), truth);
  OutputJudge judge(context, evidence, baseline, tapped);
  for (const size_t i : indices) judge.judge_by_reference(i, outputs.at(values[i]->name), {});
  for (const Mismatch& mismatch : judge.mismatches())
    evidence.add(context, WrongResult{WrongResult::Scope::kOutput, mismatch});
}

}  // namespace

Deployed judge_deployed(const VerifyContext& context, Evidence& evidence, numerics::Baseline& baseline,
                        const std::vector<TensorMap>& results, const TappedRun& tapped,
                        const std::function<bool()>& is_unsteady) {
  const TensorMap& outputs = results[0];
  OutputJudge judge(context, evidence, baseline, tapped);
  Deployed result = Deployed::kSameAsTapped;
  const std::vector<Value*>& values = context.model.graph->outputs;
  std::vector<size_t> wrong;
  for (size_t i = 0; i < values.size(); ++i) {
    Deployed own = Deployed::kSameAsTapped;
    for (const TensorMap& each : results) {
      const auto got = each.find(values[i]->name);
      if (own != Deployed::kWrong) own = std::max(own, judge.judge(i, got != each.end() ? got->second : Tensor()));
    }
    if (own == Deployed::kWrong) wrong.push_back(i);
    if (own != Deployed::kNotJudged)
      evidence.record(*values[i], own == Deployed::kWrong ? Coverage::State::kWrong : Coverage::State::kRight);
    result = std::max(result, own);
  }
  // A fault that was found accounts for a wrong output, but not for one that differs from run to run.
  if ((!judge.mismatches().empty() || (!wrong.empty() && results.size() > 1)) && is_unsteady()) return result;
  if (wrong.empty()) return result;

  // Faults that were found may hide one that no window holds. Behind many quantisers that search would see nothing.
  const Graph& graph = *context.model.graph;
  const bool is_futile =
      !(evidence.standing.fused.empty() && evidence.accepted.fused.empty()) &&
      std::ranges::count_if(graph.nodes(), [](const Node* node) { return is_quantize(*node); }) > kManyQuantizers;
  if (context.engine().rewrites && !is_futile) FusionSearch(context, evidence, baseline.feeds()).search_whole_model();

  // A wrong rewrite accounts only for the outputs that are computed from it.
  const auto after = [&](const Evidence::Blame& blame) {
    return values_after(graph, [&](const Node& node) { return blame.fused.contains(&node); });
  };
  const std::unordered_set<const Value*> after_standing = after(evidence.standing);
  const std::unordered_set<const Value*> after_accepted = after(evidence.accepted);
  for (const Mismatch& mismatch : judge.mismatches()) {
    if (!after_standing.contains(&mismatch.value()) && !after_accepted.contains(&mismatch.value()))
      evidence.add(context, WrongResult{WrongResult::Scope::kOutput, mismatch});
  }
  std::erase_if(wrong,
                [&](size_t i) { return after_standing.contains(values[i]) || !after_accepted.contains(values[i]); });
  if (!wrong.empty()) judge_past_accepted(context, evidence, baseline.feeds(), outputs, tapped, wrong);
  return result;
}

}  // namespace assay::verify
