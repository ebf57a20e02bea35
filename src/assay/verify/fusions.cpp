#include "assay/verify/fusions.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "assay/base/progress.h"
#include "assay/verify/attribution.h"
#include "assay/verify/culprit.h"
#include "assay/verify/windows.h"

namespace assay::verify {
namespace {

// A tap that so many windows later still need is copied, so that it does not keep its neighbours' memory alive.
constexpr size_t kFewWindows = 4;

// The engine works on so many windows while the tapped run goes on.
constexpr size_t kWindowsAhead = 2;

constexpr int kMostWholeSearches = 8;

bool cannot_be_probed(const Trial& trial, const Node& node) {
  return trial.unjudged_nodes.contains(&node) || trial.setup.trusted.contains(&node) || node.is("Constant") ||
         interp::is_random(node, trial.model);
}

Group without_settled(const Trial& trial, Group group) {
  std::erase_if(group, [&](const Node* node) { return trial.blamed.contains(node) || cannot_be_probed(trial, *node); });
  return group;
}

// What the nodes read and write.
std::vector<const Value*> values_around(const Group& group) {
  std::vector<const Value*> values;
  for (const Node* node : group) {
    values.append_range(node->dependencies());
    std::ranges::copy_if(node->outputs(), std::back_inserter(values), [](const Value* v) { return v != nullptr; });
  }
  return values;
}

// Whether the node is in the group, or reads from it.
bool touches(const Group& group, const Node* node) {
  return std::ranges::contains(group, node) || std::ranges::any_of(node->dependencies(), [&](const Value* v) {
           return std::ranges::contains(group, v->producer());
         });
}

// The tapped run again, keeping those tensors for which `is_wanted` holds.
TensorMap tap_again(Trial& trial, const TensorMap& feeds, const std::function<bool(const Value&)>& is_wanted) {
  engines::Taps taps(trial.sessions, trial.engine_model, feeds, engines::computed_names(*trial.model.graph),
                     trial.setup.tap_budget);
  TensorMap kept = feeds;
  unless_refused([&] {
    for (const Node* node : trial.model.graph->nodes()) {
      for (const Value* output : node->outputs()) {
        const Tensor tap = output != nullptr ? taps.take(output->name) : Tensor();
        if (tap && is_wanted(*output)) kept[output->name] = tap.clone();
      }
    }
    return std::vector<Tensor>();
  });
  return kept;
}

}  // namespace

FusionJudge::FusionJudge(Trial& trial, TensorMap feeds) : trial_(trial), feeds_(std::move(feeds)) {
  if (trial.engine.info().rewrites) windows_ = plan_windows(trial.model);
  for (size_t i = 0; i < windows_.size(); ++i) {
    for (const Value* value : values_around(windows_[i])) last_window_[value] = i;
  }
}

void FusionJudge::keep(const Value& value, const Tensor& tap) {
  const auto last = last_window_.find(&value);
  if (last != last_window_.end()) taps_[&value] = last->second > next_ + kFewWindows ? tap.clone() : tap;
  // There are no windows then, and all taps lie in one piece of memory anyway.
  if (trial_.engine.info().shows_in_place) taps_[&value] = tap;
}

Tensor FusionJudge::kept(const Value& value) const {
  const auto found = taps_.find(&value);
  return found != taps_.end() ? found->second : Tensor();
}

void FusionJudge::pass(const Node& node) {
  while (next_ < windows_.size() && windows_[next_].back() == &node) {
    settle(kWindowsAhead - 1);
    start(next_++);
  }
}

void FusionJudge::start(size_t window) {
  Started next{.group = without_settled(trial_, windows_[window]), .taps = feeds_};
  const std::vector<const Value*> values = values_around(windows_[window]);
  for (const Value* value : values) {
    if (const auto tap = taps_.find(value); tap != taps_.end()) next.taps[value->name] = tap->second;
  }
  for (const Value* value : values) {
    if (last_window_.at(value) == window) taps_.erase(value);
  }
  if (next.group.size() < 2) return;
  next.part = Prober(trial_, next.taps, true).part_of(next.group);
  if (std::optional<Model> model = next.part ? engine_version(trial_, *next.part) : std::nullopt; model && next.part) {
    next.results = std::async(std::launch::async, [this, loaded = *std::move(model), inputs = next.part->inputs] {
      return unless_refused([&] { return trial_.sessions.run(loaded, inputs, windows_.size() > kFewWindows); });
    });
  }
  started_.push_back(std::move(next));
}

void FusionJudge::settle(size_t leave) {
  for (; started_.size() > leave; started_.pop_front()) {
    Started& window = started_.front();
    const Group group = without_settled(trial_, window.group);
    const auto is_inside = [&](const Mismatch& mismatch) {
      return std::ranges::contains(group, mismatch.value().producer());
    };
    const bool is_proven = std::ranges::none_of(suspects_, is_inside);
    const Prober prober(trial_, window.taps, is_proven);
    const std::vector<Tensor> results = window.results.valid() ? window.results.get() : std::vector<Tensor>();

    search(prober, group,
           window.part && group == window.group ? judge(prober, *window.part, results) : prober.test(group));
  }
}

// A model repeats its layers, and so its faults. Nodes like those of one that was found need no second opinion.
Outcome FusionJudge::judge(const Prober& prober, const Part& part, const std::vector<Tensor>& results) const {
  if (found_.empty()) return prober.judge(part, results);
  Outcome outcome = prober.hasty().judge(part, results);
  if (!outcome.mismatch) return outcome;
  outcome.mismatch = prober.shrink(*outcome.mismatch);
  const auto is_alike = [&](const Culprit& known) {
    return std::ranges::equal(known.mismatch.part.nodes, outcome.mismatch->part.nodes, {}, &Node::op_type,
                              &Node::op_type);
  };
  return std::ranges::any_of(found_, is_alike) ? outcome : prober.judge(part, results);
}

void FusionJudge::search(const Prober& prober, Group group, Outcome outcome) {
  while (outcome.mismatch) {
    const Mismatch& mismatch = found_.emplace_back(locate(trial_, prober, *outcome.mismatch)).mismatch;
    trial_.blamed.insert_range(mismatch.part.nodes);
    for (const Mismatch& other : suspects_) {
      if (!touches(mismatch.part.nodes, other.value().producer())) continue;
      trial_.blamed.insert(other.value().producer());
      seen_tapped_.insert(&found_.back());
    }
    std::erase_if(suspects_, [&](const Mismatch& other) { return trial_.blamed.contains(other.value().producer()); });
    group = without_settled(trial_, group);
    outcome = group.size() > 1 ? prober.test(group) : Outcome{.is_judged = true};
  }
  if (outcome.is_judged || group.size() <= 2) {
    ++(outcome.is_judged || group.size() < 2 ? trial_.groups_judged : trial_.groups_unjudged);
    return;
  }
  // A near tie, or an input that is not known, may concern only some of the nodes.
  const auto middle = group.begin() + std::ssize(group) / 2;
  for (const Group& half : {Group(group.begin(), middle), Group(middle, group.end())}) {
    const Group rest = without_settled(trial_, half);
    if (rest.size() > 1) search(prober, rest, prober.test(rest));
  }
}

// At a window's edge a value lacks its readers, so the engine may fuse there what it does not in the model.
void FusionJudge::confirm(size_t first) {
  Progress progress("explaining faults", static_cast<int64_t>(found_.size() - first));
  std::vector<Group> neighbourhoods;
  std::set<const Value*> needed;
  for (const Culprit& culprit : found_ | std::views::drop(first)) {
    Group& group = neighbourhoods.emplace_back(neighbourhood_of(culprit.mismatch.part.nodes, trial_.model));
    std::erase_if(group, [&](const Node* node) { return cannot_be_probed(trial_, *node); });
    needed.insert_range(values_around(group));
  }
  const TensorMap taps = tap_again(trial_, feeds_, [&](const Value& value) { return needed.contains(&value); });
  const Prober prober(trial_, taps, false);
  for (size_t i = 0; i < neighbourhoods.size(); ++i) {
    const Culprit& culprit = found_[first + i];
    const Group& nodes = culprit.mismatch.part.nodes;
    const std::optional<Part> part = seen_tapped_.contains(&culprit) ? std::nullopt : prober.part_of(neighbourhoods[i]);
    report_rewrite(trial_, culprit, part && is_absent_from(culprit.mismatch, *part, prober.run(*part)));
    if (!trial_.standing.nodes.contains(nodes.back())) search_beside(prober, nodes, neighbourhoods[i]);
    progress.advance();
  }
}

// The windows went on without the culprit's nodes, so they missed any other fusion that has some of them. Without any
// one of its nodes the known fault is gone, so what is still wrong then is another.
void FusionJudge::search_beside(const Prober& prober, const Group& culprit, const Group& neighbourhood) {
  for (const Node* left_out : culprit) {
    Group group = neighbourhood;
    std::erase_if(group, [&](const Node* node) {
      return node == left_out || (trial_.blamed.contains(node) && !std::ranges::contains(culprit, node));
    });
    const std::optional<Mismatch> mismatch = group.size() > 1 ? prober.test(group).mismatch : std::nullopt;
    if (!mismatch) continue;
    Culprit other = locate(trial_, prober, *mismatch);
    const auto is_it = [&](const Culprit& known) { return known.mismatch.part.nodes == other.mismatch.part.nodes; };
    if (std::ranges::any_of(found_, is_it)) continue;
    trial_.blamed.insert_range(other.mismatch.part.nodes);
    found_.push_back(std::move(other));
  }
}

void FusionJudge::finish() {
  settle(0);
  // Confirming some may find more.
  for (size_t confirmed = 0; confirmed < found_.size();) confirm(std::exchange(confirmed, found_.size()));
  for (const Mismatch& mismatch : suspects_) report_node(trial_, mismatch, Alone::kRight);
}

void search_whole_model(Trial& trial, const TensorMap& feeds) {
  const Progress progress("searching the whole model");
  const Group all(std::from_range, trial.model.graph->nodes());
  Group group = without_settled(trial, all);
  if (group.empty()) return;

  // Most often nothing more is wrong, and for that the boundary is enough.
  std::set<const Value*> boundary(std::from_range, trial.model.graph->outputs);
  const std::set inside(std::from_range, group);
  for (const Node* node : all) {
    if (!inside.contains(node)) boundary.insert_range(values_around({node}));
  }
  TensorMap taps = tap_again(trial, feeds, [&](const Value& value) { return boundary.contains(&value); });
  const Prober prober(trial, taps, true);
  std::optional<Mismatch> mismatch = prober.test(group).mismatch;
  if (mismatch) taps = tap_again(trial, feeds, [](const Value&) { return true; });
  for (int round = 0; mismatch && round < kMostWholeSearches; ++round) {
    report_rewrite(trial, locate(trial, prober, *mismatch), false);
    group = without_settled(trial, group);
    mismatch = prober.test(group).mismatch;
  }
}

}  // namespace assay::verify
