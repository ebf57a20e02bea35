#pragma once

#include "assay/base/files.h"
#include "assay/conform/draft.h"
#include "assay/conform/report.h"
#include "assay/verify/report/reproducer.h"

namespace assay::conform {

// The outcome of running one case.
struct Result {
  Case example;
  // It is kNotTried also if the error bars were too wide to judge the result.
  Status status = Status::kNotTried;
  std::string reason;                        // why the engine refused, or why ONNX allows the difference
  std::optional<verify::Mismatch> mismatch;  // after a crash, it holds no tensor from the engine
  Finding crash;
  // A crash during this case that a fresh engine does not repeat, so an earlier case caused it.
  Finding late_crash;
  bool is_wrong_next_time = false;  // when the same session runs it again
  bool is_shrunk = false;

  [[nodiscard]] bool fails() const { return status >= Status::kWrong; }

  // The edge case that is really present in the failing nodes' inputs, or kOrdinary.
  [[nodiscard]] EdgeCase edge() const;
};

// Whether it is a fault of the engine as a whole, which shows in many operators.
bool is_common_cause(const Explanation& explanation);

// Judges an engine's results for a case.
Result judge(const verify::VerifyContext& context, Case example, const std::vector<Tensor>& results);

// Runs cases on an engine, which it starts anew after a crash or a hang.
class CaseRunner {
 public:
  // `folders` has the names that reproducers have taken.
  CaseRunner(engines::Spec spec, const engines::TimeLimits& limits, Path reproducers, TakenNames& folders);

  [[nodiscard]] const engines::Info& info() { return runner().info(); }

  Result examine(Case example, bool runs_twice = false);

  // Narrows a wrong result to the fewest nodes that still show it.
  void isolate(Result& result);
  std::vector<Explanation> explain(const Result& result);

  // Makes the finding and writes its reproducer. A shrunk case has so few values that many hypotheses fit by chance, so
  // only those count that are in `before`, which fitted before shrinking.
  Finding report(const Result& result, const std::vector<Explanation>& before);

 private:
  engines::Runner& runner();
  Result run(Case example, bool runs_twice = false);
  // The message of the crash on a model with only that operator, or none.
  const std::string& crash_of_plain(const std::string& op, DType type, int64_t opset);
  // A converter may crash on every model with some type or opset.
  std::vector<Explanation> explain_crash(const Result& result);
  verify::VerifyContext context_of(const Case& example);

  engines::Spec spec_;
  engines::TimeLimits limits_;
  verify::Reproducers reproducers_;
  std::optional<engines::Runner> runner_;
  std::map<std::tuple<std::string, DType, int64_t>, std::string> plain_crashes_;
  bool is_fresh_ = true;  // whether the engine has run no case since it was started
};

// "ReduceL1<axes=[1]>(float32[2,1] {1, -1}) in opset 13", a line for each node.
std::vector<std::string> describe(const Case& example, const Group& nodes);

}  // namespace assay::conform
