#include <algorithm>
#include <set>

#include "assay/io/schemas.h"
#include "assay/ir/labels.h"
#include "assay/ir/order.h"
#include "assay/lint/rule.h"
#include "assay/lint/table.h"

// Whether the file is valid ONNX.
namespace assay::lint {
namespace {

void check_ir_version(Check& c) {
  const int64_t version = c.file.ir_version;
  const int64_t needed = io::lowest_ir_version(c.file);
  if (version <= needed) return;
  const Table& table = table_of(engines::default_engine().name);
  const std::vector<Table::Release>& releases = table.releases;
  const Table::Release& newest = releases.back();
  // A version that only the newest release reads is still worth a warning.
  if (version <= std::min(releases.end()[-2].ir_version, io::newest_ir_version())) return;
  c.report({.severity = version > newest.ir_version ? Severity::kError : Severity::kWarning,
            .message = text("the file has IR version {}; {} {} reads up to {}, and assay knows up to {}", version,
                            table.title, newest.version, newest.ir_version, io::newest_ir_version()),
            .help = text("its operators need only ir_version {}, so save it with that", needed)});
}

void check_opset(Check& c) {
  for (const Opset& opset : io::unknown_opsets(c.file)) {
    const int64_t newest = io::newest_opset(opset.domain);
    c.report({.severity = Severity::kWarning,
              .message = text("the model has opset {}{}, and assay knows up to {}", opset.version,
                              opset.domain.empty() ? "" : " of " + opset.domain, newest),
              .help = text("its nodes were not checked; export it with opset {}, or use a newer assay", newest)});
  }
}

void check_nodes(Check& c) {
  for (const auto& [node, problem] : c.checker_errors.nodes) {
    c.report(*node, Severity::kError, problem, "export the model again, or mend the node and the model's opset");
  }
}

void check_whole_model(Check& c) {
  // ONNX's checker stops at its first error. Skip it if another rule has already reported that error more clearly.
  const auto explains = [](const Finding& finding) {
    return finding.rule == Rule::kWrongDeclaration && finding.severity == Severity::kError;
  };
  if (c.checker_errors.other.empty() || c.has_conflicts() || std::ranges::any_of(c.findings(), explains)) return;
  c.report({.message = "ONNX's checker rejects the model: " + c.checker_errors.other,
            .help = "export it again, or mend what the checker names"});
}

// The nodes whose name an earlier node of the same graph already has.
std::vector<Node*> nodes_with_repeated_names(Graph& graph) {
  std::vector<Node*> found;
  for_each_graph(graph, [&](const Graph& each) {
    std::set<std::string_view> names;
    std::ranges::copy_if(each.nodes(), std::back_inserter(found),
                         [&](const Node* node) { return !node->name.empty() && !names.insert(node->name).second; });
  });
  return found;
}

void check_names(Check& c) {
  for (const Node* node : nodes_with_repeated_names(*c.file.graph)) {
    c.report(*node, Severity::kError, text("an earlier node is named \"{}\" too", node->name),
             "ONNX Runtime refuses such a model; give each node a name of its own");
  }
}

void rename_repeated_nodes(Model& model) {
  std::set<std::string> taken;
  for (const Node* node : all_nodes(*model.graph)) taken.insert(node->name);
  int64_t number = 0;
  for (Node* node : nodes_with_repeated_names(*model.graph)) {
    const std::string stem = node->name;
    while (!taken.insert(node->name).second) node->name = text("{}_{}", stem, ++number);
  }
  assign_labels(model);
}

void check_custom(Check& c) {
  for (const Node* node : c.nodes) {
    const std::string domain(canonical_domain(node->domain));
    const bool is_extension = io::is_runtime_extension(*node, c.opset());
    if ((domain.empty() && !is_extension) || c.model.function_called_by(*node) != nullptr ||
        io::is_standard_operator(domain, node->op_type, opset_version(c.model.opsets, domain))) {
      continue;
    }
    const bool is_contrib = is_extension || domain == "com.microsoft";
    c.report(*node, is_contrib ? Severity::kNote : Severity::kWarning,
             is_contrib ? "the operator is ONNX Runtime's own" : "neither ONNX nor the model defines the operator",
             is_contrib ? "--target says whether another engine has it"
                        : "an engine needs a library for it; or export the model with standard operators");
  }
}

const Register kFileRules{
    {.rule = Rule::kUnsortedNodes, .fix = [](Model& model) { put_in_order(model); }},
    {.rule = Rule::kIrVersion,
     .check = check_ir_version,
     .fix = [](Model& model) { model.ir_version = std::min(model.ir_version, io::lowest_ir_version(model)); }},
    {.rule = Rule::kUnknownOpset, .check = check_opset},
    {.rule = Rule::kInvalidNode, .check = check_nodes},
    {.rule = Rule::kOnnxChecker, .check = check_whole_model, .runs_last = true},
    {.rule = Rule::kRepeatedName, .check = check_names, .fix = rename_repeated_nodes},
    {.rule = Rule::kCustomOperator, .check = check_custom},
};

}  // namespace
}  // namespace assay::lint
