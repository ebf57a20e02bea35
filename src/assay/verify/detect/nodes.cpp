#include "assay/verify/detect/nodes.h"

#include <algorithm>
#include <array>

#include "assay/base/progress.h"
#include "assay/interp/designs.h"
#include "assay/io/provenance.h"
#include "assay/io/schemas.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/kernels/whole.h"
#include "assay/numerics/pooling.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/statistics.h"
#include "assay/verify/detect/dump_taps.h"
#include "assay/verify/detect/fusions.h"
#include "assay/verify/detect/idle_nodes.h"
#include "assay/verify/detect/look_back.h"
#include "assay/verify/detect/overflow.h"
#include "assay/verify/detect/sparse_trials.h"
#include "assay/verify/detect/subgraphs.h"
#include "assay/verify/localize/unsteady.h"
#include "assay/verify/part_judge.h"

namespace assay::verify {
namespace {

using engines::Recorded;
using State = Coverage::State;

bool is_unknown_operator(const Node& node, const Model& model) {
  const std::string domain(canonical_domain(node.domain));
  const int64_t opset = opset_version(model.opsets, domain);
  return !interp::has_own_rule(node, model) && model.function_called_by(node) == nullptr &&
         !io::is_unknown_opset(domain, opset) && !io::is_standard_operator(domain, node.op_type, opset);
}

class NodeJudge {
 public:
  NodeJudge(const VerifyContext& context, Evidence& evidence, const TensorMap& feeds, engines::TapSource& taps,
            const std::set<std::string>& deployed_on_cpu)
      : context_(context),
        evidence_(evidence),
        graph_(*context.model.graph),
        feeds_(feeds),
        taps_(taps),
        deployed_on_cpu_(deployed_on_cpu),
        frame_(graph_, feeds),
        fusions_(context, evidence, feeds, deployed_on_cpu),
        idle_(context, evidence) {
    for (const Value* input : graph_.required_inputs()) frame_.set(*input, taps.input(*input, feeds.at(input->name)));
  }

  TappedRun run() {
    step_through();
    record_the_rest();
    fusions_.finish();
    taps_.finish();
    if (taps_.failure() != nullptr) return result_;
    for (const Value* output : graph_.outputs) {
      const Estimate value = frame_.get(*output);
      if (value && !untapped_.contains(output) && (untrusted_.empty() || result_.has_fault))
        result_.outputs[output->name] = value.rounded();
    }
    return result_;
  }

 private:
  void step_through() {
    Progress progress("judging nodes", std::ssize(graph_.nodes()));
    for (const Node* node : graph_.nodes()) {
      step(*node);
      if (taps_.failure() != nullptr) return;
      fusions_.pass(*node);
      progress.advance();
    }
  }

  void step(const Node& node) {
    std::vector<Estimate> outputs = compute(node, context_.rounding_mode_at_tap());
    // A Constant is a weight by another name, and shows in the nodes that read it.
    if (node.is("Constant")) {
      record(node, State::kRight);
      frame_.finish(node, std::move(outputs));
      return;
    }
    subgraphs_.reset();
    if (!node.subgraphs().empty()) judge_subgraphs(node);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value* output = node.outputs()[i];
      if (output == nullptr) continue;
      const Recorded got = taps_.take(*output, outputs[i]);
      if (taps_.failure() != nullptr) return;
      if (got.tensor && taps_.is_guessing()) {
        outputs[i] = Estimate(got.tensor);
      } else if (const std::optional<std::string> failure = taps_.failure_at(node); failure && got.tensor) {
        record_failed(node, {"when it was cut out, " + *failure});
        outputs[i] = Estimate(got.tensor);
        fusions_.keep(*output, got.tensor);
      } else if (got.tensor) {
        check_storable(context_, evidence_, node, frame_, got.tensor);
        if (context_.is_output(*output) && is_float(outputs[i].dtype) && outputs[i].variance &&
            statistics_of(outputs[i].variance).max == kOpenVariance)
          result_.open_variances[output->name] = outputs[i].variance;
        heed_finer_inputs(node, i, got.tensor, outputs[i]);
        const bool is_right = !outputs[i] || judge(*output, outputs[i], got);
        fusions_.keep(*output, untrusted_.contains(output) ? outputs[i].rounded() : got.tensor);
        outputs[i] = going_on_from(got, outputs[i], is_right);
      } else {
        untapped_[output] = sources_of(node);
        // An error that goes on into the next node's sums is one σ. One that is only quantised stays a bound.
        if (context_.profile().allowance_for(node.op_name(), outputs[i].dtype) != nullptr &&
            !is_in_integer_kernel(node))
          outputs[i] = compute(node, context_.rounding_mode_in_group())[i];
      }
      result_.origins.see(*output, outputs[i].values, frame_);
    }
    frame_.finish(node, std::move(outputs));
  }

  void judge_subgraphs(const Node& node) {
    TensorMap values = feeds_;
    for (const Value* value : node.dependencies()) {
      const Estimate known = frame_.get(*value);
      if (known && !is_constant(*value)) values[value->name] = known.rounded();
    }
    subgraphs_.emplace(context_, evidence_, node, std::move(values), deployed_on_cpu_).judge();
    if (!context_.can_cut()) judged_with_[&node] = subgraphs_->nodes_that_ran();
  }

  // An engine that computes in a wider type than it shows may go on from a result that overflows in its tap.
  void heed_finer_inputs(const Node& node, size_t index, const Tensor& got, Estimate& expected) {
    const auto is_right = [&](const Estimate& each) {
      return each && numerics::compare(each, got, context_.rounding(each)).is_right();
    };
    const std::vector<const Value*> inputs = node.dependencies();
    if (!expected || std::ranges::none_of(inputs, [&](const Value* v) { return overflowed_.contains(v); })) return;
    interp::Frame finer;
    for (const Value* input : inputs)
      finer.set(*input, overflowed_.contains(input) ? overflowed_.at(input) : frame_.get(*input));
    try {
      Estimate other = interp::evaluate(node, finer, {context_.model, context_.rounding_mode_at_tap()}).at(index);
      if (!is_right(other)) return;
      remember_overflows(*node.outputs()[index], other, got);
      if (!is_right(expected)) expected = std::move(other);
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
    }
  }

  void remember_overflows(const Value& value, const Estimate& expected, const Tensor& got) {
    if (!is_float(got.dtype()) || bits_of(got.dtype()) != 16 || statistics_of(got).infinities == 0) return;
    Estimate finer = expected;
    finer.second_look = nullptr;
    finer.values = kernels::combine(
        got, expected.values, [](const kernels::Vec& e, const kernels::Vec& y) { return select(is_finite(e), e, y); });
    overflowed_.emplace(&value, std::move(finer));
  }

  std::vector<Estimate> compute(const Node& node, const ops::RoundingMode& rounding_mode) {
    if (context_.setup.trusted.contains(&node)) {
      record(node, State::kExempt);
      return std::vector<Estimate>(node.outputs().size());
    }
    try {
      for (const Value* input : node.dependencies()) {
        if (!frame_.get(*input)) unsupported("neither the engine nor the reference gave its input");
      }
      return interp::evaluate(node, frame_, {context_.model, rounding_mode});
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw error.within(describe(node));
      const bool is_invalid = error.cause() == Cause::kInvalidModel;
      Coverage::Reason reason{
          text("{}{}", is_invalid ? "it is not valid ONNX, though the engine runs it: " : "", error.what())};
      if (is_unknown_operator(node, context_.model))
        reason.help = "the nodes after it were judged on the engine's values; with --trust NAME the model can pass";
      record(node, State::kNotJudged, reason);
      return std::vector<Estimate>(node.outputs().size());
    }
  }

  // The tapped tensors and inputs that the node's result comes from.
  [[nodiscard]] TensorMap sources_of(const Node& node) const {
    TensorMap sources;
    for (const Value* value : node.dependencies()) {
      if (const auto behind = untapped_.find(value); behind != untapped_.end()) {
        sources.insert_range(behind->second);
      } else if (!is_constant(*value) || feeds_.contains(value->name)) {
        sources[value->name] = frame_.get(*value).values;
      }
    }
    return sources;
  }

  // Most nodes are settled by one comparison. For the rest `miss` gets their part, and what its judge says.
  // False if the error bars are too wide to tell.
  bool rule(const Group& group, const Value& output, const Estimate& expected, const Recorded& got,
            Mismatch& mismatch) {
    mismatch = {.expected = got.grid ? on_grid(expected, *got.grid, context_.profile()) : expected,
                .got = got.tensor,
                .grid = got.grid};
    mismatch.comparison = numerics::compare(mismatch.expected, got.tensor, context_.rounding(expected));
    const bool is_vacuous =
        mismatch.comparison.is_right() && passed_vacuously(context_, group, mismatch.expected, got.tensor);
    if (mismatch.comparison.is_right() && !is_vacuous && is_short(group) &&
        !loses_too_much(mismatch.comparison, context_.rounding(expected)) &&
        !numerics::pooled_fault(group, mismatch.expected, got.tensor, context_.profile())) {
      return true;
    }
    TensorMap known = sources_of(*output.producer());
    known[output.name] = expected.rounded();
    std::optional<Part> part = make_part(context_, group, {&output}, known);
    if (!part) return false;
    mismatch.part = *std::move(part);
    try {
      Ruling ruling = PartJudge(context_, mismatch.part).judge(0, got.tensor, {.carried = expected, .grid = got.grid});
      mismatch.expected = std::move(ruling.expected);
      mismatch.comparison = ruling.comparison;
      return !ruling.is_inconclusive;
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      return !is_vacuous && is_short(group);
    }
  }

  // Whether nothing was found wrong.
  bool judge(const Value& output, const Estimate& expected, const Recorded& got) {
    const Group group = nodes_behind(std::array{&output}, [&](const Value& v) { return !untapped_.contains(&v); });
    Mismatch mismatch;
    if (!rule(group, output, expected, got, mismatch)) {
      inconclusive_.insert_range(group);
      return true;
    }
    const numerics::Comparison& comparison = mismatch.comparison;
    const std::optional<std::string> idleness =
        comparison.is_right() && comparison.overflows == 0
            ? idle_.exercise_if_idle(group, output, sources_of(*output.producer()), got.tensor)
            : std::nullopt;
    for (const Node* node : group) record_judged(*node, node == output.producer() ? idleness : std::nullopt);
    const Rounding rounding = context_.rounding(expected);
    const auto tap_of = [&](const Value& v) { return feeds_.contains(v.name) ? feeds_.at(v.name) : fusions_.kept(v); };
    if (!comparison.is_right() && is_right_from_further_back(context_, mismatch, tap_of) && !alone(mismatch).mismatch)
      return true;
    if (!comparison.is_right() && is_wrong_only_with_taps(mismatch)) return true;
    if (std::optional<Mismatch> own =
            comparison.is_right() ? fault_of_unfused(group, output, got.tensor) : std::nullopt)
      mismatch = *std::move(own);
    if (!comparison.is_right() || loses_too_much(comparison, rounding)) {
      result_.has_fault = true;
      result_.is_proven = false;
      for (const Node* node : group) record(*node, State::kWrong);
      // With few taps, a fault shows again wherever a path from it passes them by, as a residual one may.
      const auto stands = [&](const Node* node) { return evidence_.standing.nodes.contains(node); };
      if (context_.can_cut() ? !stands(output.producer()) : std::ranges::none_of(group, stands))
        blame(std::move(mismatch));
      return false;
    }
    idle_.try_near_its_numbers(*output.producer(), frame_);
    if (group.size() == 1 && !taps_.ran_on_cpu(*group[0]))
      try_sparse_inputs(context_, evidence_, *group[0], frame_, got.tensor);
    result_.losses.see(output, expected, got.tensor);
    if (!got.grid && !taps_.ran_on_cpu(*output.producer()))
      evidence_.add_score(*output.producer(), comparison.worst_score);
    if (loss_in(comparison, rounding) > numerics::kLossForWarning)
      evidence_.add(output.producer()->label, lost_precision(group, comparison));
    if (comparison.drift) evidence_.add(output.producer()->label, drifting_sum(group, *comparison.drift));
    if (comparison.overflows > 0) {
      remember_overflows(output, expected, got.tensor);
      const Tensor& tensor = got.tensor.is_sequence() ? got.tensor.items()[comparison.item] : got.tensor;
      Finding finding = overflow(subject_of(group), comparison.overflows, tensor, context_.profile());
      finding.nodes = labels_of(group);
      finding.cause = text("{} {}", output.producer()->op_name(), tensor.dtype());
      finding.sources = io::sources_of(group);
      evidence_.add(output.producer()->label, std::move(finding));
    }
    return true;
  }

  // A kernel that may skip the quantiser before it has wide bars. Alone it has none to skip, so it is run alone if it
  // has needed them.
  [[nodiscard]] std::optional<Mismatch> fault_of_unfused(const Group& group, const Value& output,
                                                         const Tensor& got) const {
    const auto may_skip = [&](const Node* node) {
      return interp::skips_quantizer(*node, context_.profile()) && is_in_integer_kernel(*node);
    };
    if (!context_.can_cut() || std::ranges::none_of(group, may_skip)) return std::nullopt;
    TensorMap known = sources_of(*output.producer());
    known[output.name] = got;
    const std::optional<Part> part = make_part(context_, group, {&output}, known);
    const GroupTester tester(context_, known, false);
    return part && tester.judge(*part, {got}).mismatch ? tester.test(*part).mismatch : std::nullopt;
  }

  // A converter may go wrong where a tensor is both read and an output, as each tap is. Whether the model as it is
  // deployed has that fault, the windows and the outputs must show, and the reference alone then judges them.
  bool is_wrong_only_with_taps(const Mismatch& mismatch) {
    if (!context_.engine().converts) return false;
    const Outcome outcome = alone(mismatch);
    if (!outcome.is_judged || outcome.mismatch) return false;
    result_.is_proven = false;
    untrusted_.insert(&mismatch.value());
    fusions_.suspect(mismatch);
    return true;
  }

  [[nodiscard]] Outcome alone(const Mismatch& mismatch) const {
    return context_.engine().rewrites ? GroupTester(context_, mismatch).test(mismatch.part) : Outcome();
  }

  // An engine may rewrite nodes although their tensors are tapped. The node is then right when it is alone.
  void blame(Mismatch mismatch) {
    if (subgraphs_ && subgraphs_->accounts_for_fault()) {
      evidence_.blamed.insert(mismatch.value().producer());
      return;
    }
    if (trace_if_racing(context_, evidence_, mismatch, false)) return;
    const Outcome outcome = alone(mismatch);
    if (outcome.is_judged && !outcome.mismatch) return fusions_.suspect(std::move(mismatch));
    const auto when_alone = outcome.mismatch ? WrongResult::Alone::kWrong : WrongResult::Alone::kNotTried;
    evidence_.add(context_, WrongResult{WrongResult::Scope::kNodes, std::move(mismatch), when_alone});
  }

  void record(const Node& node, State state, const Coverage::Reason& reason = {}) {
    recorded_.insert(&node);
    result_.is_proven &= state == State::kRight || state == State::kExempt;
    evidence_.record(node, state, reason);
    if (const auto inner = judged_with_.find(&node); inner != judged_with_.end()) {
      for (const Node* each : inner->second) evidence_.record(*each, state, reason);
    }
  }

  // A converter may know a node only with its neighbours, as pnnx knows an LSTM.
  void record_failed(const Node& node, const Coverage::Reason& reason) {
    if (!context_.engine().converts || evidence_.failing.contains(node.label) || !node.subgraphs().empty())
      return record(node, State::kNotJudged, reason);
    result_.is_proven = false;
    for (const Node* each : context_.folded.with_sources({&node})) {
      recorded_.insert(each);
      fusions_.await_window(*each, reason);
    }
  }

  // What the CPU computed says nothing about the device.
  void record_judged(const Node& node, const std::optional<std::string>& idleness) {
    if (idleness) {
      recorded_.insert(&node);
      evidence_.record(node, State::kVacuous, {*idleness, "give inputs that put it to work, with --inputs"});
    } else if (!taps_.ran_on_cpu(node) || node.is("Constant")) {
      record(node, State::kRight);
    } else if (fusions_.belongs_on_cpu(node.label)) {
      record(node, State::kExempt, {"the provider leaves it to the CPU"});
    } else {
      recorded_.insert(&node);
      fusions_.await_window(
          node, {"the provider takes it in the whole model, but left it to the CPU in each part that was cut out",
                 "only the model's outputs show what the device makes of it"});
    }
  }

  void record_the_rest() {
    std::string reason = "the engine gave no tensor that shows its work clearly";
    if (taps_.is_guessing()) reason = "the form of the dump's tensors is in doubt";
    if (const engines::FailedRun* failed = taps_.failure())
      reason = failed->is_fatal() ? "the engine had stopped"
                                  : text("with its tensors as outputs, {}", failed->failure.what());
    for (const Node* node : graph_.nodes()) {
      if (!recorded_.contains(node))
        record(*node, inconclusive_.contains(node) ? State::kVacuous : State::kNotJudged, {reason});
    }
  }

  const VerifyContext& context_;
  Evidence& evidence_;
  const Graph& graph_;
  const TensorMap& feeds_;
  engines::TapSource& taps_;
  const std::set<std::string>& deployed_on_cpu_;
  interp::Frame frame_;
  FusionJudge fusions_;
  IdleNodes idle_;
  std::optional<SubgraphJudge> subgraphs_;                 // of the node that is being judged
  std::unordered_map<const Node*, Group> judged_with_;     // the inner nodes that share the state of their If or Loop
  std::unordered_map<const Value*, TensorMap> untapped_;   // each with its sources
  std::unordered_map<const Value*, Estimate> overflowed_;  // each as it would be in a wider type
  std::unordered_set<const Node*> recorded_;               // on this sample
  std::unordered_set<const Node*> inconclusive_;           // compared under error bars as wide as the values
  std::unordered_set<const Value*> untrusted_;             // wrong, but only because they were tapped
  TappedRun result_;
};

}  // namespace

void TappedRun::settle_open_elements(TensorMap& other_outputs) const {
  for (auto& [name, other] : other_outputs) {
    if (!open_variances.contains(name) || !outputs.contains(name)) continue;
    const Tensor& variance = open_variances.at(name);
    const Tensor& own = outputs.at(name);
    if (!other.is_array() || Type::of(other) != Type::of(own) || variance.size() != own.size()) continue;
    Dims picks(own.size());
    for (int64_t i = 0; i < own.size(); ++i) picks[i] = number_at(variance, i) == kOpenVariance ? own.size() + i : i;
    other = take_blocks(concatenate(std::array{other.reshaped({own.size()}), own.reshaped({own.size()})}, 0), picks, 1,
                        own.dims());
  }
}

std::unique_ptr<engines::TapSource> start_taps(const VerifyContext& context, const Evidence& evidence,
                                               const TensorMap& feeds) {
  return engines::tap_engine(context.runner, context.engine_model, *context.model.graph, feeds,
                             {.is_aside = context.setup.runs_parts_aside,
                              .keeps = !context.setup.is_body,
                              .goes_on = true,
                              .failing = evidence.failing_alone});
}

TappedRun judge_nodes(const VerifyContext& context, Evidence& evidence, const TensorMap& feeds,
                      engines::TapSource& taps, const std::set<std::string>& deployed_on_cpu) {
  return NodeJudge(context, evidence, feeds, taps, deployed_on_cpu).run();
}

}  // namespace assay::verify
