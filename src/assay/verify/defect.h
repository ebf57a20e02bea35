#pragma once

#include <variant>

#include "assay/verify/part.h"

namespace assay::verify {

// How an engine can be kept from making a fault.
struct Remedy {
  engines::Variant setting;             // its option is empty if none was found
  std::vector<std::string> optimizers;  // without any one of which the fault goes away, or else without all
  bool takes_all = false;
  std::string plain_kernels;  // the option for the runtime's plainest kernels, if the fault is the same with those
};

// A result that rounding does not explain, in the fewest nodes that show it.
struct WrongResult {
  enum class Scope : uint8_t {
    kNodes,         // They were wrong between their taps.
    kFusion,        // They are wrong when nothing inside them is tapped.
    kLatentFusion,  // The same, but only when they are cut out of the model.
    kOutput,        // An output of the model is wrong, and no part of it is.
  };

  // What the engine makes of nodes that were wrong between their taps, when it is given nothing else.
  enum class Alone : uint8_t { kWrong, kRight, kNotTried };

  Scope scope = Scope::kNodes;
  Mismatch mismatch;
  Alone alone = Alone::kNotTried;

  // The parts of its finding by which an entry of accepted findings knows it: rule, severity, nodes and tensor.
  [[nodiscard]] Finding identity() const;
};

// A crash, a hang or a refusal, in the fewest nodes that show it.
struct TracedFailure {
  engines::EngineFailure failure;
  Part part;
  Group alike;                   // further nodes of the same operator, each of which fails in the same way
  bool runs_one_by_one = false;  // The engine takes each of the nodes alone.
  Remedy remedy;
};

// A result that is not a function of its inputs.
struct UnsteadyResult {
  enum class Cause : uint8_t { kHistory, kRace };

  Cause cause = Cause::kRace;
  Part part;
  bool is_traced = false;  // If not, the part is the whole model.
  TensorMap earlier;       // the inputs of the run before, for a fault of history
  size_t output = 0;
  Tensor one, other;  // two results for the same inputs. For a fault of history the first is a fresh session's.
  Remedy remedy;
  int64_t repeats = 0;  // the runs in which that remedy held
};

// Something that an engine does wrong. It holds its nodes and their inputs, so that it can be explained, reproduced
// and repaired with nothing else.
using Defect = std::variant<WrongResult, TracedFailure, UnsteadyResult, engines::FailedRun>;

}  // namespace assay::verify
