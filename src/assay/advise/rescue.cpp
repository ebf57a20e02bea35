#include "assay/advise/rescue.h"

#include <algorithm>

#include "assay/base/progress.h"
#include "assay/repair/repair.h"
#include "assay/verify/verify.h"

namespace assay::advise {

Rescue rescue_for(const bench::Row& row) {
  const Progress progress("looking for a way to make " + row.spec + " right");
  const bench::Workload& work = *row.work;
  const verify::Run run =
      verify::verify({.model = work.path, .engines = {row.spec}, .inputs = work.inputs, .reproducers = ""}, work.model)
          .runs.at(0);
  Rescue rescue;
  const auto avoided = std::ranges::find_if(run.findings, [](const Finding& finding) {
    return finding.severity == Severity::kError && !finding.workaround.empty();
  });
  if (avoided != run.findings.end()) rescue.workaround = avoided->workaround;
  if (!repair::may_help(run)) return rescue;
  repair::Report report;
  rescue.repaired =
      repair::repaired({.model = work.path, .engines = {row.spec}, .inputs = work.inputs}, work.model, report);
  if (report.repairs.empty()) rescue.repaired.reset();
  return rescue;
}

}  // namespace assay::advise
