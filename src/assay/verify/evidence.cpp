#include "assay/verify/evidence.h"

#include "assay/ir/labels.h"

namespace assay::verify {

void Evidence::start_sample(std::string name) {
  sample_ = std::move(name);
  blamed = standing.nodes;
  accepted = {};
  body_runs.clear();
}

void Evidence::add(const VerifyContext& context, const Defect& defect) {
  const auto describe = [&] { return describe_(context, defect, why_made_up.empty()); };
  if (const auto* wrong = std::get_if<WrongResult>(&defect)) {
    const Finding identity = wrong->identity();
    const Mismatch& mismatch = wrong->mismatch;
    if (wrong->scope == WrongResult::Scope::kLatentFusion) {
      blamed.insert_range(mismatch.part.nodes);
    } else if (wrong->scope != WrongResult::Scope::kOutput) {
      double& score = scores[mismatch.value().producer()->label];
      score = std::max(score, mismatch.comparison.worst_score);
      blame(mismatch.part.nodes, identity, wrong->scope == WrongResult::Scope::kFusion);
    }
    if (!has(identity.tensor, identity)) add(identity.tensor, describe());
    return;
  }
  const Finding finding = describe();
  if (const auto* unsteady = std::get_if<UnsteadyResult>(&defect); unsteady != nullptr && unsteady->is_traced)
    blame(unsteady->part.nodes, finding, false);
  if (const auto* traced = std::get_if<TracedFailure>(&defect)) {
    failing.insert_range(finding.nodes);
    for (const std::string& label : finding.nodes) {
      if (traced->part.nodes.size() == 1) failing_alone[label] = traced->failure.what();
    }
  }
  add("", finding);
}

void Evidence::blame(const Group& nodes, const Finding& identity, bool are_fused) {
  blamed.insert_range(nodes);
  Blame& own = is_accepted_(identity) ? accepted : standing;
  own.nodes.insert_range(nodes);
  own.labels.insert_range(labels_of(nodes));
  if (are_fused) own.fused.insert_range(nodes);
}

void Evidence::add(const std::string& subject, Finding finding) {
  if (!why_made_up.empty() && finding.severity != Severity::kError) return;
  if (!seen_.emplace(finding.rule, finding.severity, subject, finding.nodes).second) return;
  if (!why_made_up.empty()) finding.details.push_back("found on values of assay's own, since " + why_made_up);
  if (!sample_.empty()) finding.details.push_back("first seen on " + sample_);
  findings.push_back(std::move(finding));
}

bool Evidence::has(const std::string& subject, const Finding& finding) const {
  return seen_.contains({finding.rule, finding.severity, subject, finding.nodes});
}

void Evidence::record(const Node& node, Coverage::State state, Coverage::Reason reason) {
  if (!why_made_up.empty() && state == Coverage::State::kRight && !is_covered(node)) exercised.insert(node.label);
  coverage.record(Coverage::Subject::kNode, node.label, state, std::move(reason));
}

void Evidence::record(const Value& output, Coverage::State state, std::string reason) {
  coverage.record(Coverage::Subject::kOutput, output.name, state, {std::move(reason)});
}

void Evidence::record_fusion(const Group& group, Coverage::State state) {
  coverage.record(Coverage::Subject::kFusion, text("{} on {}", join(labels_of(group), ", "), sample_), state);
}

void Evidence::add_score(const Node& node, double score) {
  scores[node.label] = std::max(scores[node.label], score);
  if (score <= closest_score) return;
  closest = node.label;
  closest_score = score;
}

bool Evidence::is_covered(const Node& node) const {
  const Coverage::Entry* entry = coverage.find(Coverage::Subject::kNode, node.label);
  return entry != nullptr && !entry->is_gap();
}

bool Evidence::is_unjudged(const Node& node) const {
  const Coverage::Entry* entry = coverage.find(Coverage::Subject::kNode, node.label);
  return entry != nullptr && entry->state == Coverage::State::kNotJudged;
}

}  // namespace assay::verify
