#pragma once

#include "assay/cluster/ray.h"
#include "assay/conform/report.h"
#include "assay/engines/descriptor.h"

// `assay conform`
namespace assay::conform {

struct Options {
  std::string engine = engines::default_engine().name;
  std::vector<std::string> operators, types;  // each may be a list; empty for all
  uint64_t newest_opset = 0;                  // 0 for the newest that the engine takes
  uint64_t seed = 0;
  std::optional<double> budget;  // in seconds; unless that or `rounds` is given, a minute and at least one round
  uint64_t rounds = 0;           // of one case for each cell
  Path state;
  Path reproducers = "assay-out";
  engines::TimeLimits limits{.load = 60, .run = 10};
  cluster::Options ray;
};

Report conform(const Options& options);

}  // namespace assay::conform
