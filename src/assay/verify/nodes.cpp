#include "assay/verify/nodes.h"

#include <algorithm>
#include <array>

#include "assay/base/progress.h"
#include "assay/io/provenance.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/kernels/whole.h"
#include "assay/numerics/pooling.h"
#include "assay/tensor/statistics.h"
#include "assay/verify/culprit.h"
#include "assay/verify/dump_reader.h"
#include "assay/verify/fusions.h"
#include "assay/verify/look_back.h"
#include "assay/verify/overflow.h"
#include "assay/verify/part_judge.h"

namespace assay::verify {
namespace {

using engines::Recorded;

class NodeJudge {
 public:
  NodeJudge(Trial& trial, const TensorMap& feeds)
      : trial_(trial),
        graph_(*trial.model.graph),
        feeds_(feeds),
        frame_(graph_, feeds),
        dump_(trial),
        fusions_(trial, feeds) {
    if (trial.dump == nullptr) {
      taps_.emplace(trial.sessions, trial.engine_model, feeds, engines::computed_names(graph_), trial.setup.tap_budget);
      return;
    }
    for (const Value* input : graph_.required_inputs()) frame_.set(*input, dump_.input(*input, feeds.at(input->name)));
  }

  TappedRun run() {
    try {
      Progress progress("judging nodes", std::ssize(graph_.nodes()));
      for (const Node* node : graph_.nodes()) {
        step(*node);
        fusions_.pass(*node);
        progress.advance();
      }
    } catch (const engines::EngineFailure& failure) {
      const bool is_refusal = failure.kind() == engines::EngineFailure::Kind::kRefusal;
      leave_rest_unjudged(is_refusal ? text("with its tensors as outputs, {}", failure.what())
                                     : "the engine had stopped");
      if (!is_refusal) throw;
      fusions_.finish();
      return result_;
    }
    leave_rest_unjudged(dump_.is_guessing() ? "the form of the dump's tensors is in doubt"
                                            : "the engine gave no tensor that shows its work clearly");
    fusions_.finish();
    dump_.finish();
    for (const Value* output : graph_.outputs) {
      const Estimate value = frame_.get(*output);
      if (value && !untapped_.contains(output)) result_.outputs[output->name] = value.rounded();
    }
    return result_;
  }

 private:
  void step(const Node& node) {
    std::vector<Estimate> outputs = compute(node, trial_.rounding_mode_at_tap());
    // A Constant is a weight by another name, and shows in the nodes that read it.
    if (node.is("Constant")) {
      judged_.insert(&node);
      frame_.finish(node, std::move(outputs));
      return;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value* output = node.outputs()[i];
      if (output == nullptr) continue;
      const Recorded got = take(*output, outputs[i]);
      if (got.tensor && dump_.is_guessing()) {
        outputs[i] = Estimate(got.tensor);
      } else if (got.tensor) {
        check_storable(trial_, node, frame_, got.tensor);
        heed_finer_inputs(node, i, got.tensor, outputs[i]);
        const bool is_right = !outputs[i] || judge(*output, outputs[i], got);
        outputs[i] = going_on_from(got, outputs[i], is_right);
        fusions_.keep(*output, got.tensor);
      } else {
        untapped_[output] = sources_of(node);
        if (trial_.profile().allowances.contains(node.op_name()))
          outputs[i] = compute(node, trial_.rounding_mode_in_group())[i];
      }
      result_.origins.see(*output, outputs[i].values, frame_);
    }
    frame_.finish(node, std::move(outputs));
  }

  // An engine that computes in a wider type than it shows may go on from a result that overflows in its tap.
  void heed_finer_inputs(const Node& node, size_t index, const Tensor& got, Estimate& expected) {
    const auto is_right = [&](const Estimate& each) {
      return each && numerics::compare(each, got, trial_.rounding(each)).is_right();
    };
    const std::vector<const Value*> inputs = node.dependencies();
    if (!expected || std::ranges::none_of(inputs, [&](const Value* v) { return overflowed_.contains(v); })) return;
    interp::Frame finer;
    for (const Value* input : inputs)
      finer.set(*input, overflowed_.contains(input) ? overflowed_.at(input) : frame_.get(*input));
    try {
      Estimate other = interp::evaluate(node, finer, {trial_.model, trial_.rounding_mode_at_tap()}).at(index);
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

  Recorded take(const Value& output, const Estimate& expected) {
    if (!taps_) return dump_.read(output, expected);
    const Tensor got = taps_->take(output.name);
    // An engine may not know what an empty sequence was to hold.
    const bool is_blank = got.is_sequence() && got.size() == 0 && expected.values.is_sequence();
    return {is_blank ? Tensor::sequence_of(expected.values.item_dtype(), {}) : got};
  }

  std::vector<Estimate> compute(const Node& node, const ops::RoundingMode& rounding_mode) {
    if (trial_.setup.trusted.contains(&node)) {
      judged_.insert(&node);
      return std::vector<Estimate>(node.outputs().size());
    }
    try {
      for (const Value* input : node.dependencies()) {
        if (!frame_.get(*input)) unsupported("neither the engine nor the reference gave its input");
      }
      return interp::evaluate(node, frame_, {trial_.model, rounding_mode});
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw error.within(describe(node));
      const bool is_invalid = error.cause() == Cause::kInvalidModel;
      leave_unjudged(node,
                     text("{}{}", is_invalid ? "it is not valid ONNX, though the engine runs it: " : "", error.what()));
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
  // False if the bars are blind.
  bool rule(const Group& group, const Value& output, const Estimate& expected, const Recorded& got,
            Mismatch& mismatch) {
    mismatch = {.expected = got.grid ? on_grid(expected, *got.grid, trial_.profile()) : expected,
                .got = got.tensor,
                .grid = got.grid};
    mismatch.comparison = numerics::compare(mismatch.expected, got.tensor, trial_.rounding(expected));
    const bool is_void = mismatch.comparison.is_right() && passed_blindly(trial_, group, mismatch.expected, got.tensor);
    if (mismatch.comparison.is_right() && !is_void && is_short(group) &&
        !loses_too_much(mismatch.comparison, trial_.rounding(expected)) &&
        !numerics::pooled_fault(group, mismatch.expected, got.tensor, trial_.profile())) {
      return true;
    }
    TensorMap known = sources_of(*output.producer());
    known[output.name] = expected.rounded();
    std::optional<Part> part = make_part(trial_, group, {&output}, known);
    if (!part) return false;
    mismatch.part = *std::move(part);
    try {
      Ruling ruling = PartJudge(trial_, mismatch.part).judge(0, got.tensor, {.carried = expected, .grid = got.grid});
      mismatch.expected = std::move(ruling.expected);
      mismatch.comparison = ruling.comparison;
      return !ruling.is_inconclusive;
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      return !is_void && is_short(group);
    }
  }

  // Whether nothing was found wrong.
  bool judge(const Value& output, const Estimate& expected, const Recorded& got) {
    const Group group = nodes_behind(std::array{&output}, [&](const Value& v) { return !untapped_.contains(&v); });
    Mismatch mismatch;
    if (!rule(group, output, expected, got, mismatch)) return true;
    judged_.insert_range(group);
    const numerics::Comparison& comparison = mismatch.comparison;
    const Rounding rounding = trial_.rounding(expected);
    const auto tap_of = [&](const Value& v) { return feeds_.contains(v.name) ? feeds_.at(v.name) : fusions_.kept(v); };
    if (!comparison.is_right() && is_right_from_further_back(trial_, mismatch, tap_of) && !alone(mismatch).mismatch)
      return true;
    if (!comparison.is_right() || loses_too_much(comparison, rounding)) {
      result_.has_fault = true;
      result_.is_proven = false;
      if (!trial_.standing.nodes.contains(output.producer())) blame(std::move(mismatch));
      return false;
    }
    if (!got.grid) trial_.add_score(output, comparison.worst_score);
    if (comparison.worst_score > trial_.closest_score && !got.grid) {
      trial_.closest = output.producer();
      trial_.closest_score = comparison.worst_score;
    }
    if (loss_in(comparison, rounding) > numerics::kLossForWarning)
      trial_.report(output.producer()->label, lost_precision(group, comparison));
    if (comparison.overflows > 0) {
      remember_overflows(output, expected, got.tensor);
      const Tensor& tensor = got.tensor.is_sequence() ? got.tensor.items()[comparison.item] : got.tensor;
      Finding finding = overflow(subject_of(group), comparison.overflows, tensor, trial_.profile());
      finding.nodes = labels_of(group);
      finding.sources = io::sources_of(group);
      trial_.report(output.producer()->label, std::move(finding));
    }
    return true;
  }

  [[nodiscard]] Outcome alone(const Mismatch& mismatch) const {
    const TensorMap none;
    return trial_.engine.info().rewrites ? Prober(trial_, none, false).test(mismatch.part) : Outcome();
  }

  // An engine may rewrite nodes although their tensors are tapped. The node is then right when it is alone.
  void blame(Mismatch mismatch) {
    const Outcome outcome = alone(mismatch);
    if (outcome.is_judged && !outcome.mismatch) {
      fusions_.suspect(std::move(mismatch));
    } else {
      report_node(trial_, mismatch, outcome.mismatch ? Alone::kWrong : Alone::kNotTried);
    }
  }

  void leave_unjudged(const Node& node, const std::string& reason) {
    trial_.unjudged_nodes.emplace(&node, reason);
    result_.is_proven = false;
  }

  void leave_rest_unjudged(const std::string& reason) {
    for (const Node* node : graph_.nodes()) {
      if (!judged_.contains(node)) leave_unjudged(*node, reason);
    }
  }

  Trial& trial_;
  const Graph& graph_;
  const TensorMap& feeds_;
  interp::Frame frame_;
  std::optional<engines::Taps> taps_;  // unless the engine is a dump
  DumpReader dump_;
  FusionJudge fusions_;
  std::unordered_map<const Value*, TensorMap> untapped_;   // each with its sources
  std::unordered_map<const Value*, Estimate> overflowed_;  // each as it would be in a wider type
  std::unordered_set<const Node*> judged_;
  TappedRun result_;
};

}  // namespace

TappedRun judge_nodes(Trial& trial, const TensorMap& feeds) { return NodeJudge(trial, feeds).run(); }

}  // namespace assay::verify
