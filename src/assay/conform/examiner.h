#pragma once

#include "assay/base/files.h"
#include "assay/conform/draft.h"
#include "assay/conform/report.h"
#include "assay/verify/report/reproducer.h"

namespace assay::conform {

// What came of one case.
struct Result {
  Case example;
  Status status = Status::kNotTried;         // also where the bars were too wide to judge
  std::string reason;                        // of a refusal, or why a difference is open
  std::optional<verify::Mismatch> mismatch;  // for a crash, with no result
  Finding crash;
  Finding late_crash;  // one that this case met and does not repeat, so that an earlier one caused it

  [[nodiscard]] bool fails() const { return status >= Status::kWrong; }

  // The one that the failing nodes' inputs have.
  [[nodiscard]] Edge edge() const;
};

// Whether it is a fault of the engine as a whole, which shows in many operators.
bool is_common_cause(const Explanation& explanation);

// Judges an engine's results for a case.
Result judge(const verify::VerifyContext& context, Case example, const std::vector<Tensor>& results);

// Runs cases on an engine, which it starts anew after a crash or a hang.
class Examiner {
 public:
  // `folders` has the names that reproducers have taken.
  Examiner(engines::Spec spec, const engines::TimeLimits& limits, Path reproducers, TakenNames& folders);

  [[nodiscard]] const engines::Info& info() { return runner().info(); }

  Result examine(Case example);

  // For a wrong result: narrows it to the fewest nodes.
  void isolate(Result& result);
  std::vector<Explanation> explain(const Result& result);

  // With its reproducer. A few values fit many hypotheses, so only those count that fitted before it was shrunk.
  Finding report(const Result& result, const std::vector<Explanation>& before);

 private:
  engines::Runner& runner();
  Result run(Case example);
  verify::VerifyContext context_of(const Case& example);

  engines::Spec spec_;
  engines::TimeLimits limits_;
  verify::Reproducers reproducers_;
  std::optional<engines::Runner> runner_;
  bool is_fresh_ = true;  // whether the engine has run no case since it was started
};

// "ReduceL1<axes=[1]>(float32[2,1] {1, -1}) in opset 13", a line for each node.
std::vector<std::string> describe(const Case& example, const Group& nodes);

}  // namespace assay::conform
