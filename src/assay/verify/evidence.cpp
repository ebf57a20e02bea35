#include "assay/verify/evidence.h"

#include "assay/ir/labels.h"

namespace assay::verify {

void Evidence::start_sample(std::string name) {
  sample_ = std::move(name);
  blamed = standing.nodes;
  accepted = {};
}

void Evidence::add(const Defect& defect) {
  const auto* wrong = std::get_if<WrongResult>(&defect);
  if (wrong == nullptr) {
    coverage.record(Coverage::Subject::kRun, "the engine", Coverage::State::kNotJudged, {"it had stopped"});
    return add("", describe_(defect));
  }
  const Finding identity = wrong->identity();
  if (wrong->scope != WrongResult::Scope::kOutput) blame(*wrong, identity);
  if (!has(identity.tensor, identity)) add(identity.tensor, describe_(defect));
}

void Evidence::blame(const WrongResult& wrong, const Finding& identity) {
  const Group& nodes = wrong.mismatch.part.nodes;
  blamed.insert_range(nodes);
  if (wrong.scope == WrongResult::Scope::kLatentFusion) return;
  double& score = scores[wrong.mismatch.value().producer()];
  score = std::max(score, wrong.mismatch.comparison.worst_score);
  Blame& own = is_accepted_(identity) ? accepted : standing;
  own.nodes.insert_range(nodes);
  if (wrong.scope == WrongResult::Scope::kFusion) own.fused.insert_range(nodes);
}

void Evidence::add(const std::string& subject, Finding finding) {
  if (!seen_.emplace(finding.rule, finding.severity, subject, finding.nodes).second) return;
  if (!sample_.empty()) finding.details.push_back("first seen on " + sample_);
  findings.push_back(std::move(finding));
}

bool Evidence::has(const std::string& subject, const Finding& finding) const {
  return seen_.contains({finding.rule, finding.severity, subject, finding.nodes});
}

void Evidence::record(const Node& node, Coverage::State state, Coverage::Reason reason) {
  coverage.record(Coverage::Subject::kNode, node.label, state, std::move(reason));
}

void Evidence::record(const Value& output, Coverage::State state, std::string reason) {
  coverage.record(Coverage::Subject::kOutput, output.name, state, {std::move(reason)});
}

void Evidence::record_fusion(const Group& group, Coverage::State state) {
  coverage.record(Coverage::Subject::kFusion, text("{} on {}", join(labels_of(group), ", "), sample_), state);
}

void Evidence::add_score(const Node& node, double score) {
  scores[&node] = std::max(scores[&node], score);
  if (score <= closest_score) return;
  closest = &node;
  closest_score = score;
}

bool Evidence::is_unjudged(const Node& node) const {
  const Coverage::Entry* entry = coverage.find(Coverage::Subject::kNode, node.label);
  return entry != nullptr && entry->state == Coverage::State::kNotJudged;
}

}  // namespace assay::verify
