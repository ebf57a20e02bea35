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

  // If the engine failed on this node alone, its words for that. The node's taps are then the reference's values, from
  // which the engine went on.
  [[nodiscard]] virtual std::optional<std::string> failure_at(const Node& /*node*/) const { return std::nullopt; }

  // Whether the taps rest on a guess from here on, so that nothing can be judged by them.
  [[nodiscard]] virtual bool is_guessing() const { return false; }

  // Whether the node's taps came from the CPU, and not from the engine's device.
  [[nodiscard]] virtual bool ran_on_cpu(const Node& /*node*/) const { return false; }

  // The last tap has been taken.
  virtual void finish() {}
};

struct TapOptions {
  bool is_aside = false;  // The engine runs the cut-outs in its second worker.
  bool keeps = true;      // The runner keeps the taps, in place of those that it had.
  // Whether the reference stands in for a node that the engine fails on. If not, a failure ends the taps.
  bool goes_on = false;
  // By their labels, the nodes that the engine is known to fail on alone, with its words for that.
  std::map<std::string, std::string> failing;
};

// The taps of the values that `judged` computes, by their names, as the engine runs `model`. That is most often the
// same model. The engine may start at once.
std::unique_ptr<TapSource> tap_engine(Runner& runner, const Model& model, const Graph& judged, TensorMap feeds,
                                      const TapOptions& options = {});

}  // namespace assay::engines
