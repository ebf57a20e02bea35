#include "assay/advise/quality.h"

#include "assay/engines/catalogue.h"

namespace assay::advise {
namespace {

metrics::QualityOptions with_preparation(const Options& options) {
  metrics::QualityOptions quality = options.quality;
  quality.data.inputs = options.inputs;
  quality.data.inputs.path = options.quality.data.inputs.path;
  return quality;
}

}  // namespace

QualityCheck::QualityCheck(const Options& options, const Model& model, std::vector<Finding>& findings)
    : engine_(engines::open({engines::default_engine().name}, {})),
      budget_(model, *engine_, with_preparation(options), findings),
      judge_(*engine_, model, budget_.examples, budget_.criteria) {}

const metrics::Accuracy& QualityCheck::of(const bench::Row& row) {
  if (!measured_.contains(row.spec)) {
    const auto engine = engines::open(engines::Spec::parse(row.spec), {});
    measured_[row.spec] = judge_.accuracy_of(*engine->load(judge_.model()));
  }
  return measured_.at(row.spec);
}

}  // namespace assay::advise
