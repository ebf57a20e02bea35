#pragma once

#include "assay/inputs/bodies.h"
#include "assay/verify/evidence.h"

namespace assay::verify {

// Judges the nodes inside one If, Loop, Scan or SequenceMap. No engine shows a tensor from in there, so each subgraph
// is given to it as a model of its own, with the values that the reference has for its inputs.
class SubgraphJudge {
 public:
  // `values` has what the node reads.
  SubgraphJudge(const VerifyContext& context, Evidence& evidence, const Node& node, TensorMap values,
                const std::set<std::string>& deployed_on_cpu);

  // Judges what these values make the node run, and then what they leave out, on values of assay's own.
  void judge();

  // For a node whose own result is wrong: whether nodes inside it are to blame for that. It may search further.
  bool accounts_for_fault() { return accounts_for_fault(values_, runs_); }

  // The inner nodes that ran. Where the engine cannot be given parts, these are judged with their node.
  [[nodiscard]] Group nodes_that_ran() const;

 private:
  using BodyRuns = inputs::BodyRuns;

  void judge_runs(const BodyRuns& runs, int most);
  void judge_on_negatives(const TensorMap& values);
  void exercise();
  bool accounts_for_fault(const TensorMap& values, const BodyRuns& runs);
  static bool has_blamed_node(const BodyRuns& runs, const Evidence::Blame& blame);

  const VerifyContext& context_;
  Evidence& evidence_;
  const Node& node_;
  TensorMap values_;
  const std::set<std::string>& deployed_on_cpu_;
  BodyRuns runs_;
};

}  // namespace assay::verify
