#include "assay/repair/search.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/convert/opset.h"
#include "assay/diff/diff.h"
#include "assay/inputs/made_up.h"
#include "assay/ir/labels.h"
#include "assay/repair/places.h"
#include "assay/tensor/elements.h"
#include "assay/verify/localize/tracing.h"

namespace assay::repair {
namespace {

constexpr int kRunsToShow = 8;

// Once so many edits work, the fastest of those is taken.
constexpr size_t kEnoughCandidates = 6;
constexpr double kSecondsToTime = 0.015;
// A later candidate is preferred only if it is faster by this factor, and by more than a timer can resolve.
constexpr double kClearlyFaster = 1.1;
constexpr double kResolution = 1e-6;

// Larger inputs take too long for a trial that only orders the candidates.
constexpr int64_t kLargestEdgeTrial = 1 << 16;

// A candidate that is still wrong is repaired in turn, to this depth and for so many of its faults.
constexpr int kDeepestSearch = 2;
constexpr int kMostFurtherFaults = 4;
constexpr int kMostExaminations = 40;

// Opsets in which many operators changed their form, so that an engine reads them with other code.
constexpr std::array kOtherOpsets{18, 21, 13};

std::optional<Model> in_opset(const Model& model, int64_t opset, const TensorMap& feeds) {
  try {
    rewrite::Result unused;
    return conversion::with_opset(model, opset, {.given = feeds}, unused);
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return std::nullopt;
  }
}

const Node* node_labelled(const Model& model, const std::string& label) {
  const auto found = std::ranges::find(model.graph->nodes(), label, &Node::label);
  return found != model.graph->nodes().end() ? *found : nullptr;
}

// The number of values that the node's edit may have to copy.
int64_t size_of_links(const Node& node, const Editor::Links& links, const Editor& editor) {
  int64_t size = 0;
  for (const interp::Inference& types : editor.context().concrete_types() | std::views::take(1)) {
    for (const Value* input : node.inputs())
      size += links.contains(input) ? count_of(types.type_of(*input).dims().value_or(Dims())) : 0;
  }
  return size;
}

}  // namespace

Search::Search(std::vector<std::string> engines, verify::Options verifying, Editor::Accepts accepts)
    : spec_strings_(std::move(engines)), verifying_(std::move(verifying)), accepts_(std::move(accepts)) {
  verifying_.samples.clear();
  verifying_.trusted.clear();
  verifying_.explains = false;
}

TrialEngine& Search::engine(const std::string& spec_string) {
  std::unique_ptr<TrialEngine>& engine = engines_[spec_string];
  if (!engine) engine = std::make_unique<TrialEngine>(spec_string, verifying_.limits);
  return *engine;
}

// Cheap rules come first, and of those the ones on small tensors. Another opset changes the whole model, and comes
// last.
std::vector<Step> Search::steps_for(const Fault& fault) {
  Editor editor(*fault.model, fault.inputs, accepts_);
  const Editor::Links links = links_in(editor.model());
  std::vector<std::pair<std::array<int64_t, 3>, Step>> ranked;
  for (const Node* node : verify::working_nodes(*editor.model().graph)) {
    for (const Edit& edit : editor.edits_for(*node, links))
      ranked.push_back({{edit.rule->rank, size_of_links(*node, links, editor), edit.form},
                        {fault, node->label, node->op_name(), edit}});
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
  std::vector<Step> steps(std::from_range, ranked | std::views::values);
  for (const int64_t opset : kOtherOpsets) {
    // A target's table has been followed for the model's own opset only.
    if (!accepts_ && opset != opset_version(fault.model->opsets, "")) steps.push_back({.fault = fault, .opset = opset});
  }
  return steps;
}

std::optional<Search::Candidate> Search::candidate_for(const Step& step) {
  const Fault& fault = step.fault;
  if (step.opset > 0)
    return in_opset(*fault.model, step.opset, fault.inputs).transform([&](const Model& model) {
      return Candidate{{step}, model};
    });
  Editor editor(*fault.model, fault.inputs, accepts_);
  const Node* anchor = node_labelled(editor.model(), step.node);
  if (anchor == nullptr) return std::nullopt;
  const interp::Inference& types = editor.context().types();
  bool has_changed = false;
  for (const Pattern::Place& place : Pattern(editor.model(), types, *anchor).places_in(editor.model(), types, {}))
    has_changed |= editor.apply(step.edit, *place.nodes[0], place.links).kind == Editor::Outcome::Kind::kDone;
  return has_changed ? std::optional(Candidate{{step}, editor.finish()}) : std::nullopt;
}

// An engine that is wrong on the nodes as they were has a fault of its own there, which is repaired in its turn.
bool Search::works(const Model& model, const Fault& fault) {
  const auto is_right = [&](const std::string& other, const Model& version) {
    return engine(other).test(version, *fault.model, fault.inputs) == TrialEngine::Result::kRight;
  };
  return engine(fault.engine).mends(model, fault) && std::ranges::all_of(spec_strings_, [&](const std::string& other) {
           return other == fault.engine || is_right(other, model) || !is_right(other, *fault.model);
         });
}

// Whether the engine is wrong on a candidate, and right on the nodes as they were, where a row is masked with -inf and
// one value is NaN.
bool Search::harms_edge_values(const Model& model, const Fault& fault) {
  TensorMap feeds = fault.inputs;
  for (Tensor& tensor : feeds | std::views::values) {
    if (!is_float(tensor.dtype()) || tensor.size() <= inputs::kLargestSetting) continue;
    if (tensor.size() > kLargestEdgeTrial) return false;
    std::vector<double> numbers = numbers_of(tensor);
    std::ranges::fill_n(numbers.begin(), std::min(tensor.dims().back(), tensor.size() / 2), -INFINITY);
    numbers.back() = NAN;
    tensor = tensor_of(tensor.dtype(), tensor.dims(), numbers);
  }
  TrialEngine& own = engine(fault.engine);
  return feeds != fault.inputs && own.test(model, *fault.model, feeds) == TrialEngine::Result::kWrong &&
         own.test(*fault.model, *fault.model, feeds) == TrialEngine::Result::kRight;
}

void Search::put_fastest_first(std::vector<Candidate>& candidates, const Fault& fault) {
  if (candidates.size() < 2) return;
  const std::vector<Model> models(std::from_range, candidates | std::views::transform(&Candidate::model));
  std::vector<double> seconds = engine(fault.engine).time(models, fault.inputs, kSecondsToTime, 1);
  for (size_t first = 0; first < candidates.size(); ++first) {
    size_t best = first;
    for (size_t i = first + 1; i < candidates.size(); ++i) {
      if (seconds[i] * kClearlyFaster + kResolution < seconds[best]) best = i;
    }
    const auto bring_forward = [&](auto& list) {
      const auto from = list.begin() + static_cast<ptrdiff_t>(best);
      std::rotate(list.begin() + static_cast<ptrdiff_t>(first), from, from + 1);
    };
    bring_forward(candidates);
    bring_forward(seconds);
  }
}

Examination Search::examine_part(const Model& model, const Fault& fault) {
  --examinations_left_;
  verify::Options options = verifying_;
  options.inputs = {.given = fault.inputs};
  if (!fault.earlier.empty()) {
    for (const TensorMap& feeds : {fault.earlier, fault.inputs})
      options.samples.push_back({"", [feeds](std::vector<Finding>&) { return feeds; }});
  }
  return examine(model, fault.engine, options);
}

std::optional<Plan> Search::go_on_from(Candidate candidate, const Fault& fault, int depth) {
  for (int count = 0; count <= kMostFurtherFaults && examinations_left_ > 0; ++count) {
    const std::vector<Fault> faults = examine_part(candidate.model, fault).faults;
    if (faults.empty()) return works(candidate.model, fault) ? std::optional(candidate.plan) : std::nullopt;
    const Plan further = faults[0].model && count < kMostFurtherFaults ? find(faults[0], depth + 1).plan : Plan();
    const std::optional<Mended> mended =
        carry_out(further, candidate.model, fault.inputs, {std::from_range, faults[0].finding.nodes});
    if (!mended) break;
    candidate.model = mended->model;
    candidate.plan.append_range(further);
  }
  return std::nullopt;
}

Search::Found Search::find(const Fault& fault) {
  // Any edit would seem to mend a fault that does not show in its own model.
  const auto shows = [&](int) { return !engine(fault.engine).mends(*fault.model, fault); };
  if (!fault.is_unsteady && std::ranges::none_of(std::views::iota(0, kRunsToShow), shows)) return {};
  examinations_left_ = kMostExaminations;
  return find(fault, 0);
}

Search::Found Search::find(const Fault& fault, int depth) {
  Found found;
  std::vector<Candidate> working;
  std::vector<Candidate> failing;
  for (const Step& step : steps_for(fault)) {
    if (working.size() == kEnoughCandidates || (step.opset > 0 && (!working.empty() || depth > 0))) break;
    std::optional<Candidate> candidate = candidate_for(step);
    if (!candidate) continue;
    const std::string name(step.opset > 0 ? "other-opset" : step.edit.rule->name);
    const bool is_new = !std::ranges::contains(found.tried, name);
    if (is_new) found.tried.push_back(name);
    if (works(candidate->model, fault)) {
      working.push_back(*std::move(candidate));
    } else if (step.opset == 0 && (is_new || step.edit.rule->rank > 0)) {
      failing.push_back(*std::move(candidate));
    }
  }
  put_fastest_first(working, fault);
  if (working.size() > 1)
    std::ranges::stable_partition(working,
                                  [&](const Candidate& each) { return !harms_edge_values(each.model, fault); });

  // The right outputs are not enough: each new node must be right too, and must be known to be.
  for (const Candidate& candidate : working) {
    const Examination examination = examine_part(candidate.model, fault);
    if (!examination.faults.empty()) {
      failing.insert(failing.begin(), candidate);
      continue;
    }
    const diff::Options comparing{.inputs = {.given = fault.inputs}, .reproducers = {}};
    const Verdict verdict =
        std::max(examination.run.verdict, diff::diff(comparing, *fault.model, candidate.model).verdict);
    if (verdict == Verdict::kOk || (verdict == Verdict::kIncomplete && found.plan.empty())) found.plan = candidate.plan;
    if (verdict == Verdict::kOk) break;
  }
  // A rule for this very operator is likelier to lead on than one for any.
  std::ranges::stable_partition(failing, [](const Candidate& each) {
    return each.plan[0].opset == 0 && !each.plan[0].edit.rule->operators.empty();
  });
  for (const Candidate& candidate : failing) {
    if (!found.plan.empty() || depth == kDeepestSearch) break;
    found.plan = go_on_from(candidate, fault, depth).value_or(Plan());
  }
  return found;
}

std::optional<Mended> Search::carry_out(const Plan& plan, const Model& model, const TensorMap& feeds,
                                        std::set<std::string> shown) {
  Mended mended{model};
  for (const Step& step : plan) {
    const bool is_first = &step == plan.data();
    if (step.opset > 0) {
      const std::optional<Model> converted = in_opset(mended.model, step.opset, feeds);
      if (!converted) return std::nullopt;
      mended.model = *converted;
      if (is_first) mended = {*converted, step.fault.finding.nodes, 1};
      continue;
    }
    const Editor sample(*step.fault.model, step.fault.inputs);
    const Pattern pattern(sample.model(), sample.context().types(), *node_labelled(sample.model(), step.node));
    Editor editor(mended.model, feeds, accepts_);
    const auto [places, spared] = places_at_risk(editor, pattern, step.fault, shown, engine(step.fault.engine));
    mended.spared += spared;
    const std::vector<Node*> order = all_nodes(*editor.model().graph);
    for (const Pattern::Place& place : places) {
      Group nodes = place.nodes;
      std::ranges::sort(nodes, {}, [&](const Node* node) { return std::ranges::find(order, node); });
      const auto [kind, reason] = editor.apply(step.edit, *place.nodes[0], place.links);
      if (kind == Editor::Outcome::Kind::kImpossible) mended.left[reason].append_range(labels_of(nodes));
      if (kind != Editor::Outcome::Kind::kDone || !is_first) continue;
      ++mended.places;
      std::ranges::copy_if(labels_of(nodes), std::back_inserter(mended.nodes),
                           [&](const std::string& label) { return !std::ranges::contains(mended.nodes, label); });
    }
    mended.model = editor.finish();
    shown.clear();
  }
  return mended.places > 0 ? std::optional(mended) : std::nullopt;
}

}  // namespace assay::repair
