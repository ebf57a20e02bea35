#pragma once

#include <variant>

#include "assay/verify/part.h"

namespace assay::verify {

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

// Something that an engine does wrong. It holds its nodes and their inputs, so that it can be explained, reproduced
// and repaired with nothing else.
using Defect = std::variant<WrongResult, engines::FailedRun>;

}  // namespace assay::verify
