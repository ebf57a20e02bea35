#include "assay/repair/editor.h"

#include <algorithm>

#include "assay/ir/unused.h"
#include "assay/rewrite/check.h"
#include "assay/rewrite/marks.h"
#include "assay/rewrite/optimize.h"

namespace assay::repair {
namespace {

// Null for a node that an earlier edit has replaced.
Graph* graph_of(const Node& node) {
  const auto output = std::ranges::find_if(node.outputs(), [](const Value* value) { return value != nullptr; });
  return output != node.outputs().end() ? &(*output)->graph() : nullptr;
}

}  // namespace

Editor::Editor(const Model& model, const TensorMap& feeds, Accepts accepts)
    : context_(model, {.given = feeds}),
      allows_(rewrite::allowed_by(opset_version(model.opsets, ""))),
      accepts_(std::move(accepts)) {
  remove_dead_nodes(*context_.model.graph);
}

Editor::Outcome Editor::draft(const std::function<bool(Draft&)>& write, Draft& draft) const {
  const size_t conflicts = context_.types().conflicts().size();
  try {
    if (!write(draft) || draft.patch.is_no_op()) return {Outcome::Kind::kNothingToChange};
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return {Outcome::Kind::kImpossible, error.what()};
  }
  if (context_.types().conflicts().size() > conflicts)
    return {Outcome::Kind::kImpossible, context_.types().conflicts().back().error.what()};
  for (const Node* node : draft.patch.nodes()) {
    if (accepts_ && !accepts_(*node, draft.patch))
      return {Outcome::Kind::kImpossible, text("a target lacks the {} that it would take", node->op_name())};
  }
  return {};
}

std::vector<Edit> Editor::edits_for(const Node& node, const Links& links) {
  std::vector<Edit> edits;
  for (const RepairRule& rule : all_repair_rules()) {
    for (int form = 0; form < rule.forms && rule.is_for(node) && graph_of(node) != nullptr; ++form) {
      rewrite::Patch patch(context_, *graph_of(node), node, allows_);
      Draft trial(patch, node, form, links);
      if (draft(rule.write, trial).kind == Outcome::Kind::kDone) edits.push_back({&rule, form});
    }
  }
  return edits;
}

std::map<const Value*, const Value*> Editor::no_ops() {
  const rewrite::Pass dropping = rewrite::rules_named({"drop-no-ops"}).at(0);
  const rewrite::Settings settings;
  rewrite::Sweep sweep{settings};
  std::map<const Value*, const Value*> sources;
  for (const Node* node : all_nodes(*context_.model.graph)) {
    if (node->outputs().empty() || node->outputs()[0] == nullptr || rewrite::is_repair(*node)) continue;
    rewrite::Patch patch(context_, *graph_of(*node), *node, allows_);
    Draft own(patch, *node, 0, {});
    const auto drop = [&](Draft&) { return dropping.propose(*node, patch, sweep); };
    if (draft(drop, own).kind == Outcome::Kind::kDone) sources[node->outputs()[0]] = patch.replacements()[0].by;
  }
  return sources;
}

Editor::Outcome Editor::apply(const Edit& edit, const Node& node, const Links& links) {
  if (graph_of(node) == nullptr) return {Outcome::Kind::kNothingToChange};
  rewrite::Patch patch(context_, *graph_of(node), node, allows_);
  Draft own(patch, node, edit.form, links);
  if (Outcome outcome = draft(edit.rule->write, own); outcome.kind != Outcome::Kind::kDone) return outcome;
  // Random values are not valid for every node. What cannot be checked here is left to the comparison of the models.
  if (const rewrite::Checked checked = rewrite::check(patch); checked.result == rewrite::Checked::Result::kDifferent)
    return {Outcome::Kind::kImpossible, "it would give other results: " + checked.reason};
  commit(edit.rule->name, node, patch);
  return {};
}

void Editor::apply_as_is(std::string_view name, const Node& node, const std::function<bool(Draft&)>& write) {
  if (graph_of(node) == nullptr) return;
  rewrite::Patch patch(context_, *graph_of(node), node, allows_);
  Draft own(patch, node, 0, {});
  if (draft(write, own).kind == Outcome::Kind::kDone) commit(name, node, patch);
}

// The new nodes take the old one's place in the order.
void Editor::commit(std::string_view name, const Node& node, rewrite::Patch& patch) {
  patch.commit();
  for (Node* made : patch.nodes()) rewrite::mark_as_repair(*made, name);
  std::vector<Node*> order;
  for (Node* each : patch.graph().nodes()) {
    if (each == &node) order.append_range(patch.nodes());
    if (!std::ranges::contains(patch.nodes(), each)) order.push_back(each);
  }
  std::erase_if(order, [](const Node* each) { return each->outputs().empty(); });
  patch.graph().reorder(std::move(order));
}

Model Editor::finish() {
  context_.tidy();
  return context_.model;
}

}  // namespace assay::repair
