#include "assay/ir/unused.h"

#include <algorithm>

#include "assay/interp/evaluate.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/lint/rule.h"

// What is not connected to the inputs or to the outputs.
namespace assay::lint {
namespace {

void check_unused_nodes(Check& c) {
  std::vector<const Node*> dead;
  for_each_graph(*c.file.graph, [&](const Graph& graph) { dead.append_range(find_unused(graph).nodes); });
  if (dead.empty()) return;
  const std::vector<std::string> labels = labels_of(dead);
  const bool are_constants = std::ranges::all_of(dead, [](const Node* node) { return node->is("Constant"); });
  c.report({.severity = are_constants ? Severity::kNote : Severity::kWarning,
            .nodes = labels,
            .message = text("no output depends on {}: {}", counted(std::ssize(dead), "node"), abridge(labels, 4)),
            .help = "if a result is wanted, make it an output; else --fix removes them"});
}

void check_unused_weights(Check& c) {
  std::vector<std::string> names;
  size_t bytes = 0;
  for_each_graph(*c.file.graph, [&](const Graph& graph) {
    for (const Value* weight : find_unused(graph).weights) {
      names.push_back(weight->name);
      bytes += weight->weight.tensor.bytes().size();
    }
  });
  if (names.empty()) return;
  c.report({.severity = Severity::kWarning,
            .tensor = names[0],
            .message = text("no output depends on {} of {}: {}", counted(std::ssize(names), "weight"),
                            in_short(static_cast<double>(bytes), "B"), abridge(names, 4)),
            .help = "a layer may have been cut off; else --fix removes them"});
}

void check_inputs(Check& c) {
  for (const Value* input : find_unused(*c.model.graph).inputs) {
    c.report({.severity = Severity::kWarning,
              .tensor = input->name,
              .message = text("no output depends on the input \"{}\"", input->name),
              .help = "the export may have taken its value as a constant, or taken a branch that ignores it"});
  }
}

// The values whose elements depend on an input's elements or on a random node. Other values may still vary in shape.
std::unordered_set<const Value*> varying_values(const Check& c) {
  std::unordered_set<const Value*> varying(std::from_range, c.model.graph->required_inputs());
  for (const Node* node : c.model.graph->nodes()) {
    const auto varies = [&](const Value* value) { return varying.contains(value); };
    const bool is_known = !node->outputs().empty() && c.types.known(node->outputs()[0]).elements;
    if (!is_known && (std::ranges::any_of(node->dependencies(), varies) || interp::is_random(*node, c.model)))
      varying.insert_range(node->outputs());
  }
  return varying;
}

void check_unused_outputs(Check& c) {
  if (c.model.graph->required_inputs().empty()) return;
  const std::unordered_set<const Value*> varying = varying_values(c);
  const bool is_all = std::ranges::none_of(c.model.graph->outputs, [&](const Value* v) { return varying.contains(v); });
  for (const Value* output : c.model.graph->outputs) {
    if (varying.contains(output)) continue;
    Finding finding{.severity = is_all ? Severity::kError : Severity::kWarning,
                    .tensor = output->name,
                    .message = text("the output \"{}\" is the same for all inputs", output->name),
                    .help =
                        "tracing loses a tensor that goes through NumPy, .item() or a Python list, and stores the "
                        "example's value in its place"};
    if (output->producer() != nullptr) finding.nodes = {output->producer()->label};
    c.report(finding);
  }
}

void check_defaults(Check& c) {
  std::vector<std::string> names;
  for (const Value* input : c.file.graph->inputs) {
    if (input->is_weight() && c.file.ir_version >= 4) names.push_back(input->name);
  }
  if (names.empty()) return;
  c.report({.severity = Severity::kNote,
            .tensor = names[0],
            .message = text("{} can be given as inputs: {}", counted(std::ssize(names), "weight"), abridge(names, 3)),
            .help = "engines cannot fold or fuse those; export with keep_initializers_as_inputs=False"});
}

const Register kUnusedRules{
    {.rule = Rule::kDeadNode,
     .check = check_unused_nodes,
     .fix = [](Model& model) { remove_dead_nodes(*model.graph); }},
    {.rule = Rule::kUnusedWeight,
     .check = check_unused_weights,
     .fix = [](Model& model) { remove_unused_weights(*model.graph, model.ir_version >= 4); }},
    {.rule = Rule::kUnusedInput, .check = check_inputs},
    {.rule = Rule::kConstantOutput, .check = check_unused_outputs},
    {.rule = Rule::kWeightIsInput, .check = check_defaults},
};

}  // namespace
}  // namespace assay::lint
