#include "assay/verify/detect/sparse_trials.h"

#include <algorithm>
#include <cmath>

#include "assay/base/parallel.h"
#include "assay/base/random.h"
#include "assay/interp/narrow_sums.h"
#include "assay/ir/cut_out.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/elements.h"
#include "assay/verify/group_tester.h"

namespace assay::verify {
namespace {

// A node is tried if its sample could hide such a gain in one channel.
constexpr double kGainToShow = 0.01;

// Each sum is to have so many terms, and each channel so many results.
constexpr int64_t kTerms = 8;
constexpr int64_t kResults = 8;

// Each run loads the weights again.
constexpr int64_t kMostRuns = 16;
constexpr int64_t kMostWeightsLoaded = 1 << 26;

// The inputs stay well inside the normal numbers of float16.
constexpr double kSmallestInput = 0x1p-6;
constexpr double kLargestInput = 0x1p12;

// By the test of numerics::pooled_fault(), for results of the usual size.
double smallest_gain_seen(int64_t terms, int64_t results, double unit) {
  return (0.5 + kBar / std::sqrt(results)) * unit * std::sqrt(static_cast<double>(terms) / 3);
}

// Each row has every `stride`th place, and starts one place further on than the row before.
Tensor sparse_like(const Tensor& usual, const interp::NarrowSums& sums, int64_t stride, int64_t first_row,
                   Random& random) {
  // The results then have their usual size, so that no bias swamps them.
  const double wanted = kernels::root_mean_square(usual) * std::sqrt(stride);
  const double size = std::isfinite(wanted) ? std::clamp(wanted, kSmallestInput, kLargestInput) : 1;
  std::vector<double> values(usual.size());
  for (int64_t row = 0; row < sums.outer * sums.inner; ++row) {
    const int64_t first = row / sums.inner * sums.length * sums.inner + row % sums.inner;
    for (int64_t k = (first_row + row) % stride; k < sums.length; k += stride)
      values[first + k * sums.inner] = (random.uniform() < 0.5 ? -size : size) * (0.5 + random.uniform());
  }
  return tensor_of(usual.dtype(), usual.dims(), values);
}

}  // namespace

void try_sparse_inputs(const VerifyContext& context, Evidence& evidence, const Node& node, const interp::Frame& frame,
                       const Tensor& result) {
  const std::optional<interp::NarrowSums> sums = interp::narrow_sums_of(node, frame, context.profile());
  if (!sums || !context.can_cut() || context.profile().is_bit_exact || is_constant(*node.inputs()[0]) ||
      sums->length < 2 * interp::kLeastSparsity || result.size() == 0 || result.rank() == 0)
    return;
  const int64_t results = result.size() / (node.is("Conv") ? result.dims()[1] : result.dims().back());
  const double unit = Rounding(context.profile(), result.dtype(), node.op_type).accumulator;
  if (smallest_gain_seen(sums->length * sums->places, results, unit) < kGainToShow ||
      !evidence.tried.insert(node.label).second)
    return;

  TensorMap inputs;
  for (const Value* value : node.dependencies()) {
    if (!is_constant(*value)) inputs[value->name] = frame.get(*value).rounded();
  }
  const Tensor usual = inputs.at(node.inputs()[0]->name);
  const int64_t weights = frame.get(*node.inputs()[1]).values.size();
  const int64_t most_runs = std::clamp<int64_t>(kMostWeightsLoaded / weights, 1, kMostRuns);
  // Over all runs, each place of the summed axis has its turn.
  const int64_t rows = sums->outer * sums->inner;
  const int64_t stride = std::max(std::min({sums->length * sums->places / kTerms, sums->length, rows * most_runs}),
                                  interp::kLeastSparsity);
  const int64_t runs = std::min(most_runs, std::max(ceil_div(stride, rows), ceil_div(kResults, results)));

  const MadeUpValues made_up(evidence, "its long sums in 16 bits would hide a small fault");
  Random random(0, node.label);
  const TensorMap no_taps;
  for (int64_t run = 0; run < runs; ++run) {
    TensorMap known = inputs;
    known[node.inputs()[0]->name] = sparse_like(usual, *sums, stride, run * rows, random);
    known[node.outputs()[0]->name] = result;
    const std::optional<Part> part = make_part(context, {&node}, {node.outputs()[0]}, known);
    Outcome outcome = part ? GroupTester(context, no_taps, false).test(*part) : Outcome();
    if (outcome.mismatch)
      evidence.add(context,
                   WrongResult{WrongResult::Scope::kNodes, *std::move(outcome.mismatch), WrongResult::Alone::kWrong});
    if (!outcome.is_judged || evidence.blamed.contains(&node)) return;
  }
}

}  // namespace assay::verify
