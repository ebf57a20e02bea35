#include "assay/bench/checker.h"

#include <algorithm>
#include <utility>

#include "assay/base/progress.h"
#include "assay/verify/verify.h"

namespace assay::bench {

const Row* Checker::verified_equivalent(const Row& row) const {
  const auto equivalent = std::ranges::find_if(judged_, [&](const Row& other) {
    return other.work == row.work &&
           (other.spec == row.spec ||
            (other.engine.library == row.engine.library && other.engine.device == row.engine.device &&
             other.engine.profile.name == row.engine.profile.name && other.outputs == row.outputs));
  });
  return equivalent != judged_.end() ? &*equivalent : nullptr;
}

void Checker::check(Row& row) {
  if (!row.is_timed() || row.check != Check::kNotVerified) return;
  const Row* equivalent = verified_equivalent(row);
  if (equivalent == nullptr) {
    const Progress progress("verifying " + row.spec);
    constexpr std::array kChecks{Check::kOk, Check::kIncomplete, Check::kWrong};
    verify::Run run = verify::verify({.model = row.work->path,
                                      .engines = {row.spec},
                                      .inputs = row.work->inputs,
                                      .limits = limits_,
                                      .reproducers = ""},
                                     row.work->model)
                          .runs.at(0);
    std::erase_if(run.findings, [](const Finding& finding) { return finding.severity == Severity::kNote; });
    equivalent =
        &judged_.emplace_back(Row{Setup(row), row.engine, kChecks.at(std::to_underlying(run.verdict)), run.findings});
    judged_.back().outputs = row.outputs;
  }
  row.check = equivalent->check;
  for (const Finding& finding : equivalent->findings) {
    if (!std::ranges::contains(row.findings, finding.message, &Finding::message)) row.findings.push_back(finding);
  }
}

}  // namespace assay::bench
