#pragma once

#include "assay/verify/part.h"

namespace assay::verify {

struct Ruling {
  Estimate expected;
  numerics::Comparison comparison;
  bool is_inconclusive = false;  // It passed under error bars as wide as the values.
};

// What a caller may know about an output, besides the engine's result.
struct Hints {
  Estimate carried;  // the expected value
  Tensor honest;     // what the engine gave when each of the nodes was right
  std::optional<engines::QuantGrid> grid;
  bool skips_resampling = false;  // Skips the Monte Carlo check that runs before a mismatch is reported.
};

// Judges the outputs of a part. Its bars are carried through a short part. They come from samples for a long one, and
// as a second opinion before several nodes are blamed, since errors that share a cause do not add in squares.
class PartJudge {
 public:
  // The part must outlive the judge.
  PartJudge(const VerifyContext& context, const Part& part) : context_(context), part_(part) {}

  // Throws if the reference cannot compute the part.
  Ruling judge(size_t output, const Tensor& got, const Hints& hints = {});

 private:
  using Results = std::optional<std::vector<Estimate>>;

  [[nodiscard]] Ruling rule(Estimate expected, const Tensor& got, const Hints& hints) const;
  Ruling first_ruling(size_t output, const Tensor& got, const Hints& hints);
  const Estimate& sampled(size_t output);
  void pool(size_t output, const Tensor& got, Ruling& ruling) const;

  const VerifyContext& context_;
  const Part& part_;
  Results carried_, loosened_, stored_, sampled_;
};

// Whether a result that passed did so under bars that were carried through several steps, and are as wide as the
// values.
bool passed_vacuously(const VerifyContext& context, const Group& group, const Estimate& expected, const Tensor& got);

// Clips to a grid's range, and widens the bars by half a step.
Estimate on_grid(Estimate expected, const engines::QuantGrid& grid, const Profile& profile);

}  // namespace assay::verify
