#include "assay/verify/report/findings.h"

#include "assay/engines/descriptor.h"
#include "assay/io/provenance.h"
#include "assay/numerics/error_map.h"
#include "assay/verify/detect/overflow.h"

namespace assay::verify {
namespace {

void add_words(const VerifyContext& context, const WrongResult& wrong, Finding& finding) {
  const Mismatch& mismatch = wrong.mismatch;
  const Group& nodes = mismatch.part.nodes;
  if (finding.rule == Rule::kWrongOutput) {
    finding.message = text("the output \"{}\" is wrong when the model runs as it is deployed", finding.tensor);
    finding.details = {"no part of the model shows it when it is cut out"};
    const std::string& off = engines::descriptor_of(context.engine().name).optimizer_off;
    finding.help = off.empty()
                       ? "try the engine with less optimisation, or in float32"
                       : text("try the engine without its graph optimiser: {}", context.setup.spec.with_option(off));
    return;
  }
  if (mismatch.comparison.is_right()) {
    const Finding loss = lost_precision(nodes, mismatch.comparison);
    std::tie(finding.message, finding.details, finding.help) = std::tie(loss.message, loss.details, loss.help);
  } else if (wrong.scope != WrongResult::Scope::kNodes && nodes.size() > 1) {
    finding.message = text("{} is wrong when the engine fuses it", subject_of(nodes));
    finding.details = {"each node is right on its own"};
    finding.help =
        "no setting of the engine was found to avoid it; making a tensor inside the group an output of the model may";
  } else {
    const std::string where = finding.is_one_of_outputs ? text(" in \"{}\"", finding.tensor) : "";
    finding.message = text("{} is wrong{}", subject_of(nodes), where);
    finding.help = "it was judged on the engine's own inputs to it, so the fault is here and not upstream";
  }
  if (wrong.scope == WrongResult::Scope::kLatentFusion)
    finding.message =
        text("{} is wrong when it is cut out and fused, though not among its neighbours", subject_of(nodes));
  if (wrong.scope == WrongResult::Scope::kNodes && nodes.size() > 1)
    finding.details.emplace_back("the engine gave no tensor between these nodes, so any of them may be at fault");
  if (wrong.alone == WrongResult::Alone::kRight)
    finding.details.emplace_back(
        "cut out of the model it is right, so the fault depends on memory, timing or nodes far off");
  finding.sources = io::sources_of(nodes);
}

void add_remedy(const VerifyContext& context, const Remedy& remedy, Finding& finding) {
  if (remedy.setting.option.empty()) return;
  if (remedy.setting.meaning) finding.explanations = {*remedy.setting.meaning};
  finding.optimizers = remedy.optimizers;
  finding.workaround = context.setup.spec.with_option(remedy.setting.option);
  finding.help = text("--engine {} works around it", finding.workaround);
  if (remedy.optimizers.empty()) return;
  const std::string_view which = remedy.takes_all ? "all of the optimisers" : "any one of the optimisers";
  finding.details.push_back(text("the fault goes away without {} {}",
                                 remedy.optimizers.size() == 1 ? "the optimiser" : which,
                                 join(remedy.optimizers, ", ")));
}

}  // namespace

Finding finding_for(const VerifyContext& context, const WrongResult& wrong, const Hypotheses& hypotheses,
                    const Remedy& remedy, const std::string& usual_help) {
  const Mismatch& mismatch = wrong.mismatch;
  Finding finding = wrong.identity();
  add_words(context, wrong, finding);
  if (!mismatch.comparison.is_right()) {
    finding.details.insert_range(finding.details.begin(),
                                 numerics::evidence(mismatch.comparison, mismatch.expected, mismatch.got));
    finding.map = numerics::map_of(mismatch.expected, mismatch.got);
    finding.explanations = hypotheses.fits;
    if (!usual_help.empty()) finding.help = usual_help;
    if (!hypotheses.help.empty()) finding.help = hypotheses.help;
  }
  add_remedy(context, remedy, finding);
  return finding;
}

}  // namespace assay::verify
