#include "assay/verify/culprit.h"

#include "assay/io/provenance.h"
#include "assay/ir/labels.h"
#include "assay/numerics/error_map.h"
#include "assay/verify/explain.h"
#include "assay/verify/reproducer.h"

namespace assay::verify {
namespace {

// Each costs a run of the reference.
constexpr size_t kMostEffects = 8;

void add_remedy(const Trial& trial, const Remedy& remedy, Finding& finding) {
  if (remedy.setting.option.empty()) return;
  if (remedy.setting.meaning) finding.explanations = {*remedy.setting.meaning};
  finding.optimizers = remedy.optimizers;
  finding.workaround = trial.setup.spec.with_option(remedy.setting.option);
  finding.help = text("--engine {} works around it", finding.workaround);
  if (remedy.optimizers.empty()) return;
  const std::string_view which = remedy.takes_all ? "all of the optimisers" : "any one of the optimisers";
  finding.details.push_back(text("the fault goes away without {} {}",
                                 remedy.optimizers.size() == 1 ? "the optimiser" : which,
                                 join(remedy.optimizers, ", ")));
}

// What is known to be wrong.
enum class Scope : uint8_t { kNodes, kRewrite, kOutput };

void blame(Trial& trial, const Mismatch& mismatch, const Finding& finding, Scope scope) {
  trial.blamed.insert_range(mismatch.part.nodes);
  if (finding.severity == Severity::kNote) return;
  trial.add_score(mismatch.value(), mismatch.comparison.worst_score);
  Trial::Blame& blame = trial.stands(finding) ? trial.standing : trial.accepted;
  blame.nodes.insert_range(mismatch.part.nodes);
  if (scope == Scope::kRewrite) blame.rewrites.insert_range(mismatch.part.nodes);
}

void file(Trial& trial, const Mismatch& mismatch, Scope scope, Finding finding, const Remedy& remedy) {
  const Value& value = mismatch.value();
  const bool is_of_nodes = scope != Scope::kOutput;
  const std::string& subject = value.name;
  finding.tensor = value.name;
  if (is_of_nodes) {
    finding.nodes = labels_of(mismatch.part.nodes);
    finding.sources = io::sources_of(mismatch.part.nodes);
    finding.is_one_of_outputs = value.producer()->outputs().size() > 1;
    blame(trial, mismatch, finding, scope);
  }
  if (trial.has_reported(subject, finding)) return;

  if (!mismatch.comparison.is_right()) {
    finding.details.insert_range(finding.details.begin(),
                                 evidence(mismatch.comparison, mismatch.expected, mismatch.got));
    finding.map = numerics::map_of(mismatch.expected, mismatch.got);
    std::string help;
    finding.explanations = explain(trial, mismatch, help);
    if (!help.empty()) finding.help = help;
  }
  add_remedy(trial, remedy, finding);
  if (is_of_nodes && finding.severity == Severity::kError && trial.injuries.size() < kMostEffects) {
    trial.injuries.push_back({trial.findings.size(), &value, mismatch.expected.values, mismatch.got});
  }
  write_reproducer(trial, mismatch, is_of_nodes ? steps_of(mismatch.part.nodes)[0]->label : subject,
                   *trial.report(subject, std::move(finding)));
}

Finding wrong_node(const Mismatch& mismatch) {
  if (mismatch.comparison.is_right()) return lost_precision(mismatch.part.nodes, mismatch.comparison);
  const bool has_several = mismatch.value().producer()->outputs().size() > 1;
  return {.rule = Rule::kWrongNode,
          .message = text("{} is wrong{}", subject_of(mismatch.part.nodes),
                          has_several ? text(" in \"{}\"", mismatch.value().name) : ""),
          .help = "it was judged on the engine's own inputs to it, so the fault is here and not upstream"};
}

}  // namespace

void report_node(Trial& trial, const Mismatch& mismatch, Alone alone) {
  Finding finding = wrong_node(mismatch);
  if (mismatch.part.nodes.size() > 1)
    finding.details.emplace_back("the engine gave no tensor between these nodes, so any of them may be at fault");
  if (alone == Alone::kRight) {
    finding.details.emplace_back(
        "cut out of the model it is right, so the fault depends on memory, timing or nodes far off");
  }
  const TensorMap none;
  file(trial, mismatch, Scope::kNodes, std::move(finding),
       alone == Alone::kWrong ? find_remedy(trial, Prober(trial, none, false), mismatch) : Remedy());
}

void report_rewrite(Trial& trial, const Culprit& culprit, bool is_latent) {
  const Mismatch& mismatch = culprit.mismatch;
  Finding finding = wrong_node(mismatch);
  if (mismatch.part.nodes.size() > 1 && !mismatch.comparison.is_right()) {
    finding = {.rule = Rule::kWrongRewrite,
               .message = text("{} is wrong when the engine fuses it", subject_of(mismatch.part.nodes)),
               .details = {"each node is right on its own"},
               .help =
                   "no setting of the engine was found to avoid it; making a tensor inside the group an output of the "
                   "model may"};
  }
  if (is_latent) {
    finding.rule = Rule::kLatentRewrite;
    finding.severity = Severity::kNote;
    finding.message = text("{} is wrong when it is cut out and fused, though not among its neighbours",
                           subject_of(mismatch.part.nodes));
  }
  file(trial, mismatch, Scope::kRewrite, std::move(finding), culprit.remedy);
}

void report_output(Trial& trial, const Mismatch& mismatch) {
  file(trial, mismatch, Scope::kOutput,
       {.rule = Rule::kWrongOutput,
        .message = text("the output \"{}\" is wrong when the model runs as it is deployed", mismatch.value().name),
        .details = {"no part of the model shows it when it is cut out"},
        .help = trial.engine.info().name == "ort" ? "try the engine without its graph optimiser: ort:level=none"
                                                  : "try the engine with less optimisation, or in float32"},
       {});
}

Finding lost_precision(const Group& group, const numerics::Comparison& comparison) {
  return {.rule = Rule::kLostPrecision,
          .severity = comparison.loss > numerics::kLossForError ? Severity::kError : Severity::kWarning,
          .nodes = labels_of(group),
          .message = text("{} is off by {:.2g}% of its result's size, through rounding that adds up", subject_of(group),
                          100 * comparison.loss),
          .details = {text("{} beyond ordinary rounding", counted(comparison.excused, "value")),
                      "a long sum of equal terms, or a variance taken in one pass beside a large mean, explains it"},
          .help = "sum in shorter stages or in a wider type, or subtract the mean first",
          .sources = io::sources_of(group)};
}

}  // namespace assay::verify
