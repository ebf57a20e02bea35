#include "assay/kernels/erf_table.h"

#include <cmath>
#include <numbers>

namespace assay::kernels {

const ErfTable& erf_table() {
  static const ErfTable kTable = [] {
    ErfTable table{};
    for (size_t i = 0; i < table.value.size(); ++i) {
      const double x = static_cast<double>(i) / ErfTable::kSteps;
      table.value[i] = std::erf(x);
      table.slope[i] = 2 * std::numbers::inv_sqrtpi * std::exp(-x * x);
    }
    return table;
  }();
  return kTable;
}

}  // namespace assay::kernels
