#pragma once

#include "assay/base/coverage.h"
#include "assay/verify/defect.h"

namespace assay::verify {

// What the detectors have found about one engine on one model, over all samples so far.
class Evidence {
 public:
  using IsAccepted = std::function<bool(const Finding&)>;

  // Gives the finding for a defect. It is called as each new one is found, since defects hold too many tensors to keep.
  using Describe = std::function<Finding(const Defect&)>;

  Evidence(Describe describe, IsAccepted is_accepted)
      : describe_(std::move(describe)), is_accepted_(std::move(is_accepted)) {}

  Coverage coverage;
  std::vector<Finding> findings;

  // Nodes with wrong results. An error "stands" unless the user has accepted it. Only one that stands may end the
  // search at its nodes. Any other fault is looked for anew on each sample, so that it hides no new one.
  struct Blame {
    std::set<const Node*> nodes;
    std::set<const Node*> fused;  // those of them that are right until the engine fuses them
  };
  Blame standing;                // on any sample
  Blame accepted;                // on this one
  std::set<const Node*> blamed;  // all of those, and the nodes of latent faults: windows leave them out

  // How far the worst value of each node lay from the reference's, in standard deviations.
  std::map<const Node*, double> scores;

  // The node with the highest score among those that were right.
  const Node* closest = nullptr;
  double closest_score = 0;

  // The name is empty if there is only one sample.
  void start_sample(std::string name);

  void add(const Defect& defect);

  // These leave out a finding if an earlier sample gave one of that rule and severity, on that subject and those nodes.
  void add(const std::string& subject, Finding finding);
  [[nodiscard]] bool has(const std::string& subject, const Finding& finding) const;

  void record(const Node& node, Coverage::State state, Coverage::Reason reason = {});
  void record(const Value& output, Coverage::State state, std::string reason = {});
  void record_fusion(const Group& group, Coverage::State state);

  // For a node that was right.
  void add_score(const Node& node, double score);

  [[nodiscard]] bool is_unjudged(const Node& node) const;

 private:
  void blame(const WrongResult& wrong, const Finding& identity);

  Describe describe_;
  IsAccepted is_accepted_;
  std::string sample_;
  std::set<std::tuple<Rule, Severity, std::string, std::vector<std::string>>> seen_;
};

}  // namespace assay::verify
