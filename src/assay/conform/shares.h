#pragma once

#include "assay/conform/conform.h"
#include "assay/io/finding_json.h"

// A run that is cut into shares of its cells, for a cluster. A cell's cases depend on no other cell. Which failures
// are one fault does depend on their order, so a share files none: it shrinks each, and they are filed afterwards in
// the order that one machine would have met them in.
namespace assay::conform {

struct Failure {
  uint64_t step = 0;
  size_t cell = 0;
  Fault first;                    // has a finding only if it is a late crash
  std::optional<Fault> smallest;  // with its finding
};

// Every cell whose place is `index` modulo `count`.
struct Share {
  size_t index = 0, count = 1;
  Report report;
  std::vector<Failure> failures;
  bool has_lasted = false;
};

Share conform_share(const Options& options, size_t index, size_t count);
io::Json to_json(const Share& share);

Report conform_on_ray(const Options& options, size_t most_cells);

}  // namespace assay::conform
