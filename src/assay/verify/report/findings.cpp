#include "assay/verify/report/findings.h"

#include <ranges>

#include "assay/engines/descriptor.h"
#include "assay/io/provenance.h"
#include "assay/ir/labels.h"
#include "assay/numerics/error_map.h"
#include "assay/tensor/elements.h"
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
  if (const std::optional<Explanation>& meaning = remedy.setting.meaning) {
    // To know which part of an engine is at fault is not yet to know what it does.
    if (meaning->kind != "converter" && meaning->kind != "runtime") finding.explanations.clear();
    finding.explanations.push_back(*meaning);
  }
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
  if (!remedy.plain_kernels.empty() && remedy.setting.option.empty()) {
    const std::string same = text("the fault is the same with {}", remedy.plain_kernels);
    if (finding.rule == Rule::kWrongNode) {
      finding.details.push_back(same + ", so it lies in the converter or in the runtime's plainest kernel");
    } else {
      finding.explanations.push_back(
          {"converter", same + ", where the runtime fuses nothing, so the converter is at fault"});
    }
  }
  add_remedy(context, remedy, finding);
  return finding;
}

Finding finding_for(const VerifyContext& context, const TracedFailure& traced) {
  Group nodes = traced.part.nodes;
  const std::string subject =
      subject_of(nodes) + (traced.alike.empty() ? "" : text(" and {} more like it", traced.alike.size()));
  nodes.append_range(traced.alike);
  Finding finding = traced.failure.finding();
  finding.nodes = labels_of(nodes);
  finding.sources = io::sources_of(nodes);
  if (traced.failure.kind() != engines::EngineFailure::Kind::kRefusal) {
    finding.message = text("on {}, {}", subject, finding.message);
  } else if (!traced.remedy.setting.option.empty() || traced.runs_one_by_one) {
    finding.details.insert(finding.details.begin(), finding.message);
    finding.rule = Rule::kEngineFailure;
    finding.severity = Severity::kError;
    finding.message = text("the engine fails on {}, which is valid", subject);
    finding.help =
        "no setting of the engine was found to avoid it; making a tensor inside the group an output of the model may";
  } else {
    finding.details.insert(finding.details.begin(), finding.message);
    finding.message = text("the engine does not take {}", subject);
    finding.help = "write it with other operators or types, or try another version of the engine";
  }
  if (traced.runs_one_by_one) finding.details.emplace_back("each node runs on its own");
  add_remedy(context, traced.remedy, finding);
  return finding;
}

Finding finding_for(const VerifyContext& context, const UnsteadyResult& unsteady) {
  const bool is_history = unsteady.cause == UnsteadyResult::Cause::kHistory;
  const std::vector<const Value*>& outputs = unsteady.part.outputs;
  Finding finding{.rule = is_history ? Rule::kDependsOnHistory : Rule::kRace,
                  .nodes = labels_of(unsteady.part.nodes),
                  .tensor = unsteady.output < outputs.size() ? outputs[unsteady.output]->name : "",
                  .help = is_history ? "load the model anew for each run, and tell the engine's makers"
                                     : "no setting of the engine was found that keeps it steady; tell its makers",
                  .sources = io::sources_of(unsteady.part.nodes)};
  const std::string subject =
      unsteady.is_traced ? subject_of(unsteady.part.nodes) : text("the output \"{}\"", finding.tensor);
  finding.message =
      is_history ? text("{} depends on the run before", subject) : text("{} varies between equal runs", subject);

  const Tensor& one = unsteady.one;
  const Tensor& other = unsteady.other;
  std::array values{one.type_text(), other.type_text()};
  std::string place;
  if (values[0] == values[1] && is_numeric(one.dtype()) && one.size() > 0) {
    const int64_t at = std::ranges::max(std::views::iota(int64_t{0}, one.size()), {}, [&](int64_t i) {
      const double gap = std::abs(number_at(one, i) - number_at(other, i));
      if (std::isnan(number_at(one, i)) != std::isnan(number_at(other, i))) return double{INFINITY};
      return std::isnan(gap) ? 0 : gap;
    });
    const int digits = is_float(one.dtype()) ? digits_to_tell(number_at(one, at), number_at(other, at)) : 17;
    values = {element_text(one, at, digits), element_text(other, at, digits)};
    place = text("at {} ", to_text(position_of(at, one.dims())));
  }
  finding.details.push_back(
      is_history ? text("{}a fresh session gives {}, and one that has run before {}", place, values[0], values[1])
                 : text("{}one run gives {}, and another {}", place, values[0], values[1]));
  if (!unsteady.is_traced) finding.details.emplace_back("it could not be traced to any node of the model");
  add_remedy(context, unsteady.remedy, finding);
  if (!finding.workaround.empty()) finding.help += text("; it held in {}", counted(unsteady.repeats, "run"));
  return finding;
}

}  // namespace assay::verify
