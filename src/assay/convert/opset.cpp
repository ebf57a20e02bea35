#include "assay/convert/opset.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/convert/steps.h"
#include "assay/io/checker.h"
#include "assay/io/schemas.h"

namespace assay::conversion {
namespace {

using rewrite::Patch;
using rewrite::Remark;

constexpr int64_t kOldestRead = 7;

bool is_unchanged_by(const Node& node, const Patch& p) {
  if (p.nodes().size() != 1) return false;
  const Node& made = *p.nodes()[0];
  const auto is_same = [](const Attribute& a, const Attribute& b) {
    const auto* x = std::get_if<std::string>(&a.content);
    const auto* y = std::get_if<std::string>(&b.content);
    return a.name == b.name && (x == nullptr || y == nullptr || *x == *y);
  };
  return made.op_type == node.op_type && made.inputs() == node.inputs() &&
         std::ranges::equal(made.attributes, node.attributes, is_same);
}

bool convert_node(const Node& node, Patch& p, rewrite::Sweep& /*sweep*/) {
  const int64_t from = opset_version(p.context().model.opsets, "");
  if (node.domain == "ai.onnx.preview" && p.opset() < 13)
    unsupported("ONNX defines {} by a body of standard nodes, which needs opset 13", node.op_type);
  const io::Schema* schema = io::find_schema(node.op_type, p.opset());
  if (!canonical_domain(node.domain).empty() || (schema != nullptr && schema == io::find_schema(node.op_type, from)))
    return false;
  // These changed only in their types.
  if (rewrite::is_any_of(node, {"If", "Loop"}) || (node.is("Scan") && from > 8) ||
      (node.is("Constant") && node.attribute("value") != nullptr))
    return false;
  const Values outputs =
      Writer(p, node).write({node.op_type, node.inputs(), node.attributes, node.outputs().size()}, from);
  if (is_unchanged_by(node, p)) return false;
  for (const auto& [old, by] : std::views::zip(node.outputs(), outputs)) p.replace(old, by);
  return true;
}

}  // namespace

std::optional<Model> with_opset(const Model& model, int64_t opset, const inputs::Options& inputs,
                                rewrite::Result& result) {
  const int64_t own = opset_version(model.opsets, "");
  if (opset == own) return model;
  io::require_known_opset("", own);
  if (opset < kOldestWritten || opset > io::newest_opset())
    bad_input("--opset must be from {} to {}", kOldestWritten, io::newest_opset());
  if (own < kOldestRead)
    unsupported("the model has opset {}, and those from {} to {} can be converted", own, kOldestRead,
                io::newest_opset());
  rewrite::RewriteContext context(model, inputs);
  for (Opset& each : context.next.opsets) {
    if (canonical_domain(each.domain).empty()) each.version = opset;
  }
  const std::array rules{rewrite::Pass{.name = "convert-opset", .propose = convert_node, .allows_unchecked = true}};
  const rewrite::Log log = rewrite::apply_rules(context, rules, {}, [](const std::string&, DType) { return true; }, 1);
  std::map<std::string, std::vector<std::string>> obstacles;
  for (const Remark& remark : log.remarks) {
    obstacles[remark.kind == Remark::Kind::kFailed ? "its new form gives other results: " + remark.reason
                                                   : remark.reason]
        .push_back(remark.node);
  }
  for (const auto& [reason, nodes] : obstacles) {
    result.findings.push_back({.rule = Rule::kNotConvertible,
                               .severity = Severity::kWarning,
                               .nodes = nodes,
                               .message = text("{} cannot be written in opset {}", abridge(nodes, 3), opset),
                               .details = {reason},
                               .help = "choose an opset nearer to the model's; if shapes are in the way, give --shape "
                                       "and run `assay optimize` first"});
  }
  if (!obstacles.empty()) return std::nullopt;
  result.log = log;
  context.tidy();
  const int64_t needed = io::lowest_ir_version(context.model);
  context.model.ir_version = opset < own ? needed : std::max(context.model.ir_version, needed);
  if (opset > own) return context.model;
  // An older opset may have the operator but lack its sequence types, or infer other shapes, so the checker runs.
  const io::CheckerErrors checker_errors = io::run_checker(context.model);
  if (checker_errors.nodes.empty() && checker_errors.other.empty()) result.approved = context.model.graph;
  if (!checker_errors.other.empty() && io::run_checker(model).other.empty()) {
    result.findings.push_back({.rule = Rule::kNotConvertible,
                               .severity = Severity::kWarning,
                               .message = text("the model's types or shapes cannot be had in opset {}", opset),
                               .details = {checker_errors.other},
                               .help = "choose an opset nearer to the model's"});
    return std::nullopt;
  }
  return context.model;
}

}  // namespace assay::conversion
