#pragma once

#include "assay/conform/conform.h"
#include "assay/io/finding_json.h"

// For a cluster, a run is split into shares, each a subset of the cells. A cell's cases depend on no other cell. But
// how failures group into faults depends on their order, so a share only shrinks its failures. They are grouped
// afterwards, in the order in which a single machine would have met them.
namespace assay::conform {

struct Failure {
  uint64_t step = 0;
  size_t cell = 0;
  Fault first;                    // has a finding only if it is a late crash
  std::optional<Fault> smallest;  // with its finding
};

// Holds every cell whose position is `index` modulo `count`.
struct Share {
  size_t index = 0, count = 1;
  Report report;
  std::vector<Failure> failures;
  bool engine_survived = false;
};

Share conform_share(const Options& options, size_t index, size_t count);
io::Json to_json(const Share& share);

Report conform_on_ray(const Options& options, size_t most_cells);

}  // namespace assay::conform
