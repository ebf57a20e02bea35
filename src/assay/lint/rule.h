#pragma once

#include <map>

#include "assay/base/finding.h"
#include "assay/interp/inference.h"
#include "assay/io/checker.h"

namespace assay::lint {

struct Rule;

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
  const io::Objections objections;  // of ONNX's checker, to `file`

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

  void run(std::string_view rule, const std::function<void(Check&)>& check);
  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }

 private:
  std::string_view running_;
  std::vector<Finding> findings_;
  std::map<std::string, size_t> by_problem_;
};

struct Rule {
  std::string_view name;
  std::string_view summary;
  std::string_view explanation;
  // Null for what is found while the file is read, or by a target.
  void (*check)(Check&) = nullptr;
  // A repair that cannot change what the model computes, or how it is called.
  void (*fix)(Model&) = nullptr;
  bool runs_last = false;  // It tells only what the others did not.
};

// A file makes its rules known by defining one of these.
struct Register {
  Register(std::initializer_list<Rule> rules);
};

// In order of name.
std::vector<const Rule*> all_rules();

// Throws, with a suggestion, if there is none.
const Rule& rule_named(std::string_view name);

}  // namespace assay::lint
