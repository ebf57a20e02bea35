#pragma once

#include "assay/verify/part.h"

namespace assay::verify {

struct Outcome {
  bool is_judged = false;
  std::optional<Mismatch> mismatch;
};

// Runs groups of nodes on the engine, which is free to fuse them, and judges what comes out.
class Prober {
 public:
  // `taps` has the engine's tensors in and around the groups, and must outlive this. If they are `proven` right, a
  // result that is close to its tap needs no reference.
  Prober(Trial& trial, const TensorMap& taps, bool proven) : trial_(trial), taps_(taps), proven_(proven) {}

  // The same with another setting of the engine.
  [[nodiscard]] Prober under(engines::Variant variant) const;

  // The same without second opinions: see Extras.
  [[nodiscard]] Prober hasty() const;

  [[nodiscard]] std::optional<Part> part_of(const Group& group) const;

  [[nodiscard]] Outcome test(const Group& group) const;
  [[nodiscard]] Outcome test(const Part& part) const;
  // The two halves of a test. There are no results if the engine cannot run the part.
  [[nodiscard]] std::vector<Tensor> run(const Part& part) const;
  [[nodiscard]] Outcome judge(const Part& part, const std::vector<Tensor>& results) const;

  // The same fault in a group from which no node can be taken without losing it.
  [[nodiscard]] Mismatch shrink(Mismatch mismatch) const;

 private:
  Trial& trial_;
  const TensorMap& taps_;
  bool proven_;
  bool is_hasty_ = false;
  engines::Variant variant_;
};

// Empty if the engine refuses.
std::vector<Tensor> unless_refused(const std::function<std::vector<Tensor>()>& run);

}  // namespace assay::verify
