#include "assay/rewrite/driver.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/ir/unused.h"
#include "assay/rewrite/check.h"
#include "assay/rewrite/marks.h"

namespace assay::rewrite {
namespace {

class Driver {
 public:
  Driver(RewriteContext& context, std::span<const Pass> rules, const Settings& settings, const Patch::Allows& allows)
      : context_(context), rules_(rules), settings_(settings), allows_(allows) {}

  // Whether anything changed.
  bool sweep(Graph& graph) {
    const std::vector<Node*> nodes = graph.nodes();
    Progress progress("rewriting", std::ssize(nodes));
    Sweep sweep{settings_};
    std::vector<Node*> order;
    bool has_changed = false;
    for (Node* node : nodes) {
      progress.advance();
      if (!node->outputs().empty()) has_changed |= visit(graph, *node, sweep, order);
      order.push_back(node);
    }
    std::erase_if(order, [](const Node* node) { return node->outputs().empty(); });
    graph.reorder(std::move(order));
    return has_changed;
  }

  Log finish() {
    for (auto& [node, remark] : remarks_) {
      if (!node->outputs().empty() || remark.kind == Remark::Kind::kFailed) log_.remarks.push_back(std::move(remark));
    }
    return std::move(log_);
  }

 private:
  // New nodes take the place of the one that they were proposed at.
  bool visit(Graph& graph, Node& node, Sweep& own, std::vector<Node*>& order) {
    for (const Pass& rule : rules_) {
      const bool is_root =
          rule.roots.empty() || std::ranges::any_of(rule.roots, [&](std::string_view op) { return node.is(op); });
      if (!is_root || node.outputs()[0] == nullptr || refused_.contains({&node, &rule})) continue;
      Patch patch(context_, graph, node, allows_);
      if (!propose(rule, node, patch, own) || patch.is_no_op() || !passes(rule, node, patch)) continue;
      patch.commit();
      order.append_range(patch.nodes());
      ++log_.applied[std::string(rule.name)];
      return true;
    }
    bool has_changed = false;
    for (Graph* inner : node.subgraphs()) has_changed |= sweep(*inner);
    return has_changed;
  }

  bool propose(const Pass& rule, const Node& node, Patch& patch, Sweep& own) {
    try {
      if (rule.propose(node, patch, own) && (rule.skips_check || is_allowed(node, patch)) && keeps_repairs(patch))
        return true;
    } catch (const Error& error) {
      patch.decline("{}", error.what());
    }
    if (!patch.reason().empty()) remark(Remark::Kind::kDeclined, rule, node, patch.reason());
    return false;
  }

  bool keeps_repairs(Patch& patch) const {
    return !settings_.keeps_repairs || !undoes_repair(patch) ||
           patch.decline("it would undo the work of `assay repair`");
  }

  // An operator that the patch brings in must be one that the targets have.
  static bool is_allowed(const Node& root, Patch& patch) {
    for (const Node* node : patch.nodes()) {
      const DType dtype = patch.dtype(input_of(*node, 0));
      if (node->op_type == root.op_type || dtype == DType::kUndefined || patch.allows(node->op_type, dtype)) continue;
      return patch.decline("opset {} or a target has no {} for {}", patch.opset(), node->op_type, dtype);
    }
    return true;
  }

  bool passes(const Pass& rule, const Node& node, const Patch& patch) {
    if (rule.skips_check) return true;
    const Checked checked = check(patch);
    if (checked.result == Checked::Result::kSame) {
      ++log_.checked;
      return true;
    }
    if (checked.result == Checked::Result::kUnchecked && rule.allows_unchecked) return true;
    refused_.emplace(&node, &rule);
    remark(checked.result == Checked::Result::kDifferent ? Remark::Kind::kFailed : Remark::Kind::kUnchecked, rule, node,
           checked.reason);
    return false;
  }

  void remark(Remark::Kind kind, const Pass& rule, const Node& node, const std::string& reason) {
    const auto [place, is_new] = places_.try_emplace({&node, &rule}, remarks_.size());
    if (is_new) remarks_.emplace_back();
    remarks_[place->second] = {&node, {kind, std::string(rule.name), node.label, reason}};
  }

  RewriteContext& context_;
  std::span<const Pass> rules_;
  const Settings& settings_;
  const Patch::Allows& allows_;
  Log log_;
  std::set<std::pair<const Node*, const Pass*>> refused_;
  std::map<std::pair<const Node*, const Pass*>, size_t> places_;
  std::vector<std::pair<const Node*, Remark>> remarks_;
};

}  // namespace

Log apply_rules(RewriteContext& context, std::span<const Pass> rules, const Settings& settings,
                const Patch::Allows& allows, int most_sweeps) {
  Driver driver(context, rules, settings, allows);
  remove_dead_nodes(*context.model.graph);
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    if (!driver.sweep(*context.model.graph)) break;
  }
  return driver.finish();
}

}  // namespace assay::rewrite
