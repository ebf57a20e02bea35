#pragma once

#include "assay/engines/mapping.h"
#include "assay/engines/taps.h"
#include "assay/verify/evidence.h"
#include "assay/verify/report/reproducer.h"

namespace assay::verify {

// Reads a dump's tensors beside the values that they should have, and so notices those that are stored in another
// form than the user's mapping says. From the first such tensor on nothing is judged, since only the user can tell a
// slip in the mapping from a fault.
class DumpTaps : public engines::TapSource {
 public:
  // The mapping that seems likely is written beside the reproducers.
  DumpTaps(const VerifyContext& context, Evidence& evidence, Reproducers reproducers)
      : context_(context), evidence_(evidence), reproducers_(std::move(reproducers)) {}

  engines::Recorded take(const Value& value, const Estimate& expected) override;

  // The dump's own input if it has one, with an error if that is not the one given.
  Estimate input(const Value& value, const Tensor& given) override;

  [[nodiscard]] bool is_guessing() const override { return !guesses_.empty(); }
  void finish() override;

 private:
  void offer_mapping(Finding& finding) const;

  const VerifyContext& context_;
  Evidence& evidence_;
  Reproducers reproducers_;
  std::map<std::string, engines::StorageLayout> guesses_;
  std::vector<std::string> lines_;  // one for each tensor that was not read
};

// What later nodes are judged from. It is not known whether they got a dump's integers, or the finer value before them.
Estimate going_on_from(const engines::Recorded& recorded, const Estimate& expected, bool is_right);

}  // namespace assay::verify
