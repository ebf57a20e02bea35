#pragma once

#include "assay/engines/mapping.h"
#include "assay/verify/trial.h"

namespace assay::verify {

// Reads a dump's tensors beside the values that they should have, and so notices those that are stored in another form
// than the mapping says. From the first such tensor on nothing is judged, since only the user can tell a layout from a
// fault.
class DumpReader {
 public:
  explicit DumpReader(Trial& trial) : trial_(trial) {}

  // `expected` may be empty.
  engines::Recorded read(const Value& value, const Estimate& expected);

  // Whether what is read now rests on a guess.
  [[nodiscard]] bool is_guessing() const { return !guesses_.empty(); }

  // What the first nodes got: the dump's own input if it has one, with an error if that is not the one given.
  Estimate input(const Value& value, const Tensor& given);

  // Reports the forms that seem likely, and writes them as a mapping.
  void finish();

 private:
  Trial& trial_;
  std::map<std::string, engines::StorageLayout> guesses_;
  std::vector<std::string> lines_;  // one for each tensor that was not read
};

// What later nodes are judged from. It is not known whether they got a dump's integers, or the finer value before them.
Estimate going_on_from(const engines::Recorded& recorded, const Estimate& expected, bool is_right);

}  // namespace assay::verify
