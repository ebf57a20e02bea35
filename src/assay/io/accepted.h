#pragma once

#include <string>
#include <vector>

#include "assay/base/bytes.h"
#include "assay/base/finding.h"

namespace assay::io {

struct AcceptedOptions {
  Path file;              // empty for none
  bool adds_new = false;  // this run's findings are added to the file, which need not exist
};

// A file of the findings that a user knows of, so that only new ones fail. An entry holds for a finding with its rule,
// engine and nodes, or where there are no nodes its tensor: numbers change from run to run, and those do not.
class Accepted {
 public:
  explicit Accepted(AcceptedOptions options);

  // Turns each finding that is listed into a note. `engine` is empty where the command has none.
  void apply(std::vector<Finding>& findings, const std::string& engine = {});

  // Writes the new entries, and gives a note on those for `engines` that no finding matched.
  [[nodiscard]] std::vector<Finding> finish(const std::vector<std::string>& engines = {}) const;

 private:
  struct Entry {
    std::string rule, engine, tensor, reason;
    std::vector<std::string> nodes;  // sorted
    bool is_met = false;
  };

  void add(Entry entry, const std::string& message);

  AcceptedOptions options_;
  std::vector<Entry> entries_;
  std::string added_;
};

}  // namespace assay::io
