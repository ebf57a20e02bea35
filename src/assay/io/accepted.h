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

// A file of the findings that a user has accepted, so that only new ones fail. An entry matches a finding by rule and
// nodes, and by engine, tensor and severity if it names them. Those stay the same between runs, unlike the numbers.
class Accepted {
 public:
  explicit Accepted(AcceptedOptions options);

  // Whether apply() will accept it. A search must not stop at such a finding.
  [[nodiscard]] bool covers(const Finding& finding, const std::string& engine = {}) const;

  // Turns each finding that is listed into a note. `engine` is empty where the command has none.
  void apply(std::vector<Finding>& findings, const std::string& engine = {});

  // Writes the new entries, and gives a note on those for `engines` that no finding matched.
  [[nodiscard]] std::vector<Finding> finish(const std::vector<std::string>& engines = {}) const;

 private:
  struct Entry {
    std::string rule, engine, tensor, reason;
    std::vector<std::string> nodes;  // sorted
    bool is_of_warning = false;      // so that it does not hold for an error of the same rule
    bool is_matched = false;

    static Entry of(const Finding& finding, const std::string& engine);
    [[nodiscard]] bool holds_for(const Entry& found) const;
  };

  void add(Entry entry, const Finding& finding);

  AcceptedOptions options_;
  std::vector<Entry> entries_;
  std::string added_;
};

}  // namespace assay::io
