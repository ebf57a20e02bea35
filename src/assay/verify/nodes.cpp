#include "assay/verify/nodes.h"

#include <algorithm>
#include <array>

#include "assay/base/progress.h"
#include "assay/interp/evaluate.h"
#include "assay/interp/frame.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/verify/judge.h"
#include "assay/verify/overflow.h"
#include "assay/verify/taps.h"

namespace assay::verify {
namespace {

using Group = std::vector<const Node*>;

// What the second look excuses is still lost. These are shares of the tensor's root mean square, for float32.
constexpr double kLossForWarning = 1e-4;
constexpr double kLossForError = 1e-2;

std::string subject_of(const Group& group) {
  return group.size() == 1 ? describe(*group[0]) : text("the group {}", abridge(labels_of(group)));
}

std::unordered_set<std::string> output_names(const Graph& graph) {
  std::unordered_set<std::string> names;
  for (const auto& value : graph.values()) {
    if (value->producer() != nullptr) names.insert(value->name);
  }
  return names;
}

class NodeJudge {
 public:
  NodeJudge(Trial& trial, const TensorMap& feeds, size_t tap_budget)
      : trial_(trial),
        graph_(*trial.model.graph),
        feeds_(feeds),
        frame_(graph_, feeds),
        taps_(trial.engine, trial.engine_model, feeds, output_names(graph_), tap_budget) {}

  TappedRun run() {
    Progress progress("judging nodes", std::ssize(graph_.nodes()));
    try {
      for (const Node* node : graph_.nodes()) {
        step(*node);
        progress.advance();
      }
    } catch (const engines::Fault& fault) {
      const bool is_refusal = fault.kind() == engines::Fault::Kind::kRefusal;
      leave_rest_unjudged(is_refusal ? text("with its tensors as outputs, {}", fault.what())
                                     : "the engine had stopped");
      if (!is_refusal) throw;
      return result_;
    }
    leave_rest_unjudged("the engine gave no tensor that shows its work clearly");
    for (const Value* output : graph_.outputs) {
      const Estimate value = frame_.get(*output);
      if (value && !untapped_.contains(output)) result_.outputs[output->name] = value.rounded();
    }
    return result_;
  }

 private:
  void step(const Node& node) {
    std::vector<Estimate> outputs = compute(node);
    // A Constant is a weight by another name, and shows in the nodes that read it.
    if (node.is("Constant")) {
      judged_.insert(&node);
      frame_.finish(node, std::move(outputs));
      return;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value* output = node.outputs()[i];
      if (output == nullptr) continue;
      Tensor got = taps_.take(output->name);
      if (!got) {
        untapped_[output] = sources_of(node);
        continue;
      }
      // An engine may not know what an empty sequence was to hold.
      if (got.is_sequence() && got.size() == 0 && outputs[i].values.is_sequence()) {
        got = Tensor::sequence_of(outputs[i].values.item_dtype(), {});
      }
      for (const Value* input : node.dependencies()) {
        if (is_constant(*input) || input->producer() == nullptr)
          check_storable(trial_, node, *input, frame_.get(*input).values, got);
      }
      if (outputs[i]) judge(*output, outputs[i], got);
      outputs[i] = Estimate(got);
    }
    frame_.finish(node, std::move(outputs));
  }

  std::vector<Estimate> compute(const Node& node) {
    try {
      for (const Value* input : node.dependencies()) {
        if (!frame_.get(*input)) unsupported("neither the engine nor the reference gave its input");
      }
      return interp::evaluate(node, frame_, {trial_.model, {ops::Regime::Mode::kBars, &trial_.engine.info().profile}});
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

  void judge(const Value& output, const Estimate& expected, const Tensor& got) {
    const Group group = nodes_behind(std::array{&output}, [&](const Value& v) { return !untapped_.contains(&v); });
    const Rounding rounding = trial_.rounding(expected);
    const Comparison comparison = compare(expected, got, rounding);
    const bool carries_variance = group.size() > 1 || !interp::has_tight_bars(*group[0], trial_.model);
    if (comparison.is_right() && carries_variance && is_blind(expected, got, expected.values)) return;
    judged_.insert_range(group);

    const auto report = [&](Finding finding) {
      finding.nodes = labels_of(group);
      const bool is_error = finding.severity == Severity::kError;
      result_.has_fault |= is_error;
      result_.is_proven &= !is_error;
      Finding* added = trial_.report(output.producer()->label, std::move(finding));
      if (added == nullptr || !is_error) return;
      trial_.reproducers.write(*added, output.producer()->label,
                               {group, sources_of(*output.producer()), output, expected.rounded()});
    };
    if (!comparison.is_right()) {
      const bool has_several = output.producer()->outputs().size() > 1;
      report({.rule = "wrong-node",
              .message = text("{} is wrong{}", subject_of(group), has_several ? text(" in \"{}\"", output.name) : ""),
              .details = evidence(comparison, expected, got),
              .help = "it was judged on the engine's own inputs to it, so the fault is here and not upstream"});
      return;
    }
    if (comparison.worst_score > trial_.closest_score) {
      trial_.closest = output.producer();
      trial_.closest_score = comparison.worst_score;
    }
    const bool is_float32_throughout =
        std::max(rounding.factors, rounding.accumulator) <= Profile().storage.unit_roundoff();
    if (comparison.loss > kLossForWarning && is_float32_throughout) report(lost_precision(group, comparison));
    if (comparison.overflows > 0) {
      report(overflow(subject_of(group), comparison.overflows, got.is_sequence() ? got.items()[comparison.item] : got,
                      trial_.engine.info().profile));
    }
  }

  static Finding lost_precision(const Group& group, const Comparison& comparison) {
    return {.rule = "lost-precision",
            .severity = comparison.loss > kLossForError ? Severity::kError : Severity::kWarning,
            .message = text("{} is off by {:.2g}% of its result's size, through rounding that adds up",
                            subject_of(group), 100 * comparison.loss),
            .details = {text("{} beyond ordinary rounding", counted(comparison.excused, "value")),
                        "a long sum of equal terms, or a variance taken in one pass beside a large mean, explains it"},
            .help = "sum in shorter stages or in a wider type, or subtract the mean first"};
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
  Taps taps_;
  std::unordered_map<const Value*, TensorMap> untapped_;  // each with its sources
  std::unordered_set<const Node*> judged_;
  TappedRun result_;
};

}  // namespace

TappedRun judge_nodes(Trial& trial, const TensorMap& feeds, size_t tap_budget) {
  return NodeJudge(trial, feeds, tap_budget).run();
}

}  // namespace assay::verify
