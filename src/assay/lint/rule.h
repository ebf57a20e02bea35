#pragma once

#include <map>

#include "assay/base/finding.h"
#include "assay/interp/inference.h"
#include "assay/io/checker.h"

namespace assay::lint {

// What the rules look at, and where they report.
class Check {
 public:
  // The model must be in order.
  Check(const Model& loaded, const interp::Types& given);

  const Model& file;               // as it is written
  const Model model;               // with its functions inlined; all that follows is about this one
  const std::vector<Node*> nodes;  // those of subgraphs too
  const interp::Types inputs;      // with a name for each dynamic axis
  const interp::Inference types;
  const io::CheckerErrors checker_errors;  // what ONNX's checker finds in `file`

  [[nodiscard]] int64_t opset() const { return opset_version(model.opsets, ""); }
  // Undefined if the node lacks that input.
  [[nodiscard]] DType dtype(const Node& node, size_t input) const;
  // The elements of an input, if the model's inputs do not change them; else empty.
  [[nodiscard]] Tensor constant(const Node& node, size_t input) const;

  // The finding's rule is the one that runs, unless it names another.
  void report(Finding finding);
  // Nodes with the same problem share a finding.
  void report(const Node& node, Severity severity, const std::string& problem, const std::string& help,
              std::vector<std::string> details = {});

  void run(Rule rule, const std::function<void(Check&)>& check);
  // Whether a rule has found a node whose types or shapes do not fit.
  [[nodiscard]] bool has_conflicts() const;
  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }

 private:
  Rule running_ = Rule::kNone;
  std::vector<Finding> findings_;
  std::map<std::string, size_t> by_problem_;
};

// How one of lint's rules is checked. Those that are found while the file is read, or by a target, have none.
struct Checker {
  Rule rule = Rule::kNone;
  void (*check)(Check&) = nullptr;
  // A repair that cannot change what the model computes, or how it is called.
  void (*fix)(Model&) = nullptr;
  bool runs_last = false;  // It reports only what the other rules did not.
};

// A source file registers its checkers by defining a static Register.
struct Register {
  Register(std::initializer_list<Checker> checkers);
};

// In order of the rules' names.
std::vector<Checker> all_checkers();

// lint's own rules, in order of name.
std::vector<Rule> own_rules();

// Throws, with a suggestion, if lint has none of that name.
Rule own_rule_named(std::string_view name);

bool is_fixable(Rule rule);

}  // namespace assay::lint
