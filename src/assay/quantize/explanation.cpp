#include <algorithm>
#include <cmath>
#include <utility>

#include "assay/quantize/quantize.h"

// Puts the measured drops into words.
namespace assay::quantize {

void explain_accuracy(Report& report) {
  const Accuracy& accuracy = report.accuracy;
  if (!report.meets_budget) {
    const Figure& worst = accuracy.worst();
    report.findings.push_back(
        {.rule = Rule::kOverBudget,
         .message = text("no quantised model keeps the drop within {}, so none was written",
                         drop_text(worst.budget, worst.metric)),
         .details = {text("with all {} quantised there is {}", counted(std::ssize(report.sensitive), "node"),
                          drop_sentence(report.plain.worst())),
                     text("with {}, {} is {}", report.quantized.size(),
                          report.is_held_out ? "which passed on the samples of the search, on the held-out ones there"
                                             : "the best that was found, there",
                          drop_sentence(worst))},
         .help = text("{}raise --max-drop, or try --mode int8-weights, or `assay convert --to fp16`",
                      report.is_held_out ? "give more samples, " : "")});
    return;
  }
  if (!report.is_held_out) {
    report.findings.push_back(
        {.rule = Rule::kNotHeldOut,
         .severity = Severity::kWarning,
         .message = "no sample could be held out, so the drop is that on the samples that shaped the model",
         .help = "the true drop may be larger; give more samples, or other ones with --holdout"});
    return;
  }
  std::vector<Figure> figures{accuracy.main};
  figures.append_range(accuracy.heads);
  const auto unsure = std::ranges::find_if(figures, [](const Figure& figure) { return figure.high() > figure.budget; });
  if (unsure == figures.end()) return;
  report.findings.push_back(
      {.rule = Rule::kUncertainDrop,
       .severity = Severity::kWarning,
       .message = text("{} cannot show that the true drop is within {}", counted(accuracy.samples, "held-out sample"),
                       drop_text(unsure->budget, unsure->metric)),
       .details = {"they show " + drop_sentence(*unsure)},
       .help = "measure on more, or lower --max-drop"});
}

}  // namespace assay::quantize
