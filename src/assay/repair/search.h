#pragma once

#include "assay/repair/editor.h"
#include "assay/repair/trials.h"

namespace assay::repair {

// One edit, at each place that is like one node of a fault.
struct Step {
  Fault fault;
  std::string node;  // its label in the fault's model
  std::string op_name;
  Edit edit;
  int64_t opset = 0;  // If it is set, the step is to convert the whole model to it.
};

// The nodes that a step writes may have a fault of their own, which a later step mends.
using Plan = std::vector<Step>;

struct Mended {
  Model model;
  std::vector<std::string> nodes;  // of all places that the first step changed
  int64_t places = 0, spared = 0;
  std::map<std::string, std::vector<std::string>> left;  // by the reason, the nodes that could not be edited
};

// Looks for an equivalent graph that an engine computes rightly.
class Search {
 public:
  // `verifying` has the time limits and the trusted nodes. Each of `engines` is started when it is first needed.
  Search(std::vector<std::string> engines, verify::Options verifying, Editor::Accepts accepts);

  struct Found {
    Plan plan;                       // empty if there is none
    std::vector<std::string> tried;  // the names of the rules
  };

  // The fastest that works on the fault's engine, and harms no other.
  Found find(const Fault& fault);

  // None if the plan changes nothing in this model. `shown` has the labels of the nodes that are known to be at fault.
  std::optional<Mended> carry_out(const Plan& plan, const Model& model, const TensorMap& feeds,
                                  std::set<std::string> shown);

  TrialEngine& engine(const std::string& spec_string);

 private:
  struct Candidate {
    Plan plan;
    Model model;  // the fault's, after that plan
  };

  Found find(const Fault& fault, int depth);
  std::vector<Step> steps_for(const Fault& fault);
  std::optional<Candidate> candidate_for(const Step& step);
  bool works(const Model& model, const Fault& fault);
  bool harms_edge_values(const Model& model, const Fault& fault);
  void put_fastest_first(std::vector<Candidate>& candidates, const Fault& fault);
  Examination examine_part(const Model& model, const Fault& fault);
  std::optional<Plan> go_on_from(Candidate candidate, const Fault& fault, int depth);

  std::vector<std::string> spec_strings_;
  std::map<std::string, std::unique_ptr<TrialEngine>> engines_;
  verify::Options verifying_;
  Editor::Accepts accepts_;
  int examinations_left_ = 0;
};

}  // namespace assay::repair
