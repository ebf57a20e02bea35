#include "assay/verify/part_judge.h"

#include <algorithm>
#include <ranges>

#include "assay/interp/reference.h"
#include "assay/interp/sampling.h"
#include "assay/kernels/whole.h"
#include "assay/numerics/baseline.h"
#include "assay/numerics/pooling.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/statistics.h"
#include "assay/verify/explain/narrowing.h"

namespace assay::verify {
namespace {

using kernels::combine;
using kernels::Vec;
using Mode = ops::RoundingMode::Kind;

// A result that loses more than this share to its 16-bit accumulator is wrong, whatever the design.
constexpr double kLargestDrift = 0.05;

// The usual ways to add term by term. None unless one of the nodes has a 16-bit accumulator.
std::vector<Summation> narrow_summations(const Group& nodes, DType dtype, const Profile& profile) {
  const auto is_narrow = [&](const Node* node) {
    return Rounding(profile, dtype, node->op_type).accumulator >= format_of(DType::kFloat16).unit_roundoff();
  };
  if (std::ranges::none_of(nodes, is_narrow)) return {};
  std::vector<Summation> ways{{true, true, false}, {true, false, false}};
  if (std::ranges::any_of(nodes, [](const Node* node) { return node->op_type.starts_with("Conv"); }))
    ways.insert(ways.begin(), {{true, true, true}, {true, false, true}});
  return ways;
}

Estimate with_wider_bars(Estimate first, const Estimate& second) {
  if (!first.variance.is_array() || !second.variance.is_array()) return first.variance ? first : second;
  first.variance = combine(first.variance, second.variance, [](const Vec& a, const Vec& b) { return max(a, b); });
  if (!second.second_look) return first;
  first.second_look = [one = first.second_look, other = second.second_look](int64_t index) {
    return std::max(one ? one(index) : 0, other(index));
  };
  return first;
}

bool has_inner_quantizer(const Part& part) {
  const auto quantizes = [](const Node* node) { return node->op_type.ends_with("QuantizeLinear"); };
  const Group nodes = with_inner_nodes(part.nodes);
  return nodes.size() > 1 && std::ranges::any_of(nodes, quantizes);
}

// Such a layer rounds its state to 8 bits at each step, so its samples scatter widely.
bool quantizes_its_state(const Node* node) { return node->op_type == "DynamicQuantizeLSTM"; }

// An engine that is more precise than it stores may give the next node a finer value than the tap shows.
bool may_be_finer(const VerifyContext& context, const Tensor& tap) {
  return is_float(tap.dtype()) && (bits_of(tap.dtype()) == 16 || context.dump != nullptr ||
                                   context.profile().storage_of(tap.dtype()) != format_of(tap.dtype()));
}

std::vector<Estimate> outputs_from(interp::Frame& frame, const Model& model, const ops::RoundingMode& rounding_mode) {
  for (const Node* node : model.graph->nodes())
    frame.finish(*node, interp::evaluate(*node, frame, {model, rounding_mode}));
  std::vector<Estimate> outputs;
  for (const Value* output : model.graph->outputs) outputs.push_back(frame.get(*output));
  return outputs;
}

// With each such input uncertain by its last place. Rounding commutes with a move, so nothing finer comes of that.
std::vector<Estimate> from_finer_inputs(const VerifyContext& context, const Part& part,
                                        const ops::RoundingMode& rounding_mode) {
  const auto moves = [&](const Node* node) { return interp::only_moves(*node, context.model); };
  const bool only_moves = std::ranges::all_of(part.nodes, moves);
  const Graph& graph = *part.model->graph;
  interp::Frame frame(graph, part.inputs);
  for (const Value* input : graph.inputs) {
    Estimate x = frame.get(*input);
    if (only_moves || !may_be_finer(context, x.values)) continue;
    const Rounding r = context.rounding(x);
    // Below the smallest normal number, the last place stays as large as it is there.
    const double least = std::max(4 * r.tiny, context.profile().storage_of(x.dtype).smallest_normal());
    x.variance = combine(x.values, x.values,
                         [&](const Vec& v, const Vec&) { return add_square(0, 1, (abs(v) + least) * r.unit / 2); });
    frame.set(*input, std::move(x));
  }
  return outputs_from(frame, *part.model, rounding_mode);
}

// With the inputs and weights rounded as the engine stores them. A bar cannot stand for that where a function jumps,
// turns or ends within it.
std::vector<Estimate> from_stored_inputs(const VerifyContext& context, const Part& part,
                                         const ops::RoundingMode& rounding_mode) {
  const ops::RoundingMode storing{Mode::kImitate, &context.profile()};
  const Part stored = with_values_changed(part, [&](const Tensor& x) { return storing.admit(Estimate(x)).values; });
  const Graph& graph = *stored.model->graph;
  interp::Frame frame(graph, stored.inputs);
  for (const auto* values : {&graph.inputs, &graph.weights}) {
    for (const Value* value : *values) frame.set(*value, storing.as_read(frame.get(*value)));
  }
  return outputs_from(frame, *stored.model, rounding_mode);
}

}  // namespace

bool passed_vacuously(const VerifyContext& context, const Group& group, const Estimate& expected, const Tensor& got) {
  const bool is_carried = group.size() > 1 || !interp::has_tight_bars(*group[0], context.model);
  return is_carried && numerics::is_inconclusive(expected, got, expected.values);
}

Estimate on_grid(Estimate expected, const engines::QuantGrid& grid, const Profile& profile) {
  if (expected.dims() != grid.step.dims()) return expected;
  expected.values = clipped(expected.values, grid);
  // The last term is for the rounding of the scale, and of the product with it.
  const Tensor slack = combine(grid.step, expected.values, [&](const Vec& step, const Vec& y) {
    return step * ((0.5 + profile.step_slack) / kBar) + abs(y) * Profile().storage.unit_roundoff();
  });
  expected.variance =
      combine(expected.variance ? expected.variance : Tensor::zeros(DType::kFloat64, expected.dims()), slack,
              [](const Vec& variance, const Vec& more) { return add_square(0, 1, sqrt(variance) + more); });
  return expected;
}

Ruling PartJudge::rule(Estimate expected, const Tensor& got, const Hints& hints) const {
  if (hints.grid) expected = on_grid(std::move(expected), *hints.grid, context_.profile());
  const Rounding rounding = context_.rounding(expected);
  numerics::Comparison comparison = numerics::compare(expected, got, rounding);
  if (!comparison.is_right() && hints.honest.dtype() == expected.dtype && !context_.profile().is_bit_exact &&
      !expected.objection) {
    interp::cover_honest_run(expected, hints.honest);
    comparison = numerics::compare(expected, got, rounding);
  }
  // What only further samples excuse after a quantiser is a rare flip, and no precision that was lost.
  if (has_inner_quantizer(part_) || std::ranges::any_of(with_inner_nodes(part_.nodes), quantizes_its_state))
    comparison.loss = 0;
  const bool is_vacuous = comparison.is_right() && passed_vacuously(context_, part_.nodes, expected, got);
  return {std::move(expected), comparison, is_vacuous};
}

Ruling PartJudge::first_ruling(size_t output, const Tensor& got, const Hints& hints) {
  const ops::RoundingMode rounding_mode =
      part_.nodes.size() == 1 ? context_.rounding_mode_at_tap() : context_.rounding_mode_in_group();
  if (!hints.carried && !carried_) carried_ = interp::run_reference(*part_.model, part_.inputs, rounding_mode);
  Ruling ruling = rule(hints.carried || !carried_ ? hints.carried : carried_->at(output), got, hints);

  const auto is_coarse = [&](const Tensor& x) { return may_be_finer(context_, x); };
  const Profile& profile = context_.profile();
  const bool narrows = profile.storage != Profile().storage || profile.flushes || profile.saturates_at > 0;
  if (ruling.comparison.is_right() || ruling.comparison.has_wrong_type || !rounding_mode.computes_variance() ||
      !(narrows || std::ranges::any_of(part_.inputs | std::views::values, is_coarse))) {
    return ruling;
  }
  try {
    if (!loosened_) loosened_ = from_finer_inputs(context_, part_, context_.without_overflow(rounding_mode));
    Ruling other = rule(loosened_->at(output), got, hints);
    if (other.comparison.is_right()) return other;
    if (!narrows || !interp::has_tight_bars(*part_.nodes.back(), context_.model)) return ruling;
    if (!stored_) stored_ = from_stored_inputs(context_, part_, rounding_mode);
    other = rule(stored_->at(output), got, hints);
    return other.comparison.is_right() ? other : ruling;
  } catch (const Error& error) {
    if (error.cause() != Cause::kUnsupported) throw;
    return ruling;
  }
}

const Estimate& PartJudge::sampled(size_t output) {
  if (!sampled_) {
    sampled_ = interp::with_sampled_bars(
        context_.profile(), [model = part_.model, inputs = part_.inputs](const ops::RoundingMode& rounding_mode) {
          return interp::run_reference(*model, inputs, rounding_mode);
        });
    for (Estimate& each : *sampled_) {
      if (!is_short(part_.nodes)) interp::widen_to_largest_flip(each, part_.nodes);
    }
  }
  return sampled_->at(output);
}

// Weights that the engine rounds move a whole channel alike, so it must also disagree with an imitation of that.
void PartJudge::pool(size_t output, const Tensor& got, Ruling& ruling) const {
  if (!ruling.comparison.is_right()) return;
  const Profile& profile = context_.profile();
  std::optional<Explanation> fault = numerics::pooled_fault(part_.nodes, ruling.expected, got, profile);
  if (!fault) return;
  Estimate imitated = ruling.expected;
  const auto agrees_with = [&](const Summation& summation) {
    const ops::RoundingMode mode{.kind = Mode::kImitate, .profile = &profile, .summation = summation};
    imitated.values = interp::run_reference(*part_.model, part_.inputs, mode).at(output).values;
    return !numerics::pooled_fault(part_.nodes, imitated, got, profile);
  };
  if (agrees_with({})) return;

  // A 16-bit sum drops each term that is under half its last place. If the terms are alike, that is a gain.
  const double loss = relative_distance(ruling.expected.values, got);
  const auto explains = [&](const Summation& summation) {
    return agrees_with(summation) && relative_distance(imitated.values, got) < loss / 2;
  };
  if (!std::ranges::any_of(narrow_summations(part_.nodes, got.dtype(), profile), explains)) {
    ruling.comparison.pooled = std::move(fault);
    return;
  }
  fault->text += "; adding the terms one by one in 16 bits gives that too";
  (loss > kLargestDrift ? ruling.comparison.pooled : ruling.comparison.drift) = std::move(fault);
}

Ruling PartJudge::judge(size_t output, const Tensor& got, const Hints& hints) {
  if (context_.profile().is_bit_exact) return first_ruling(output, got, hints);
  if (!is_short(part_.nodes)) {
    Ruling ruling = rule(sampled(output), got, hints);
    // Samples with no flip take the whole numbers after a quantiser for exact. Such a group cannot be judged, so its
    // shorter parts are, whose bars know each near tie.
    if (has_inner_quantizer(part_) && ruling.comparison.outside > 0 && ruling.comparison.worst_deviation == 0)
      return {.expected = ruling.expected, .is_inconclusive = true};
    return ruling;
  }

  Ruling ruling = first_ruling(output, got, hints);
  // An operator that is computed from its function body is a group too.
  const bool is_group = part_.nodes.size() > 1 || !interp::has_own_rule(*part_.nodes[0], context_.model);
  // Samples put no noise on whole numbers, so they would take sums that cancel to zero for exact.
  const bool has_cancelled =
      ruling.is_inconclusive && statistics_of(ruling.expected.values).zeros == ruling.expected.values.size();
  if (is_group && !has_cancelled &&
      (ruling.is_inconclusive || (ruling.comparison.outside > 0 && !hints.skips_resampling))) {
    Estimate second = sampled(output);
    if (ruling.is_inconclusive) interp::widen_to_largest_flip(second, part_.nodes);
    if (hints.grid) second = on_grid(std::move(second), *hints.grid, context_.profile());
    ruling =
        rule(ruling.is_inconclusive ? second : with_wider_bars(ruling.expected, second), got, {.honest = hints.honest});
  }
  if (!hints.grid) pool(output, got, ruling);
  return ruling;
}

}  // namespace assay::verify
