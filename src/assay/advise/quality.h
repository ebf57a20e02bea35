#pragma once

#include "assay/advise/advise.h"

namespace assay::advise {

// Measures what rows lose against the default engine, on the user's data.
class QualityCheck {
 public:
  QualityCheck(const Options& options, const Model& model, std::vector<Finding>& findings);

  // Measured once for each engine's settings.
  const metrics::Accuracy& of(const bench::Row& row);

 private:
  std::unique_ptr<engines::Engine> engine_;
  metrics::Budget budget_;
  metrics::Judge judge_;
  std::map<std::string, metrics::Accuracy> measured_;
};

}  // namespace assay::advise
