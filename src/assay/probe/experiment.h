#pragma once

#include "assay/base/random.h"
#include "assay/engines/runner.h"
#include "assay/numerics/comparison.h"
#include "assay/ops/rounding_mode.h"

namespace assay::probe {

struct Step {
  std::string op_type;
  std::vector<std::string> inputs;
  std::vector<Attribute> attributes;
  std::string output = "y";
};

// A small graph whose result tells some designs of arithmetic apart.
struct Experiment {
  enum class Topic : uint8_t {
    kStorage,
    kSums,
    kFactors,
    kFactorRange,
    kOneRow,
    kRows,
    kUnderflow,
    kOverflow,
    kFunction,
    kGeluInSteps,
    kWinograd,
    kRequantizer,
    kTinyScales,
    kQuantizedFunction,
    kQuantizedFusion,
    kQuantizedMean,
  };

  Topic topic;
  DType dtype;
  std::string kernel;       // what it tries, in words: "Conv 1x1"
  std::string op_type;      // of the step that the engine's device must run
  std::vector<Step> steps;  // The last gives "y".
  TensorMap inputs, weights;

  Tensor result;                   // the engine's; empty if its device did not compute it
  std::optional<Finding> failure;  // if the engine crashed on it, refused it, or gave a result of another type
  bool fails_alone = true;         // and not only in a graph with others

  // What the reference gives.
  [[nodiscard]] Estimate expected(const ops::RoundingMode& rounding_mode = {}) const;

  // The share of the results that are the very ones which `sim` gives under the profile.
  [[nodiscard]] double share_imitated_by(const Profile& profile) const;

  // The result against the profile's error bars, as `verify` would judge it.
  [[nodiscard]] numerics::Comparison judged_by(const Profile& profile) const;
};

// An engine may round a tie otherwise, or round twice, and still have the design that is imitated.
inline constexpr double kShareOfSameDesign = 0.97;

using Experiments = std::vector<Experiment>;

// Those on the topic and in the type that have a result.
std::vector<const Experiment*> results_on(const Experiments& all, Experiment::Topic topic, DType dtype);

// Gives each experiment its result, in as few loads as the engine allows.
void run_experiments(engines::Runner& runner, std::span<Experiment> experiments);

Tensor filled(DType dtype, const Dims& dims, const std::function<double(int64_t)>& value_at);

// An allowance for an error that was measured. It is somewhat larger, since not every input was tried, and has the
// three digits of a profile file.
double allowance_above(double error);

// Of either sign, from 1/2 to 2, with all bits in use.
double full_number(Random& random);

}  // namespace assay::probe
