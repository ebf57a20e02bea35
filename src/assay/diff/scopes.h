#pragma once

#include <map>

#include "assay/diff/collector.h"
#include "assay/diff/regions.h"
#include "assay/inputs/bodies.h"

namespace assay::diff {

// Compares two models sample by sample. Where they are written differently and a sample leaves that untried, as in a
// branch that is not taken or behind an empty tensor, it compares those parts on values of assay's own.
class ScopeComparer {
 public:
  ScopeComparer(const Model& a, const Model& b, Collector& collector);

  // False if the models' random nodes cannot be given the same numbers. Throws as compare_outputs() does.
  bool compare(Side a, Side b, const Structure& structure);

  // Reports what is still untried after the last sample.
  void finish();

 private:
  struct Scope;

  bool compare_parts(const Side& a, const Side& b);
  void compare_bodies(const Scope& scope, const Node& node, const Node& twin, const inputs::BodyRuns& runs_a,
                      const inputs::BodyRuns& runs_b);
  bool report_inside(const Scope& scope, const Divergence& divergence);
  void try_subgraphs(const Scope& scope, const Regions& regions);
  void try_both_ways(const Scope& scope, const Node& node, const Node& twin);
  void record_runs(const Node& node, bool is_of_a, const inputs::BodyRuns& runs);
  void try_near_its_numbers(const Scope& scope, const Regions& regions, const Node& node);
  void record_void_outputs(const Scope& scope);
  void try_if_idle(const Scope& scope, const Regions& regions, const Value& end);
  bool try_region(const Scope& scope, const Region& region, const std::vector<const Value*>& replaced);

  // A subgraph or a region, by the label of its node and a number.
  struct Subject {
    bool is_of_a = true;
    std::string label;
    size_t number = 0;

    auto operator<=>(const Subject&) const = default;
  };

  Collector& collector_;
  std::map<std::string, bool> fixed_in_a_, fixed_in_b_;
  std::set<Subject> tried_;
  std::map<Subject, std::string> untried_;  // each with the reason
  int depth_ = 0;
  bool is_in_region_ = false;
};

}  // namespace assay::diff
