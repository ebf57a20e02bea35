#include "assay/verify/detect/dump_taps.h"

#include <algorithm>
#include <cmath>

#include "assay/base/written.h"
#include "assay/engines/dump/dump.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/elements.h"
#include "assay/verify/part_judge.h"

namespace assay::verify {
namespace {

using kernels::combine;
using kernels::Vec;

}  // namespace

engines::Recorded DumpTaps::take(const Value& value, const Estimate& expected) {
  if (!expected) return context_.dump->read(value.name, context_.declared_type(value));
  if (!expected.values.is_array()) return {};
  const Type type = Type::tensor(expected.dtype, shape_of(expected.dims()));
  engines::Recorded recorded = context_.dump->read(value.name, type);
  const Tensor& got = recorded.tensor;
  if (!got || !is_numeric(expected.dtype) || expected.objection) return recorded;
  const bool has_type = got.dtype() == expected.dtype && got.dims() == expected.dims();
  const bool is_raw = context_.dump->is_raw(value.name);
  if (got.size() > 0 && expected.values.size() > 0) {
    const engines::Fingerprint print(expected.dtype, expected.values);
    const engines::SavedTensor as_read(got, false, {.shape = got.dims()});
    const std::vector<engines::Reading> own = has_type ? as_read.readings_as(print) : std::vector<engines::Reading>();
    if (!own.empty() && own[0].distance < engines::kPlainDistance) return recorded;
    const engines::SavedTensor saved(context_.dump->read_stored(value.name, DType::kUint8), is_raw);
    const std::vector<engines::Reading> others = saved.readings_as(print);
    if (!others.empty() && others[0].distance < std::min(engines::kPlainDistance,
                                                         engines::distance_beyond_chance(expected.values.size()))) {
      const std::string words = in_words(others[0].form, expected.dtype);
      lines_.push_back(
          text("\"{}\" seems to be {}", value.name, words.empty() ? "laid out as the model has it" : words));
      guesses_[value.name] = others[0].form;
      return {saved.read(others[0].form, type).tensor};
    }
  }
  // A file that has no shape, or integers that have no scale, say nothing about the chip.
  if (has_type || (!is_guessing() && !is_raw && (!is_float(expected.dtype) || is_float(got.dtype())))) return recorded;
  lines_.push_back(text("\"{}\" is saved as {}, in no form that was tried for {}", value.name,
                        is_raw ? counted(static_cast<int64_t>(got.bytes().size()), "byte") : got.type_text(),
                        type.to_text()));
  return {};
}

Estimate DumpTaps::input(const Value& value, const Tensor& given) {
  Estimate expected(given);
  const engines::Recorded recorded = take(value, expected);
  if (!recorded.tensor || is_guessing()) return expected;
  // A device may hold the same integers in another type.
  if (is_integer(recorded.tensor.dtype()) && is_integer(given.dtype()) && recorded.tensor.dims() == given.dims() &&
      numbers_of(recorded.tensor) == numbers_of(given))
    return expected;
  Estimate stored = ops::RoundingMode{ops::RoundingMode::Kind::kBars, &context_.profile()}.admit(expected);
  if (recorded.grid) stored = on_grid(stored, *recorded.grid, context_.profile());
  const numerics::Comparison comparison = numerics::compare(stored, recorded.tensor, context_.rounding(stored));
  if (!comparison.is_right()) {
    evidence_.add(
        value.name,
        {.rule = Rule::kInputDiffers,
         .tensor = value.name,
         .message = text("the dump's input \"{}\" is not the one that was given", value.name),
         .details = comparison.has_wrong_type ? std::vector{text("it is {} there, and {} was given",
                                                                 recorded.tensor.type_text(), given.type_text())}
                                              : numerics::evidence(comparison, stored, recorded.tensor),
         .help = "check the program that prepares the device's input; without --inputs the dump is judged on its own"});
  }
  return comparison.has_wrong_type ? expected : going_on_from(recorded, expected, comparison.is_right());
}

void DumpTaps::offer_mapping(Finding& finding) const {
  if (reproducers_.folder.empty()) return;
  engines::Mapping mapping = context_.dump->mapping();
  for (auto [name, form] : guesses_) {
    form.file = mapping.tensors[name].file;
    mapping.tensors[name] = form;
  }
  try {
    const Path file = fresh_own_file(reproducers_.folder, "suggested_mapping", ".toml", reproducers_.taken);
    std::error_code ignored;
    std::filesystem::create_directories(reproducers_.folder, ignored);
    write_file(file, mapping.to_toml());
    const bool has_scales =
        std::ranges::any_of(guesses_, [](const auto& entry) { return !entry.second.scale.empty(); });
    const std::string engine = context_.setup.spec.with_option("mapping=" + file.string());
    finding.help =
        guesses_.empty()
            ? text("check {}; once you have corrected it, use --engine {}", file.string(), engine)
            : text("if that is so, {}use --engine {}", has_scales ? "put in the exact scales and " : "", engine);
  } catch (const Error& error) {
    finding.details.push_back(text("no mapping was written: {}", error.what()));
  }
}

void DumpTaps::finish() {
  if (std::optional<Finding> matched = context_.dump->matched()) {
    if (guesses_.empty()) offer_mapping(*matched);
    evidence_.add("", *std::move(matched));
  }
  if (const std::optional<Finding>& unused = context_.dump->unused()) evidence_.add("", *unused);
  if (lines_.empty()) return;
  Finding finding{
      .rule = Rule::kDumpLayout,
      .severity = Severity::kWarning,
      .message = text("{} of the dump could not be judged in the form given", counted(std::ssize(lines_), "tensor")),
      .details = engines::first_lines_of(lines_),
      .help = "say how they are stored in a mapping file, given as dump:path=PATH,mapping=FILE"};

  if (!guesses_.empty()) offer_mapping(finding);
  evidence_.add("", std::move(finding));
}

Estimate going_on_from(const engines::Recorded& recorded, const Estimate& expected, bool is_right) {
  Estimate next(recorded.tensor);
  if (!recorded.grid) return next;
  next.variance = is_right && expected
                      ? combine(expected.values, recorded.tensor,
                                [](const Vec& y, const Vec& e) { return add_square(0, 1, y - e); })
                      : combine(recorded.grid->step, recorded.grid->step,
                                [](const Vec& step, const Vec&) { return add_square(0, 1.0 / 12, step); });
  return next;
}

}  // namespace assay::verify
