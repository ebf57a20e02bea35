#include "assay/verify/detect/fusions.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "assay/io/encode.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/verify/windows.h"

namespace assay::verify {
namespace {

// A tap that so many windows later still need is copied, so that it does not keep its neighbours' memory alive.
constexpr size_t kFewWindows = 4;

// The engine works on so many batches of windows while the tapped run goes on. A batch is one window, except where each
// load starts a converter.
constexpr size_t kBatchesAhead = 2;
constexpr size_t kLargestBatch = 8;

// An engine computes twins once, so it names only one of them among the nodes that it leaves to the CPU.
void add_twins(const Graph& graph, std::set<std::string>& labels) {
  std::map<std::string, Group> twins;
  std::unordered_map<const Value*, const Value*> first_of;
  for (const Node* node : graph.nodes()) {
    if (!node->subgraphs().empty()) continue;
    std::string key = io::operation_of(*node);
    for (const Value* input : node->inputs())
      key += text(" {}", static_cast<const void*>(first_of.try_emplace(input, input).first->second));
    Group& alike = twins[key];
    alike.push_back(node);
    for (const auto [own, first] : std::views::zip(node->outputs(), alike[0]->outputs())) first_of.emplace(own, first);
  }
  for (const Group& alike : twins | std::views::values) {
    if (std::ranges::any_of(alike, [&](const Node* node) { return labels.contains(node->label); }))
      labels.insert_range(labels_of(alike));
  }
}

}  // namespace

FusionJudge::FusionJudge(const VerifyContext& context, Evidence& evidence, const TensorMap& feeds,
                         const std::set<std::string>& deployed_on_cpu)
    : context_(context),
      evidence_(evidence),
      feeds_(feeds),
      on_cpu_(deployed_on_cpu),
      search_(context, evidence, feeds) {
  if (context.engine().rewrites) windows_ = plan_windows(context.model, context.folded);
  if (context.engine().converts) batch_size_ = std::clamp<size_t>((windows_.size() + 1) / 2, 1, kLargestBatch);
  if (!on_cpu_.empty()) add_twins(*context.model.graph, on_cpu_);
  for (const Node* node : nodes_without_data(*context.model.graph)) on_cpu_.insert(node->label);
  for (size_t i = 0; i < windows_.size(); ++i) {
    for (const Value* value : values_around(windows_[i])) last_window_[value] = i;
  }
}

void FusionJudge::keep(const Value& value, const Tensor& tap) {
  const auto last = last_window_.find(&value);
  if (last != last_window_.end()) taps_[&value] = last->second > next_ + kFewWindows ? tap.clone() : tap;
  // There are no windows then, and all taps lie in one piece of memory anyway.
  if (context_.engine().shows_in_place) taps_[&value] = tap;
}

Tensor FusionJudge::kept(const Value& value) const {
  const auto found = taps_.find(&value);
  return found != taps_.end() ? found->second : Tensor();
}

void FusionJudge::pass(const Node& node) {
  while (next_ < windows_.size() && windows_[next_].back() == &node) {
    for (; started_.size() >= kBatchesAhead * batch_size_; started_.pop_front()) settle(started_.front());
    start(next_++);
  }
}

void FusionJudge::finish() {
  launch_batch();
  for (; !started_.empty(); started_.pop_front()) settle(started_.front());
  search_.finish();
  for (const auto& [node, reason] : awaited_ | std::views::values) {
    if (seen_on_device_.contains(node) || evidence_.blamed.contains(node)) {
      evidence_.record(*node, Coverage::State::kRight);
    } else {
      evidence_.record(*node, Coverage::State::kNotJudged, reason);
    }
  }
}

void FusionJudge::start(size_t window) {
  Started next{.group = search_.unsettled_in(windows_[window]), .taps = feeds_};
  const std::vector<const Value*> values = values_around(windows_[window]);
  for (const Value* value : values) {
    if (const auto tap = taps_.find(value); tap != taps_.end()) next.taps[value->name] = tap->second;
  }
  // Windows of integer kernels are so short that the taps just before one are still needed: see look_back.h.
  const size_t kept_for = context_.engine().computes_in_integers ? kFewWindows : 0;
  for (const Value* value : window >= kept_for ? values_around(windows_[window - kept_for]) : decltype(values)()) {
    if (last_window_.at(value) == window - kept_for) taps_.erase(value);
  }
  if (next.group.size() < 2) return;
  next.part = GroupTester(context_, next.taps, true).part_of(next.group);
  if (std::optional<Model> model = next.part ? engine_version(context_, *next.part) : std::nullopt;
      model && next.part) {
    next.place = waiting_.size();
    waiting_.push_back({*std::move(model), next.part->inputs});
  }
  started_.push_back(std::move(next));
  if (waiting_.size() == batch_size_) launch_batch();
}

void FusionJudge::launch_batch() {
  if (waiting_.empty()) return;
  // An emulator or a converter compiles on one core, so both workers take turns. They do so too where sessions are kept
  // for several samples: the first worker has then loaded the whole model, and would have little else to do.
  const bool takes_turns =
      context_.engine().is_emulated || context_.engine().converts || context_.runner.budgets().sessions > 0;
  const bool is_aside = context_.setup.runs_parts_aside && (!takes_turns || batches_++ % 2 == 1);
  const std::shared_future batch = std::async(std::launch::async, [this, is_aside, jobs = std::exchange(waiting_, {})] {
    return engines::run_side_by_side(context_.runner, jobs,
                                     {.is_aside = is_aside, .is_tapped = context_.engine().converts});
  });
  for (Started& each : started_) {
    if (each.place && !each.batch.valid()) each.batch = batch;
  }
}

GroupTester FusionJudge::tester_for(const Group& group, const TensorMap& taps) const {
  // The reference stood in for a node that the converter does not take alone, so its taps say nothing of the engine.
  const auto is_awaited = [&](const Node* node) { return awaited_.contains(node->label); };
  const bool has_stand_in = context_.engine().converts && std::ranges::any_of(group, is_awaited);
  return {context_, taps, !has_stand_in && !search_.has_suspect_at(group)};
}

void FusionJudge::settle(Started& window) {
  const Group group = search_.unsettled_in(window.group);
  const GroupTester tester = tester_for(group, window.taps);
  if (window.place && !window.batch.valid()) launch_batch();
  const engines::RunOutputs outputs =
      window.place ? window.batch.get().at(*window.place).value_or(engines::RunOutputs()) : engines::RunOutputs();
  if (!window.part || group != window.group) return judge_rest(window.taps, group, tester.test(group));
  Outcome outcome = search_.judge(tester, *window.part, outputs.tensors);
  outcome.nodes_on_cpu = outputs.nodes_on_cpu;
  // A batch is converted as taps are, since its outputs are inner tensors too. A reproducer is not.
  if (outcome.mismatch && context_.engine().converts) outcome = tester.test(*window.part);
  judge_rest(window.taps, group, std::move(outcome));
}

// Each fault is traced, and the group is tried again without its nodes.
void FusionJudge::judge_rest(const TensorMap& taps, Group group, Outcome outcome) {
  const GroupTester tester = tester_for(group, taps);
  while (outcome.mismatch) {
    search_.trace(tester, *outcome.mismatch);
    group = search_.unsettled_in(group);
    outcome = group.size() > 1 ? tester.test(group) : Outcome{.is_judged = true};
  }
  if (outcome.is_judged || group.size() <= 2) {
    const std::set<std::string>& on_cpu = outcome.nodes_on_cpu;
    const bool has_used_device =
        std::ranges::any_of(group, [&](const Node* node) { return !on_cpu.contains(node->label); });
    const auto is_usual = [&](const std::string& label) {
      return belongs_on_cpu(label) || (has_used_device && awaited_.contains(label));
    };
    const bool is_right = outcome.is_judged && std::ranges::all_of(on_cpu, is_usual);
    for (const Node* node : outcome.is_judged&& group.size() > 1 ? group : Group()) {
      if (!on_cpu.contains(node->label)) seen_on_device_.insert(node);
    }
    if (group.size() > 1)
      evidence_.record_fusion(group, is_right ? Coverage::State::kRight : Coverage::State::kNotJudged);
    return;
  }
  // A near tie, or an input that is not known, may concern only some of the nodes.
  const auto middle = group.begin() + std::ssize(group) / 2;
  for (const Group& half : {Group(group.begin(), middle), Group(middle, group.end())}) {
    const Group rest = search_.unsettled_in(half);
    if (rest.size() > 1) judge_rest(taps, rest, tester_for(rest, taps).test(rest));
  }
}

}  // namespace assay::verify
