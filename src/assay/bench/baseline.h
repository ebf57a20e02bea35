#pragma once

#include "assay/bench/bench.h"

namespace assay::bench {

// An earlier report of `assay bench`.
class Baseline {
 public:
  // Throws if the file is not such a report.
  explicit Baseline(const Path& path);

  // Adds an error to each row that is significantly worse than its baseline, by more than the fraction `share`.
  void compare(Report& report, double share) const;

 private:
  struct Entry {
    std::string model, key;
    int64_t runs = 0;
    std::map<Metric, std::vector<double>> series;
  };

  Path path_;
  std::string cpu_;
  int64_t cores_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace assay::bench
