#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "assay/engines/engine.h"
#include "assay/ops/estimate.h"
#include "assay/verify/reproducer.h"

namespace assay::verify {

// One engine on one model, over all the samples: what the stages share, and what they have found so far.
struct Trial {
  const Model& model;
  const Model& engine_model;  // what the engine is tapped on: `model`, unless the user named another file
  engines::Engine& engine;
  Reproducers& reproducers;

  std::string sample;  // the current one's name, if there are several
  std::vector<Finding> findings;

  // Why each of these could not be judged, on at least one sample.
  std::map<const Node*, std::string> unjudged_nodes;
  std::map<std::string, std::string> unjudged_outputs;

  // The node that came closest to its bar without passing it.
  const Node* closest = nullptr;
  double closest_score = 0;

  // That of a value, or of the tensors in it.
  [[nodiscard]] Rounding rounding(const Estimate& value) const {
    return {engine.info().profile, value.values.is_sequence() ? value.values.item_dtype() : value.dtype};
  }

  // Adds a finding, unless an earlier sample gave one of that rule on that subject. Null then.
  Finding* report(const std::string& subject, Finding finding) {
    if (!reported.emplace(finding.rule, subject).second) return nullptr;
    if (!sample.empty()) finding.details.push_back("first seen on " + sample);
    return &findings.emplace_back(std::move(finding));
  }

  std::set<std::pair<std::string, std::string>> reported;
};

}  // namespace assay::verify
