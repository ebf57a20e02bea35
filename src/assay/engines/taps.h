#pragma once

#include <memory>

#include "assay/engines/runner.h"
#include "assay/engines/storage_layout.h"
#include "assay/ops/estimate.h"

// A tap is an engine's value of a tensor inside a model.
namespace assay::engines {

// Gives the taps of one sample, in the order of the graph.
class TapSource {
 public:
  virtual ~TapSource() = default;

  // Each value can be taken once. The tensor is empty if the source has none. `expected` is what the reference has
  // there, if anything, which helps a source that must work out how a tensor is stored.
  virtual Recorded take(const Value& value, const Estimate& expected) = 0;

  // What the first nodes got for an input.
  virtual Estimate input(const Value& /*value*/, const Tensor& given) { return Estimate(given); }

  // Once this is set, there are no more taps.
  [[nodiscard]] virtual const FailedRun* failure() const { return nullptr; }

  // Whether the taps rest on a guess from here on, so that nothing can be judged by them.
  [[nodiscard]] virtual bool is_guessing() const { return false; }

  // Whether the node's taps came from the CPU, and not from the engine's device.
  [[nodiscard]] virtual bool ran_on_cpu(const Node& /*node*/) const { return false; }

  // The last tap has been taken.
  virtual void finish() {}
};

// The taps of the values that `judged` computes, by their names, as the engine runs `model`. That is most often the
// same model. The engine may start at once, in its second worker if `is_aside`.
std::unique_ptr<TapSource> tap_engine(Runner& runner, const Model& model, const Graph& judged, TensorMap feeds,
                                      bool is_aside = false);

}  // namespace assay::engines
