#pragma once

#include <string>
#include <vector>

#include "assay/ops/compose.h"

namespace assay::ops {

// An activation that an attribute names, in any case of letters, as in recurrent layers and fused operators.
struct NamedActivation {
  std::string name;
  std::vector<double> parameters;  // in their order; those left out have their defaults

  [[nodiscard]] size_t parameter_count() const;
  Item apply(Composer& k, const Item& x) const;
};

}  // namespace assay::ops
