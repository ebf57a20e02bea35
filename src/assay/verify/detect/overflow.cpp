#include "assay/verify/detect/overflow.h"

#include <cmath>

#include "assay/io/provenance.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/tensor/statistics.h"

namespace assay::verify {
namespace {

std::string_view storage_name(const Profile& profile, DType dtype) {
  for (const DType each : {DType::kFloat16, DType::kBfloat16}) {
    if (profile.storage_of(dtype).largest() == format_of(each).largest()) return name_of(each);
  }
  return name_of(dtype);
}

void check_value(const VerifyContext& context, Evidence& evidence, const Node& node, const Value& value,
                 const Tensor& content, const Tensor& got) {
  const Profile& profile = context.profile();
  if (content.dtype() != DType::kFloat32 || profile.storage == format_of(DType::kFloat32)) return;
  const Statistics s = statistics_of(content);
  const double extreme = -s.min > s.max ? s.min : s.max;
  if (std::isfinite(profile.storage.round(extreme))) return;
  const std::string fate = profile.saturates_at > 0
                               ? text("and the engine saturates at {:.0f}", profile.saturates_at)
                               : text("which becomes infinite beyond {:.5g}", profile.storage.largest());
  Finding finding{.rule = Rule::kOverflow,
                  .severity = Severity::kWarning,
                  .nodes = {node.label},
                  .message = text("the {} \"{}\" of {} overflows {}", is_constant(value) ? "constant" : "input",
                                  value.name, describe(node), storage_name(profile, content.dtype())),
                  .details = {text("it reaches about {:.3g}, {}", extreme, fate)},
                  .help = "use a smaller value if it is a mask, or keep this node in a wider type"};
  if (const int64_t nans = statistics_of(got).nans; nans > 0) {
    finding.details.push_back(text("the node's result is then NaN at {} of {}", nans, counted(got.size(), "value")));
  }
  finding.sources = io::sources_of(std::array{&node});
  finding.cause = text("{} reads {}", node.op_name(), extreme);
  evidence.add(value.name, std::move(finding));
}

}  // namespace

Finding overflow(const std::string& subject, int64_t count, const Tensor& got, const Profile& profile) {
  const Rounding rounding(profile, got.dtype());
  const bool of_floats = is_float(got.dtype());
  const double largest_sum = of_floats ? rounding.largest_sum : INT32_MAX;
  const bool only_in_sums = !of_floats || largest_sum < rounding.largest;
  const std::string_view what =
      largest_sum <= INT32_MAX ? "the true result, or a sum on the way to it," : "the true result";
  return {.rule = Rule::kOverflow,
          .severity = Severity::kWarning,
          .message =
              text("{} overflows {}", subject, only_in_sums ? "its accumulator" : storage_name(profile, got.dtype())),
          .details = {text("{} passes {:.5g} at {} of {}", what, only_in_sums ? largest_sum : rounding.largest, count,
                           counted(got.size(), "value"))},
          .help = got.dtype() == DType::kFloat32 && profile.keeps_in_half(got.dtype())
                      ? "the model asks for float32, and the engine has less range; rescale the values, or keep this "
                        "node off that device"
                      : "the model or its inputs are at fault, not the engine; rescale them, or use a wider type here"};
}

void check_storable(const VerifyContext& context, Evidence& evidence, const Node& node, const interp::Frame& frame,
                    const Tensor& got) {
  if (context.profile().has_integer_kernels && is_in_integer_kernel(node)) return;
  for (const Value* input : node.dependencies()) {
    if (is_constant(*input) || input->producer() == nullptr)
      check_value(context, evidence, node, *input, frame.get(*input).values, got);
  }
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
          .sources = io::sources_of(group),
          .cause = group.back()->op_name()};
}

Finding drifting_sum(const Group& group, const Explanation& drift) {
  return {.rule = Rule::kLostPrecision,
          .severity = Severity::kWarning,
          .nodes = labels_of(group),
          .message = text("{} loses small terms in the engine's 16-bit accumulator", subject_of(group)),
          .details = {drift.text},
          .help = "keep the node in float32, or have the engine add in float32",
          .sources = io::sources_of(group),
          .cause = group.back()->op_name()};
}

}  // namespace assay::verify
