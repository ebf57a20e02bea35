#include "assay/verify/localize/fusion_search.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "assay/base/progress.h"
#include "assay/engines/taps.h"
#include "assay/ir/labels.h"
#include "assay/verify/localize/attribution.h"
#include "assay/verify/localize/shrink.h"
#include "assay/verify/localize/unsteady.h"
#include "assay/verify/windows.h"

namespace assay::verify {
namespace {

constexpr int kMostWholeSearches = 8;

// Whether the node is in the group, or reads from it.
bool touches(const Group& group, const Node* node) {
  return std::ranges::contains(group, node) || std::ranges::any_of(node->dependencies(), [&](const Value* v) {
           return std::ranges::contains(group, v->producer());
         });
}

// The nodes of `among` that end in `last`, and have the operators and the links of `pattern`. Empty if there are none.
Group nodes_like(const Group& pattern, const Node* last, const Group& among) {
  std::map<const Node*, const Node*> twins{{pattern.back(), last}};
  for (const Node* node : pattern | std::views::reverse) {
    const Node* twin = twins[node];
    if (twin == nullptr || twin->op_type != node->op_type || !std::ranges::contains(among, twin)) return {};
    for (const auto [input, other] : std::views::zip(node->inputs(), twin->inputs())) {
      if (input != nullptr && other != nullptr && std::ranges::contains(pattern, input->producer()))
        twins[input->producer()] = other->producer();
    }
  }
  Group found = among;
  std::erase_if(found, [&](const Node* node) { return !std::ranges::contains(twins | std::views::values, node); });
  return found;
}

}  // namespace

bool FusionSearch::can_test(const Node& node) const {
  return !evidence_.is_unjudged(node) && !evidence_.failing.contains(node.label) &&
         !context_.setup.trusted.contains(&node) && !node.is("Constant") && !interp::is_random(node, context_.model);
}

Group FusionSearch::unsettled_in(Group group) const {
  std::erase_if(group, [&](const Node* node) { return evidence_.blamed.contains(node) || !can_test(*node); });
  return group;
}

bool FusionSearch::has_suspect_at(const Group& group) const {
  const Group suspects(std::from_range,
                       suspects_ | std::views::transform([](const Mismatch& each) { return each.value().producer(); }));
  return std::ranges::any_of(group, [&](const Node* node) { return touches(suspects, node); });
}

// The feeds, and the taps that are wanted. If those were too large to keep, the engine is tapped once more.
TensorMap FusionSearch::taps_where(const std::function<bool(const Value&)>& is_wanted) const {
  TensorMap taps = feeds_;
  if (const TensorMap* kept = context_.setup.is_body ? nullptr : context_.runner.kept_taps()) {
    for (const auto& [name, tap] : *kept) taps[name] = tap;
    return taps;
  }
  const auto source = engines::tap_engine(context_.runner, context_.engine_model, *context_.model.graph, feeds_,
                                          {.is_aside = context_.setup.runs_parts_aside,
                                           .keeps = !context_.setup.is_body,
                                           .goes_on = true,
                                           .failing = evidence_.failing_alone});
  for (const Node* node : context_.model.graph->nodes()) {
    for (const Value* output : node->outputs()) {
      const Tensor tap = output != nullptr ? source->take(*output, {}).tensor : Tensor();
      if (tap && is_wanted(*output)) taps[output->name] = tap.clone();
    }
  }
  return taps;
}

// A model repeats its layers, and so its faults. So nodes like those of a fault that was found are tried first, and
// need no resampling.
Outcome FusionSearch::judge(const GroupTester& tester, const Part& part, const std::vector<Tensor>& results) const {
  if (found_.empty()) return tester.judge(part, results);
  if (tester.are_as_tapped(part, results)) return {.is_judged = true};
  std::vector<Group> likely;
  for (const Node* node : part.nodes) {
    for (const Culprit& known : found_) {
      Group group = nodes_like(known.mismatch.part.nodes, node, part.nodes);
      if (!group.empty() && !std::ranges::contains(likely, group)) likely.push_back(std::move(group));
    }
  }
  for (const Group& group : likely) {
    if (Outcome alike = tester.without_resampling().test(group); alike.mismatch) return alike;
  }
  Outcome outcome = tester.without_resampling().judge(part, results);
  if (!outcome.mismatch) return outcome;
  outcome.mismatch = shrink(tester, *outcome.mismatch);
  const auto is_alike = [&](const Culprit& known) {
    return std::ranges::equal(known.mismatch.part.nodes, outcome.mismatch->part.nodes, {}, &Node::op_type,
                              &Node::op_type);
  };
  return std::ranges::any_of(found_, is_alike) ? outcome : tester.judge(part, results);
}

void FusionSearch::trace(const GroupTester& tester, const Mismatch& mismatch) {
  // Once a fault has been found to be steady, those after it are most likely its repeats.
  if (found_.empty() && trace_if_racing(context_, evidence_, mismatch, true)) return;
  Culprit& culprit = found_.emplace_back(shrink(tester, mismatch));
  const Group& nodes = culprit.mismatch.part.nodes;
  evidence_.blamed.insert_range(nodes);
  for (const Mismatch& other : suspects_) {
    if (!touches(nodes, other.value().producer())) continue;
    evidence_.blamed.insert(other.value().producer());
    culprit.shows_when_tapped = true;
  }
  std::erase_if(suspects_, [&](const Mismatch& other) { return evidence_.blamed.contains(other.value().producer()); });
}

void FusionSearch::finish() {
  // Confirming some may find more.
  for (size_t confirmed = 0; confirmed < found_.size();) confirm(std::exchange(confirmed, found_.size()));
  for (const Mismatch& mismatch : suspects_) {
    if (!context_.engine().converts) {
      evidence_.add(context_, WrongResult{WrongResult::Scope::kNodes, mismatch, WrongResult::Alone::kRight});
      continue;
    }
    const Group& nodes = mismatch.part.nodes;
    evidence_.add(mismatch.value().name,
                  {.rule = Rule::kLatentRewrite,
                   .severity = Severity::kNote,
                   .nodes = labels_of(nodes),
                   .message = text("{} is wrong only when the tensors around it are outputs too", subject_of(nodes)),
                   .help = "that can mislead you if you add outputs to look for a fault",
                   .cause = "taps"});
  }
}

// At a window's edge a value lacks its readers, so the engine may fuse there what it does not in the model.
void FusionSearch::confirm(size_t first) {
  Progress progress("explaining faults", static_cast<int64_t>(found_.size() - first));
  std::vector<Group> neighbourhoods;
  std::set<const Value*> needed;
  for (const Culprit& culprit : found_ | std::views::drop(first)) {
    Group& group = neighbourhoods.emplace_back(neighbourhood_of(culprit.mismatch.part.nodes, context_.model));
    std::erase_if(group, [&](const Node* node) { return !can_test(*node); });
    needed.insert_range(values_around(context_.folded.with_sources(group)));
  }
  const TensorMap taps = taps_where([&](const Value& value) { return needed.contains(&value); });
  const GroupTester tester(context_, taps, false);
  for (size_t i = 0; i < neighbourhoods.size(); ++i) {
    const auto& [mismatch, shows_when_tapped] = found_[first + i];
    const Group& nodes = mismatch.part.nodes;
    const std::optional<Part> part = shows_when_tapped ? std::nullopt : tester.part_of(neighbourhoods[i]);
    // A fault that comes and goes is absent from the neighbours' result by chance.
    const auto is_steady = [&] {
      const std::vector<Tensor> again = tester.run(mismatch.part);
      return !again.empty() && numerics::is_close(again[mismatch.output], mismatch.got, context_.profile());
    };
    const bool is_latent =
        part && part->nodes.size() > nodes.size() && is_absent_from(mismatch, *part, tester.run(*part)) && is_steady();
    evidence_.add(context_,
                  WrongResult{is_latent ? WrongResult::Scope::kLatentFusion : WrongResult::Scope::kFusion, mismatch});
    if (!evidence_.standing.nodes.contains(nodes.back())) search_beside(tester, nodes, neighbourhoods[i]);
    progress.advance();
  }
}

// The windows went on without the culprit's nodes, so they missed any other fusion that has some of them. Without any
// one of its nodes the known fault is gone, so what is still wrong then is another.
void FusionSearch::search_beside(const GroupTester& tester, const Group& culprit, const Group& neighbourhood) {
  for (const Node* left_out : culprit) {
    Group group = neighbourhood;
    std::erase_if(group, [&](const Node* node) {
      return node == left_out || (evidence_.blamed.contains(node) && !std::ranges::contains(culprit, node));
    });
    const std::optional<Mismatch> mismatch = group.size() > 1 ? tester.test(group).mismatch : std::nullopt;
    if (!mismatch) continue;
    Mismatch other = shrink(tester, *mismatch);
    const auto is_it = [&](const Culprit& known) { return known.mismatch.part.nodes == other.part.nodes; };
    if (std::ranges::any_of(found_, is_it)) continue;
    evidence_.blamed.insert_range(other.part.nodes);
    found_.push_back({std::move(other)});
  }
}

void FusionSearch::search_whole_model() {
  const Progress progress("searching the whole model");
  const Group all(std::from_range, context_.model.graph->nodes());
  Group group = unsettled_in(all);
  if (group.empty()) return;

  // Most often nothing more is wrong, and for that the taps at the group's boundary are enough.
  std::set<const Value*> boundary(std::from_range, context_.model.graph->outputs);
  const std::set inside(std::from_range, group);
  for (const Node* node : all) {
    if (!inside.contains(node)) boundary.insert_range(values_around({node}));
  }
  TensorMap taps = taps_where([&](const Value& value) { return boundary.contains(&value); });
  const GroupTester tester(context_, taps, true);
  std::optional<Mismatch> mismatch = tester.test(group).mismatch;
  if (mismatch) taps = taps_where([](const Value&) { return true; });
  for (int round = 0; mismatch && round < kMostWholeSearches; ++round) {
    evidence_.add(context_, WrongResult{WrongResult::Scope::kFusion, shrink(tester, *mismatch)});
    group = unsettled_in(group);
    mismatch = tester.test(group).mismatch;
  }
}

}  // namespace assay::verify
