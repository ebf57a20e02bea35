#include "assay/engines/taps.h"

#include <algorithm>
#include <unordered_set>

#include "assay/engines/cut_out_taps.h"
#include "assay/engines/value_matching.h"
#include "assay/interp/inference.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/group.h"

namespace assay::engines {
namespace {

// For an engine that cannot be given cut-outs. It runs the whole model once, and shows what tensors it can.
class InPlaceTaps : public TapSource {
 public:
  InPlaceTaps(Runner& runner, const Model& model, TensorMap feeds, const std::unordered_set<std::string>& wanted) {
    Runner::Request request{.stays_loaded = true};
    for (const auto& value : model.graph->values()) {
      if (value->producer() == nullptr) continue;
      feeds.erase(value->name);
      if (!is_constant(*value) && wanted.contains(value->name)) request.inner.push_back(value->name);
    }
    if (request.inner.empty()) return;
    const RunResult result = runner.run(model, feeds, request);
    if (!result) {
      failure_ = result.error();
      return;
    }
    if (runner.info().shows_own_tensors) {
      take_by_values(model, feeds, result->shown);
      for (const auto& [name, tensor] : shown_) runner.keep_tap(name, tensor);
      return;
    }
    // A compiler may hand a name on to a tensor that is laid out otherwise.
    const interp::Inference inference(model, interp::types_of(feeds));
    const std::unordered_set outputs(std::from_range, model.graph->outputs);
    for (const auto& value : model.graph->values()) {
      const auto found = result->shown.find(value->name);
      if (found == result->shown.end() || value->producer() == nullptr) continue;
      const Type& type = inference.type_of(*value);
      const Tensor& tensor = found->second;
      if (outputs.contains(value.get()) ||
          (tensor.dtype() == type.dtype && tensor.dims() == type.dims().value_or(tensor.dims()))) {
        shown_.insert(*found);
        runner.keep_tap(value->name, tensor);
      }
    }
  }

  Recorded take(const Value& value, const Estimate& /*expected*/) override {
    auto entry = shown_.extract(value.name);
    return {entry ? std::move(entry.mapped()) : Tensor()};
  }

  [[nodiscard]] const FailedRun* failure() const override { return failure_ ? &*failure_ : nullptr; }

 private:
  // Only the outputs have the model's names and forms.
  void take_by_values(const Model& model, const TensorMap& feeds, const TensorMap& all) {
    std::vector<Candidate> candidates;
    for (const auto& [name, tensor] : all) {
      const auto output = std::ranges::find(model.graph->outputs, name, &Value::name);
      if (output != model.graph->outputs.end()) {
        shown_[name] = tensor;
        candidates.push_back({name, SavedTensor(tensor, false), *output});
      } else if (tensor.is_array()) {
        candidates.push_back({name, SavedTensor(tensor, false)});
      }
    }
    for (const auto& [value, match] : match_by_values(model, feeds, candidates).found) {
      if (value->producer() != nullptr && !match.reading.has_fitted_scale)
        shown_.emplace(value->name, candidates[match.candidate].saved.read(match.reading.form, match.type).tensor);
    }
  }

  TensorMap shown_;
  std::optional<FailedRun> failure_;
};

}  // namespace

std::unique_ptr<TapSource> tap_engine(Runner& runner, const Model& model, const Graph& judged, TensorMap feeds,
                                      const TapOptions& options) {
  std::unordered_set<std::string> wanted;
  for (const auto& value : judged.values()) {
    const bool is_hidden = runner.info().computes_in_integers && is_within_integer_kernel(*value);
    if (value->producer() != nullptr && !is_hidden) wanted.insert(value->name);
  }
  if (options.keeps) runner.forget_taps();
  if (runner.info().shows_in_place) return std::make_unique<InPlaceTaps>(runner, model, std::move(feeds), wanted);
  return tap_in_cut_outs(runner, model, std::move(feeds), wanted, options);
}

}  // namespace assay::engines
