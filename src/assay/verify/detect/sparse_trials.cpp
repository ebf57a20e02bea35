#include "assay/verify/detect/sparse_trials.h"

#include <algorithm>
#include <cmath>
#include <ranges>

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

// A lost term still shows plainly among so many.
constexpr int64_t kMostTerms = 64;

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

int64_t results_of_channel(const Node& node, const interp::NarrowSums& sums, const Tensor& result) {
  return node.op_type.starts_with("Conv") ? result.size() / result.dims()[1] : sums.rows();
}

// The stride of each run. The first give each term its turn, and the sparsest show a gain.
std::vector<int64_t> strides_for(const interp::NarrowSums& sums, int64_t results, int64_t most_runs) {
  const int64_t rows = sums.rows();
  const int64_t sparsest = std::clamp(sums.length * sums.places / kTerms, interp::kLeastSparsity, sums.length);
  const int64_t for_gain = std::min(ceil_div(kResults, results), most_runs);
  const bool is_one_enough = rows >= interp::kLeastSparsity &&
                             ceil_div(sums.length, rows) * sums.places <= kMostTerms &&
                             ceil_div(sparsest, rows) > 1 + for_gain;
  const int64_t denser = std::clamp(is_one_enough ? rows : rows * most_runs, interp::kLeastSparsity, sparsest);
  std::vector<int64_t> strides(std::min(ceil_div(denser, rows), most_runs), denser);
  strides.resize(denser < sparsest ? strides.size() + for_gain : std::max(std::ssize(strides), for_gain), sparsest);
  return strides;
}

// Each row has every `stride`th place, and starts one place further on than the row before.
Tensor sparse_like(const Tensor& usual, const interp::NarrowSums& sums, int64_t stride, int64_t run, Random& random) {
  // The results then have their usual size, so that no bias swamps them.
  const double wanted = kernels::root_mean_square(usual) * std::sqrt(stride);
  const double size = std::isfinite(wanted) ? std::clamp(wanted, kSmallestInput, kLargestInput) : 1;
  std::vector<double> values(usual.size());
  for (int64_t i = 0; i < usual.size(); ++i) {
    const int64_t row = run * sums.rows() + sums.row_of(i);
    if ((row + i / sums.inner % sums.length) % stride == 0)
      values[i] = (random.uniform() < 0.5 ? -size : size) * (0.5 + random.uniform());
  }
  return tensor_of(usual.dtype(), usual.dims(), values);
}

}  // namespace

void try_sparse_inputs(const VerifyContext& context, Evidence& evidence, const Node& node, const interp::Frame& frame,
                       const Tensor& result) {
  const std::optional<interp::NarrowSums> sums = interp::narrow_sums_of(node, frame, context.profile());
  if (!sums || !context.can_cut() || context.profile().is_bit_exact || is_constant(*sums->data) ||
      sums->length < 2 * interp::kLeastSparsity || result.size() == 0 || result.rank() == 0)
    return;
  const int64_t results = results_of_channel(node, *sums, result);
  const double unit = Rounding(context.profile(), result.dtype(), node.op_type).accumulator;
  if (smallest_gain_seen(sums->length * sums->places, results, unit) < kGainToShow ||
      !evidence.tried.insert(node.label).second)
    return;

  TensorMap inputs;
  for (const Value* value : node.dependencies()) {
    if (!is_constant(*value)) inputs[value->name] = frame.get(*value).rounded();
  }
  const Tensor usual = inputs.at(sums->data->name);
  const int64_t most_runs =
      std::clamp<int64_t>(kMostWeightsLoaded / frame.get(*sums->weights).values.size(), 1, kMostRuns);

  const MadeUpValues made_up(evidence, "its long sums in 16 bits would hide a small fault");
  Random random(0, node.label);
  const TensorMap no_taps;
  for (const auto [run, stride] : std::views::enumerate(strides_for(*sums, results, most_runs))) {
    TensorMap known = inputs;
    known[sums->data->name] = sparse_like(usual, *sums, stride, run, random);
    known[node.outputs()[0]->name] = result;
    const std::optional<Part> part = make_part(context, {&node}, {node.outputs()[0]}, known);
    Outcome outcome = part ? GroupTester(context, no_taps, false).test(*part) : Outcome();
    if (outcome.mismatch)
      evidence.add(context,
                   WrongResult{WrongResult::Scope::kNodes, *std::move(outcome.mismatch), WrongResult::Alone::kWrong});
    if (!outcome.is_judged) {
      evidence.record(node, Coverage::State::kNotJudged,
                      {"its long sums in 16 bits would hide a small fault, and it did not run on sparse inputs"});
    }
    if (!outcome.is_judged || evidence.blamed.contains(&node)) return;
  }
}

}  // namespace assay::verify
