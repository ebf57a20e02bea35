#include "assay/repair/targets.h"

#include <algorithm>

#include "assay/convert/opset.h"
#include "assay/io/schemas.h"
#include "assay/lint/rule.h"

namespace assay::repair {
namespace {

// The nodes that an edit writes may need edits of their own, so many times over.
constexpr int kMostSweeps = 3;

const lint::Target* first_to_lack(std::span<const lint::Target> targets, const Node& node,
                                  const interp::Inference& types) {
  const auto known = [&](size_t input) { return types.known(rewrite::input_of(node, input)); };
  const engines::NodeFacts facts{node, [&](size_t input) { return known(input).type; },
                                 [&](size_t input) { return known(input).elements; }};
  const auto found = std::ranges::find_if(targets, [&](const lint::Target& target) { return !target.takes(facts); });
  return found != targets.end() ? &*found : nullptr;
}

// A node that the opset has no form for is first written with other operators.
std::optional<Model> converted_for(const lint::Target& target, Model model, int64_t opset, const TensorMap& feeds,
                                   Report& report) {
  std::vector<Repair> made;
  for (int sweep = 0;; ++sweep) {
    rewrite::Result attempt;
    if (std::optional<Model> converted = conversion::with_opset(model, opset, {.given = feeds}, attempt)) {
      report.repairs.append_range(made);
      return converted;
    }
    Editor editor(model, feeds);
    const size_t before = made.size();
    for (const Node* node : sweep < kMostSweeps ? all_nodes(*editor.model().graph) : std::vector<Node*>()) {
      const auto names_it = [&](const Finding& finding) { return std::ranges::contains(finding.nodes, node->label); };
      if (std::ranges::none_of(attempt.findings, names_it)) continue;
      for (const Edit& edit : editor.edits_for(*node, {})) {
        if (edit.rule->operators.empty() || editor.apply(edit, *node).kind != Editor::Outcome::Kind::kDone) continue;
        made.push_back({.rules = {std::string(edit.rule->name)},
                        .engine = target.spec_string,
                        .nodes = {node->label},
                        .places = 1,
                        .text = text("{} is now {}", node->op_name(), edit.rule->text),
                        .reason = text("opset {} lacks this form of it", opset)});
        break;
      }
    }
    if (made.size() == before) {
      for (Finding& finding : attempt.findings) finding.help = "no repair rule writes it with what that opset has";
      report.result.findings.append_range(attempt.findings);
      return std::nullopt;
    }
    model = editor.finish();
  }
}

Model in_readable_version(const lint::Target& target, Model model, const TensorMap& feeds, Report& report) {
  std::vector<Repair>& repairs = report.repairs;
  const lint::Table::Release& release = target.release();
  const int64_t own = opset_version(model.opsets, "");
  int64_t wanted = release.newest_opset > 0 ? std::min(own, release.newest_opset) : own;
  if (own > 0 && own < release.oldest_opset)
    wanted = std::max<int64_t>(release.oldest_opset, conversion::kOldestWritten);

  if (const auto converted = wanted != own ? converted_for(target, model, wanted, feeds, report) : std::nullopt) {
    model = *converted;
    repairs.push_back({.rules = {"other-opset"},
                       .engine = target.spec_string,
                       .text = text("the model is now in opset {}", wanted),
                       .reason = text("{} does not read opset {}", target.title(), own)});
  }
  if (release.ir_version > 0 && model.ir_version > release.ir_version &&
      io::lowest_ir_version(model) <= release.ir_version) {
    repairs.push_back({.rules = {"other-opset"},
                       .engine = target.spec_string,
                       .text = text("the file now has IR version {}", release.ir_version),
                       .reason = text("{} does not read IR version {}", target.title(), model.ir_version)});
    model.ir_version = release.ir_version;
    model.file.clear();
  }
  return model;
}

// Applies the first edit that works to each node that a target lacks.
Model swept(std::span<const lint::Target> targets, const Model& model, const TensorMap& feeds,
            const Editor::Accepts& accepts, std::vector<Repair>& repairs) {
  Editor editor(model, feeds, accepts);
  bool has_changed = false;
  for (const Node* node : all_nodes(*editor.model().graph)) {
    const lint::Target* target =
        node->outputs().empty() ? nullptr : first_to_lack(targets, *node, editor.context().types());
    if (target == nullptr) continue;
    const DType dtype = editor.context().types().known(rewrite::input_of(*node, node->is("Where") ? 1 : 0)).type.dtype;
    std::string reason = text("{} lacks {}", target->title(), node->op_name());
    if (target->release().takes(node->op_name()))
      reason += target->release().takes(node->op_name(), dtype) ? " in this form" : text(" for {}", dtype);
    for (const Edit& edit : editor.edits_for(*node, {})) {
      // Without a filter, only a rule for this very operator is sure to bring the node nearer to what the target has.
      if (!accepts && edit.rule->operators.empty() && edit.rule->name != "function-body") continue;
      if (editor.apply(edit, *node).kind != Editor::Outcome::Kind::kDone) continue;
      const Repair made{.rules = {std::string(edit.rule->name)},
                        .engine = target->spec_string,
                        .text = text("{} is now {}", node->op_name(), edit.rule->text),
                        .reason = reason};
      const auto same = std::ranges::find_if(
          repairs, [&](const Repair& each) { return each.text == made.text && each.reason == reason; });
      Repair& repair = same != repairs.end() ? *same : repairs.emplace_back(made);
      repair.nodes.push_back(node->label);
      ++repair.places;
      has_changed = true;
      break;
    }
  }
  return has_changed ? editor.finish() : model;
}

bool is_taken(std::span<const lint::Target> targets, const Model& model) {
  const interp::Inference types(model, {});
  return std::ranges::none_of(all_nodes(*model.graph),
                              [&](const Node* node) { return first_to_lack(targets, *node, types) != nullptr; });
}

}  // namespace

Editor::Accepts taken_by(std::span<const lint::Target> targets) {
  if (targets.empty()) return nullptr;
  return [targets](const Node& node, const rewrite::Patch& patch) {
    return first_to_lack(targets, node, patch.context().types()) == nullptr;
  };
}

Model fitted_to(std::span<const lint::Target> targets, Model model, const TensorMap& feeds, Report& report) {
  std::vector<Repair>& repairs = report.repairs;
  for (const lint::Target& target : targets) model = in_readable_version(target, model, feeds, report);
  model = swept(targets, model, feeds, taken_by(targets), repairs);
  // What is left may need two steps. Those are kept only if they lead to the goal.
  Model further = model;
  std::vector<Repair> with_further = repairs;
  for (int sweep = 0; sweep < kMostSweeps && !is_taken(targets, further); ++sweep)
    further =
        swept(targets, swept(targets, further, feeds, nullptr, with_further), feeds, taken_by(targets), with_further);
  if (!is_taken(targets, further)) return model;
  repairs = with_further;
  return further;
}

std::vector<Finding> objections_of(std::span<const lint::Target> targets, const Model& model) {
  if (targets.empty()) return {};
  lint::Check check(model, {});
  for (const lint::Target& target : targets) lint::check_target(check, target);
  return check.findings();
}

}  // namespace assay::repair
