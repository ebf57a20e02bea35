#include "assay/verify/localize/unsteady.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/interp/evaluate.h"
#include "assay/verify/group_tester.h"
#include "assay/verify/localize/shrink.h"
#include "assay/verify/localize/tracing.h"

namespace assay::verify {
namespace {

using Outputs = std::vector<Tensor>;

// How often a part is run before it counts as steady. The time may end that sooner, after the fewest runs.
struct Repeats {
  size_t fewest, most;
  double seconds;
};

constexpr Repeats kOnce{1, 1, 0};
constexpr Repeats kForEachFault{1, 8, 0.02};
constexpr Repeats kForTracing{4, 400, 2};
// All tracing is lost if the race does not show again in the first part, so that gets more runs.
constexpr Repeats kForFirstSight{32, 4000, 8};
// A race that shows in one run of 50 passes 400 by a chance of 1 in 3,000.
constexpr Repeats kForRemedy{32, 400, 20};

// Two results for the same inputs that are not alike.
struct Disagreement {
  Outputs one, other;
};

struct Repeated {
  std::optional<Disagreement> disagreement;
  Outputs first;     // empty if the engine failed
  int64_t runs = 0;  // on the part's own inputs
};

// Runs one session on `earlier`, if that is given, and then on the part's inputs. Each result is compared with
// `expected`, or if that is empty with the first.
Repeated repeat(const VerifyContext& context, const Part& part, const Repeats& repeats, const Outputs& expected = {},
                const TensorMap* earlier = nullptr, const engines::Variant& variant = {}) {
  Repeated repeated;
  const std::optional<Model> model = part.nodes.empty() ? *part.model : engine_version(context, part);
  if (!model) return repeated;
  std::optional<Stopwatch> stopwatch;
  const auto is_earlier = [&](size_t run) { return earlier != nullptr && run == 0; };
  const auto goes_on = [&](size_t run, Outputs outputs) {
    if (is_earlier(run)) return true;
    if (++repeated.runs == 1) {
      repeated.first = outputs;
      stopwatch.emplace();
    }
    const Outputs& standard = expected.empty() ? repeated.first : expected;
    if (!are_alike(context, outputs, standard)) repeated.disagreement = {standard, std::move(outputs)};
    const auto runs = static_cast<size_t>(repeated.runs);
    return !repeated.disagreement && runs < repeats.most &&
           (runs < repeats.fewest || stopwatch->seconds() < repeats.seconds);
  };
  const auto feeds_of = [&](size_t run) -> const TensorMap& { return is_earlier(run) ? *earlier : part.inputs; };
  return context.runner.run_in_turn(*model, feeds_of, goes_on, variant) ? repeated : Repeated();
}

// What makes a part show the fault: equal runs for a race, or else a run on other inputs first.
class Symptom {
 public:
  Symptom(const VerifyContext& context, std::optional<TensorMap> earlier_values)
      : context_(context), earlier_(std::move(earlier_values)) {}

  [[nodiscard]] TensorMap earlier_inputs(const Part& part) const {
    TensorMap inputs = part.inputs;
    for (auto& [name, tensor] : inputs) {
      if (earlier_ && earlier_->contains(name)) tensor = earlier_->at(name);
    }
    return inputs;
  }

  [[nodiscard]] Repeated test(const Part& part, const Repeats& repeats, const engines::Variant& variant = {}) const {
    if (!earlier_) return repeat(context_, part, repeats, {}, nullptr, variant);
    const TensorMap before = earlier_inputs(part);
    const Outputs fresh = repeat(context_, part, kOnce, {}, nullptr, variant).first;
    return fresh.empty() ? Repeated() : repeat(context_, part, {2, 32, 0.05}, fresh, &before, variant);
  }

 private:
  const VerifyContext& context_;
  std::optional<TensorMap> earlier_;
};

void set_results(const VerifyContext& context, const Disagreement& disagreement, UnsteadyResult& result) {
  for (const auto [index, one] : std::views::enumerate(disagreement.one)) {
    if (are_alike(context, {one}, {disagreement.other.at(index)})) continue;
    result.output = index;
    result.one = one;
    result.other = disagreement.other[index];
    return;
  }
}

// A setting counts if the results under it are steady, and right.
void find_steady_setting(const VerifyContext& context, const Symptom& symptom, UnsteadyResult& result) {
  const std::optional<Model> model = engine_version(context, result.part);
  if (!model || !context.engine().rewrites) return;
  std::vector<engines::Variant> variants{{.option = "threads=1"}};
  variants.append_range(context.runner.variants_of({}, *model).value_or(std::vector<engines::Variant>()));
  const TensorMap no_taps;
  for (const engines::Variant& variant : variants) {
    const Repeated repeated = variant.meaning ? Repeated() : symptom.test(result.part, kForRemedy, variant);
    if (repeated.first.empty() || repeated.disagreement) continue;
    const Outcome outcome = GroupTester(context, no_taps, false).judge(result.part, repeated.first);
    if (!outcome.is_judged || outcome.mismatch) continue;
    result.remedy = {.setting = variant};
    if (!variant.optimizer.empty()) result.remedy.optimizers = {variant.optimizer};
    result.repeats = repeated.runs;
    return;
  }
}

// Narrows a result down from these nodes. It stays as it is if they do not show the fault when they are cut out, or if
// any model does.
void narrow(const VerifyContext& context, const Group& nodes, const TensorMap& feeds, UnsteadyResult& result) {
  const Progress progress("tracing a result that varies");
  const bool is_history = result.cause == UnsteadyResult::Cause::kHistory;
  const std::optional<TensorMap> values = values_by_reference(*result.part.model, feeds);
  std::optional<TensorMap> earlier =
      is_history ? values_by_reference(*result.part.model, result.earlier) : std::nullopt;
  if (!context.can_cut() || !values || (is_history && !earlier)) return;

  const Part trivial = trivial_part(context.model);
  const TensorMap zeros{{"x", Tensor::zeros(DType::kFloat32, trivial.inputs.at("x").dims())}};
  if (Symptom(context, is_history ? std::optional(zeros) : std::nullopt).test(trivial, kForTracing).disagreement)
    return;

  const Symptom symptom(context, std::move(earlier));
  const GroupTester cutter(context, *values, false);
  const auto still_varies = [&](const Group& group) -> std::optional<Group> {
    const Repeats& repeats = result.is_traced ? kForTracing : kForFirstSight;
    const std::optional<Part> part = cutter.part_of(group);
    const std::optional<Disagreement> found = part ? symptom.test(*part, repeats).disagreement : std::nullopt;
    if (!part || !found) return std::nullopt;
    result.part = *part;
    result.is_traced = true;
    set_results(context, *found, result);
    return group;
  };
  if (!still_varies(nodes)) return;
  shrink(nodes, {}, still_varies);
  result.earlier = symptom.earlier_inputs(result.part);
  if (context.setup.explains) find_steady_setting(context, symptom, result);
}

}  // namespace

bool are_alike(const VerifyContext& context, const std::vector<Tensor>& one, const std::vector<Tensor>& other) {
  return std::ranges::equal(one, other, [&](const Tensor& a, const Tensor& b) {
    if (a.is_sequence() && b.is_sequence())
      return are_alike(context, {std::from_range, a.items()}, {std::from_range, b.items()});
    return a == b || numerics::is_close(a, b, context.profile());
  });
}

bool trace_if_racing(const VerifyContext& context, Evidence& evidence, const Mismatch& mismatch, bool is_whole_run) {
  const auto draws = [&](const Node* node) { return interp::is_random(*node, context.model); };
  if (!context.engine().rewrites || std::ranges::any_of(all_nodes(*mismatch.part.model->graph), draws)) return false;
  const Repeated repeated = repeat(context, mismatch.part, is_whole_run ? kOnce : kForEachFault);
  if (repeated.first.empty()) return false;
  const bool is_as_before = are_alike(context, {repeated.first[mismatch.output]}, {mismatch.got});
  if (is_as_before && !repeated.disagreement) return false;
  // A node may also be wrong only among its neighbours, and steadily so. Then no run of it alone varies.
  UnsteadyResult result{.part = mismatch.part};
  narrow(context, mismatch.part.nodes, mismatch.part.inputs, result);
  if (result.is_traced) evidence.add(context, result);
  return result.is_traced;
}

bool trace_if_unsteady(const VerifyContext& context, Evidence& evidence, const Model& deployed,
                       const TensorMap& earlier, const TensorMap& feeds, const std::vector<std::vector<Tensor>>& seen) {
  Part whole{.inputs = feeds, .model = std::make_shared<const Model>(deployed)};
  const Outputs fresh = repeat(context, whole, kOnce).first;
  const auto odd = std::ranges::find_if(seen, [&](const Outputs& each) { return !are_alike(context, each, fresh); });
  if (fresh.empty() || odd == seen.end()) return false;

  // A fault of history gives the same wrong result whenever the same runs come before it.
  const auto runs = static_cast<size_t>(odd - seen.begin()) + 1;
  const auto replay = [&] { return repeat(context, whole, {runs, runs, 0}, fresh, &earlier).disagreement; };
  const std::optional<Disagreement> again = replay();
  const std::optional<Disagreement> once_more = again ? replay() : std::nullopt;
  const bool is_history = again && once_more && are_alike(context, again->other, once_more->other) &&
                          !repeat(context, whole, kOnce, fresh).disagreement;

  whole.model = std::make_shared<const Model>(context.model);
  whole.outputs.assign_range(context.model.graph->outputs);
  UnsteadyResult result{.cause = is_history ? UnsteadyResult::Cause::kHistory : UnsteadyResult::Cause::kRace,
                        .part = whole,
                        .earlier = earlier};
  set_results(context, {fresh, *odd}, result);
  narrow(context, working_nodes(*context.model.graph), feeds, result);
  const auto is_known = [&](const Node* node) { return evidence.blamed.contains(node); };
  if (!result.is_traced || is_history || !std::ranges::all_of(result.part.nodes, is_known))
    evidence.add(context, result);
  return true;
}

}  // namespace assay::verify
