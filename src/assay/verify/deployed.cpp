#include "assay/verify/deployed.h"

#include <algorithm>
#include <array>

#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"
#include "assay/kernels/vec.h"
#include "assay/tensor/elements.h"
#include "assay/verify/judge.h"

namespace assay::verify {
namespace {

using kernels::Vec;

constexpr size_t kMostNoisyRuns = 3;
// Noise at half the bar, scaled back afterwards, also flips the decisions that a correct engine might.
constexpr double kAmplitude = kBar / 2;

// Widens the bars to cover these squared errors. A few samples say little about one value, so a float gets at least
// the tensor's mean square.
void widen(Estimate& expected, const Tensor& squares) {
  const double mean = mean_of(squares);
  if (mean == 0) return;
  const double least = is_float(expected.dtype) ? mean : 0;
  expected.variance = combine(expected.variance ? expected.variance : squares, squares,
                              [&](const Vec& so_far, const Vec& square) { return max(max(so_far, square), least); });
}

bool has_type_of(const Estimate& expected, const Tensor& tensor) {
  return tensor.dtype() == expected.dtype && tensor.dims() == expected.dims();
}

// A variance that is carried through a deep model comes out far too small or far too large. So the bars of the outputs
// come from samples of what rounding does to them: the tapped run, and runs of the reference with noise.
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
    const Rounding rounding = trial_.rounding(expected.dtype);
    const bool has_taps = has_type_of(expected, of_taps);
    if (tapped_.is_proven && of_taps && !has_taps) {
      return unjudged(output, "its shape depends on a decision that rounding can turn");
    }
    const bool can_widen = is_numeric(expected.dtype) && has_type_of(expected, got);

    // The tapped run, proven node by node, is one sample of honest rounding. Most models need no more.
    if (tapped_.is_proven && has_taps && can_widen) {
      if (is_float(expected.dtype)) expected.values = with_overflows(expected.values, of_taps);
      widen(expected, squared_difference(of_taps, expected.values));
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
      widen(expected, noise_squares(runs, index));
    }
  }

  static Estimate centred_on(const Tensor& values, Estimate estimate) {
    estimate.values = values;
    return estimate;
  }

  // The reference runs on in float64 where the model's own type has overflowed.
  static Tensor with_overflows(const Tensor& values, const Tensor& of_taps) {
    return combine(values, of_taps, [](const Vec& y, const Vec& tap) { return select(is_finite(tap), y, tap); });
  }

  // The squared errors of an output in one run with noise.
  Tensor noise_squares(size_t run, size_t index) {
    if (run == noisy_.size()) {
      noisy_.push_back(interp::run_with_noise(trial_.model, feeds_, trial_.engine.info().profile, kAmplitude, run));
    }
    const Estimate& exact = truth_->at(index);
    const Tensor& noisy = noisy_[run][index].values;
    // Whole numbers get no noise, but the last rounding of a computed float is always there.
    const double unit = exact.values.dtype() == DType::kFloat64 ? trial_.rounding(exact.dtype).unit : 0;
    return combine(noisy.dims() == exact.dims() ? noisy : exact.values, exact.values, [&](const Vec& x, const Vec& y) {
      return add_square(add_square(0, unit * unit, y), 1 / (kAmplitude * kAmplitude), x - y);
    });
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
    const std::vector<const Node*> nodes = nodes_behind(std::array{&output}, [](const Value&) { return false; });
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
