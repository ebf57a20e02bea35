#pragma once

#include "assay/base/coverage.h"
#include "assay/verify/defect.h"

namespace assay::verify {

// What the detectors have found about one engine on one model, over all samples so far.
class Evidence {
 public:
  using IsAccepted = std::function<bool(const Finding&)>;

  // Gives the finding for a defect. It is called as each new one is found, since defects hold too many tensors to keep.
  // The flag tells whether the nodes got the values that the sample gives them.
  using Describe = std::function<Finding(const VerifyContext&, const Defect&, bool)>;

  Evidence(Describe describe, IsAccepted is_accepted)
      : describe_(std::move(describe)), is_accepted_(std::move(is_accepted)) {}

  Coverage coverage;
  std::vector<Finding> findings;

  // Nodes with wrong results. An error "stands" unless the user has accepted it. Only one that stands may end the
  // search at its nodes. Any other fault is looked for anew on each sample, so that it hides no new one.
  struct Blame {
    std::set<const Node*> nodes;
    std::set<const Node*> fused;   // those of them that are right until the engine fuses them
    std::set<std::string> labels;  // of `nodes`, by which those of a body are known outside it
  };
  Blame standing;                // on any sample
  Blame accepted;                // on this one
  std::set<const Node*> blamed;  // all of those, and the nodes of latent faults: windows leave them out

  // By label, the nodes that make the engine fail, and of those the ones that do so alone, with the engine's words.
  std::set<std::string> failing;
  std::map<std::string, std::string> failing_alone;

  // How often each subgraph was judged on this sample, and those that need no values of assay's own any more.
  std::map<const Graph*, int> body_runs;
  std::set<const Graph*> covered_bodies;
  bool steps_follow = false;    // The next sample is a step of a scenario, which may take other branches.
  std::set<std::string> tried;  // the nodes that were run on their inputs::trial_values()

  // Set while nodes are judged on values of assay's own, to why that is. Findings give the reason, and warnings about
  // such values are left out.
  std::string why_made_up;
  std::set<std::string> exercised;  // the labels of the nodes that were right on such values

  // By label, how far the worst value of each node lay from the reference's, in standard deviations.
  std::map<std::string, double> scores;

  // The node with the highest score among those that were right.
  std::string closest;
  double closest_score = 0;

  // The name is empty if there is only one sample.
  void start_sample(std::string name);

  // `context` is that of the graph which has the defect's nodes.
  void add(const VerifyContext& context, const Defect& defect);

  // These leave out a finding if an earlier sample gave one of that rule and severity, on that subject and those nodes.
  void add(const std::string& subject, Finding finding);
  [[nodiscard]] bool has(const std::string& subject, const Finding& finding) const;

  void record(const Node& node, Coverage::State state, Coverage::Reason reason = {});
  void record(const Value& output, Coverage::State state, std::string reason = {});
  void record_fusion(const Group& group, Coverage::State state);

  // For a node that was right.
  void add_score(const Node& node, double score);

  [[nodiscard]] bool is_covered(const Node& node) const;
  [[nodiscard]] bool is_unjudged(const Node& node) const;

 private:
  void blame(const Group& nodes, const Finding& identity, bool are_fused);

  Describe describe_;
  IsAccepted is_accepted_;
  std::string sample_;
  std::set<std::tuple<Rule, Severity, std::string, std::vector<std::string>>> seen_;
};

// Sets Evidence::why_made_up for as long as it lives, unless that is set already.
class MadeUpValues {
 public:
  MadeUpValues(Evidence& evidence, std::string why) : evidence_(evidence), before_(evidence.why_made_up) {
    if (before_.empty()) evidence.why_made_up = std::move(why);
  }
  MadeUpValues(const MadeUpValues&) = delete;
  MadeUpValues& operator=(const MadeUpValues&) = delete;
  ~MadeUpValues() { evidence_.why_made_up = std::move(before_); }

 private:
  Evidence& evidence_;
  std::string before_;
};

}  // namespace assay::verify
