#include "assay/diff/exported.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/inputs/samples.h"
#include "assay/interp/inference.h"
#include "assay/interp/reference.h"
#include "assay/interp/sampling.h"
#include "assay/io/model_file.h"
#include "assay/io/provenance.h"
#include "assay/io/tensor_file.h"
#include "assay/ir/functions.h"
#include "assay/ir/order.h"
#include "assay/numerics/baseline.h"
#include "assay/numerics/comparison.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"

namespace assay::diff {
namespace {

constexpr size_t kNoisyRunsOfExport = 4;
constexpr double kCloseToTorch = 4;

class ExportCheck {
 public:
  explicit ExportCheck(const ExportOptions& options) : options_(options), model_(io::load_model(options.model)) {
    put_in_order(model_);
    model_ = inline_functions(model_);
    std::vector<Finding> notes;
    feeds_ = inputs::find_samples(model_, {.path = options.inputs}).at(0).load(notes);
  }

  ExportReport report() {
    if (!baseline_.truth()) return stopped(baseline_.truth().error());
    if (!interp::draws_in(model_).empty()) return unjudged("the model draws random numbers, so no two runs agree");
    std::vector<std::string> lines;
    std::vector<size_t> different;
    TensorMap given;
    const io::TensorSet saved = io::load_tensors(options_.outputs).at(0);
    for (const auto& [name, tensor] : saved) given.emplace(name, tensor);
    for (const auto& [index, output] : model_.graph->outputs | std::views::enumerate) {
      const auto found = given.find(output->name);
      if (found == given.end()) return unjudged(text("PyTorch gives no tensor for the output \"{}\"", output->name));
      const std::string line = difference_at(index, found->second);
      if (line.empty()) continue;
      lines.push_back(text("output \"{}\": {}", output->name, line));
      different.push_back(index);
    }
    if (different.empty()) {
      report_.verdict = report_.findings.empty() ? Verdict::kOk : Verdict::kIncomplete;
      return report_;
    }
    Finding finding = first_difference(model_, feeds_, options_.trace, different);
    finding.details.append_range(lines);
    return {Verdict::kWrong, {finding}, report_.largest_error};
  }

 private:
  static ExportReport unjudged(const std::string& reason) {
    return {
        .findings = {
            {.rule = Rule::kOutputNotJudged,
             .severity = Severity::kWarning,
             .message = "the file could not be compared with PyTorch",
             .details = {reason},
             .help = "`assay.run` gives its outputs on an engine, and `assay.compare` their distance from PyTorch's"}}};
  }

  [[nodiscard]] ExportReport stopped(const Error& error) const {
    if (error.cause() == Cause::kUnsupported) return unjudged(text("the reference stops at {}", error.what()));
    if (error.cause() != Cause::kInvalidModel) throw Error(error);
    const std::vector<size_t> all(std::from_range, std::views::iota(size_t{0}, model_.graph->outputs.size()));
    Finding finding = first_difference(model_, feeds_, options_.trace, all);
    finding.details = {text("it cannot run on inputs that PyTorch takes: {}", error.what())};
    const interp::Inference inference(model_, interp::types_of(feeds_));
    for (const auto& conflict : inference.conflicts() | std::views::take(1)) {
      finding.nodes = {conflict.node->label};
      if (finding.sources.empty()) finding.sources = io::sources_of(std::array{conflict.node});
    }
    return {Verdict::kWrong, {finding}};
  }

  // Describes how an output differs, or is empty if rounding explains the difference.
  std::string difference_at(size_t index, const Tensor& theirs) {
    Estimate expected = baseline_.truth()->at(index);
    if (!expected.values.is_array() || theirs.dims() != expected.dims() ||
        is_float(theirs.dtype()) != is_float(expected.dtype))
      return text("it is {} in PyTorch, and {} in the file", theirs.type_text(), expected.rounded().type_text());
    const Tensor got = convert(theirs, expected.dtype);
    report_.largest_error = std::max(report_.largest_error, relative_distance(expected.values, got));
    const Rounding rounding(profile_, expected.dtype);
    if (numerics::is_close(got, expected.values, rounding, kCloseToTorch)) return {};
    interp::widen_by_last_rounding(expected, profile_);
    numerics::Comparison comparison;
    for (size_t run = 0; run < kNoisyRunsOfExport && (run == 0 || !comparison.is_right()); ++run) {
      baseline_.widen_by_noise(expected, index, run);
      comparison = numerics::compare(expected, got, rounding);
    }
    if (comparison.is_right()) {
      if (numerics::is_inconclusive(expected, got, expected.values))
        report_.findings = unjudged("rounding alone can change an output entirely").findings;
      return {};
    }
    const int64_t at = comparison.worst;
    const int digits = digits_to_tell(number_at(got, at), number_at(expected.values, at));
    return text("{} of {} values differ; at {} PyTorch has {}, and the file {}, where rounding explains {:.1g}",
                comparison.outside, got.size(), to_text(position_of(at, got.dims())), element_text(got, at, digits),
                element_text(expected.values, at, digits), kBar * comparison.worst_deviation);
  }

  const ExportOptions& options_;
  Model model_;
  TensorMap feeds_;
  Profile profile_;
  std::optional<numerics::Truth> truth_;
  numerics::Baseline baseline_{model_, feeds_, profile_, truth_};
  ExportReport report_;
};

}  // namespace

ExportReport check_export(const ExportOptions& options) { return ExportCheck(options).report(); }

}  // namespace assay::diff
