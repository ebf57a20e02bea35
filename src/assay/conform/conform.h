#pragma once

#include "assay/cluster/ray.h"
#include "assay/conform/report.h"
#include "assay/engines/descriptor.h"

// `assay conform`
namespace assay::conform {

struct Options {
  std::string engine = engines::default_engine().name;
  std::vector<std::string> operators, types;  // each may be a list; empty for all
  Path like;                                  // the model whose nodes are the cases, if any
  inputs::Options inputs;                     // which give its shapes
  uint64_t newest_opset = 0;                  // 0 for the newest that the engine takes
  uint64_t seed = 0;
  // The time limit, in seconds. With neither this nor `rounds`, a run takes a minute and at least one round.
  std::optional<double> budget;
  uint64_t rounds = 0;  // A round tries one case in each cell.
  Path state;
  Path reproducers = "assay-out";
  engines::TimeLimits limits{.load = 60, .run = 10};
  cluster::Options ray;
  // Makes a job that runs `conform-share` with these options. The caller appends which share it is to run.
  std::function<cluster::Job()> ray_job;
};

Report conform(const Options& options);

}  // namespace assay::conform
