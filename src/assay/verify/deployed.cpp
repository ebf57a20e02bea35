#include "assay/verify/deployed.h"

#include <algorithm>
#include <array>

#include "assay/interp/reference.h"
#include "assay/interp/sampling.h"
#include "assay/ir/cut_out.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/elements.h"
#include "assay/verify/judge.h"

namespace assay::verify {
namespace {

using kernels::Vec;

constexpr size_t kMostNoisyRuns = 3;
bool has_type_of(const Estimate& expected, const Tensor& tensor) {
  return tensor.dtype() == expected.dtype && tensor.dims() == expected.dims();
}

// The bars of the outputs come from samples of what rounding does to them: the tapped run, and runs of the reference
// with noise.
class OutputJudge {
 public:
  OutputJudge(Trial& trial, const TensorMap& feeds, const Truth& truth, const TappedRun& tapped)
      : trial_(trial), feeds_(feeds), truth_(truth), tapped_(tapped) {}

  Deployed judge(size_t index, const Tensor& got) {
    const Value& output = *trial_.model.graph->outputs[index];
    const auto found = tapped_.outputs.find(output.name);
    const Tensor of_taps = found != tapped_.outputs.end() ? found->second : Tensor();
    if (!got) return unjudged(output, "the engine gave no tensor for it");
    if (got == of_taps) return Deployed::kSameAsTapped;
    if (!truth_) return unjudged(output, text("the reference stops at {}", truth_.error().what()));
    try {
      return judge_values(index, got, of_taps);
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      return unjudged(output, text("with rounding noise, the reference stops at {}", error.what()));
    }
  }

 private:
  Deployed judge_values(size_t index, const Tensor& got, const Tensor& of_taps) {
    const Value& output = *trial_.model.graph->outputs[index];
    Estimate expected = truth_->at(index);
    const Rounding rounding = trial_.rounding(expected);
    const bool has_taps = has_type_of(expected, of_taps);
    if (tapped_.is_proven && of_taps && !has_taps) {
      return unjudged(output, "its shape depends on a decision that rounding can turn");
    }
    const bool can_widen = has_type_of(expected, got);

    // The tapped run, proven node by node, is one sample of honest rounding. Most models need no more.
    if (tapped_.is_proven && has_taps && can_widen) {
      if (is_float(expected.dtype)) expected.values = with_overflows(expected.values, of_taps);
      interp::widen_to_cover(expected, of_taps);
    }
    for (size_t runs = 0;; ++runs) {
      const Comparison comparison = compare(expected, got, rounding);
      if (comparison.is_right()) {
        const bool is_void =
            is_blind(expected, got, expected.values) && (!has_taps || is_blind(expected, got, of_taps));
        return is_void ? unjudged(output, "rounding alone can change it entirely") : Deployed::kWithinRounding;
      }
      // Faults that were found at their nodes are not reported a second time.
      if (tapped_.has_fault && has_taps && compare(centred_on(of_taps, expected), got, rounding).is_right()) {
        return Deployed::kSameAsTapped;
      }
      if (runs == kMostNoisyRuns || !can_widen) {
        report(output, comparison, expected, got);
        return Deployed::kWrong;
      }
      interp::widen_to_cover(expected, noisy_output(runs, index), ops::Regime::kAmplitude);
      if (runs == 0) interp::widen_by_last_rounding(expected, trial_.engine.info().profile);
    }
  }

  static Estimate centred_on(const Tensor& values, Estimate estimate) {
    estimate.values = values;
    return estimate;
  }

  // The reference runs on in float64 where the model's own type has overflowed.
  static Tensor with_overflows(const Tensor& values, const Tensor& of_taps) {
    return kernels::combine(values, of_taps,
                            [](const Vec& y, const Vec& tap) { return select(is_finite(tap), y, tap); });
  }

  const Tensor& noisy_output(size_t run, size_t index) {
    if (run == noisy_.size()) {
      Random random(run);
      noisy_.push_back(interp::run_reference(trial_.model, feeds_,
                                             {ops::Regime::Mode::kNoise, &trial_.engine.info().profile, &random}));
    }
    return noisy_[run][index].values;
  }

  Deployed unjudged(const Value& output, const std::string& reason) {
    trial_.unjudged_outputs.emplace(output.name, reason);
    return Deployed::kNotJudged;
  }

  void report(const Value& output, const Comparison& comparison, const Estimate& expected, const Tensor& got) {
    Finding finding{.rule = "wrong-output",
                    .message = text("the output \"{}\" is wrong when the model runs as it is deployed", output.name),
                    .details = evidence(comparison, expected, got),
                    .help = "try the engine without its graph optimiser, such as --engine ort:level=none"};
    if (tapped_.is_proven) {
      finding.details.emplace_back("each node is right on its own, so the fault is in how the engine combines them");
    }
    Finding* added = trial_.report(output.name, std::move(finding));
    if (added == nullptr) return;
    const std::vector<const Node*> nodes =
        nodes_behind(std::array{&output}, [&](const Value& value) { return feeds_.contains(value.name); });
    trial_.reproducers.write(*added, output.name, {nodes, feeds_, output, expected.rounded()});
  }

  Trial& trial_;
  const TensorMap& feeds_;
  const Truth& truth_;
  const TappedRun& tapped_;
  std::vector<std::vector<Estimate>> noisy_;
};

}  // namespace

Deployed judge_deployed(Trial& trial, const TensorMap& feeds, const TensorMap& outputs, const Truth& truth,
                        const TappedRun& tapped) {
  OutputJudge judge(trial, feeds, truth, tapped);
  Deployed result = Deployed::kSameAsTapped;
  const std::vector<Value*>& values = trial.model.graph->outputs;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto got = outputs.find(values[i]->name);
    result = std::max(result, judge.judge(i, got != outputs.end() ? got->second : Tensor()));
  }
  return result;
}

}  // namespace assay::verify
