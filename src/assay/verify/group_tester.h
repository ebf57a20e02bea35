#pragma once

#include "assay/verify/part.h"

namespace assay::verify {

struct Outcome {
  bool is_judged = false;
  std::optional<Mismatch> mismatch;
  std::set<std::string> nodes_on_cpu;  // in the run that was judged
};

// Runs groups of nodes on the engine, which is free to fuse them, and judges what comes out.
class GroupTester {
 public:
  // `taps` has the engine's tensors in and around the groups, and must outlive this. If they are `proven` right, a
  // result that is close to its tap needs no reference.
  GroupTester(const VerifyContext& context, const TensorMap& taps, bool proven)
      : context_(context), taps_(taps), proven_(proven) {}

  // For running the part of a mismatch again. The mismatch must outlive this.
  GroupTester(const VerifyContext& context, const Mismatch& mismatch)
      : GroupTester(context, mismatch.proven, !mismatch.proven.empty()) {}

  // The same with another setting of the engine.
  [[nodiscard]] GroupTester under(engines::Variant variant) const;

  // The same without the Monte Carlo check that runs before a mismatch is reported.
  [[nodiscard]] GroupTester without_resampling() const;

  // None if a value that the group reads is not among the taps.
  [[nodiscard]] std::optional<Part> part_of(const Group& group) const;

  [[nodiscard]] Outcome test(const Group& group) const;
  [[nodiscard]] Outcome test(const Part& part) const;

  // Whether the results are so near to their proven taps that they need no reference.
  [[nodiscard]] bool are_as_tapped(const Part& part, const std::vector<Tensor>& results) const;

  // The two halves of a test. There are no results if the engine cannot run the part.
  [[nodiscard]] std::vector<Tensor> run(const Part& part) const;
  [[nodiscard]] Outcome judge(const Part& part, const std::vector<Tensor>& results) const;

 private:
  [[nodiscard]] engines::RunOutputs outputs_of_run(const Part& part) const;

  const VerifyContext& context_;
  const TensorMap& taps_;
  bool proven_;
  bool skips_resampling_ = false;
  engines::Variant variant_;
};

}  // namespace assay::verify
