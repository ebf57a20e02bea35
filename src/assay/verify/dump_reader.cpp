#include "assay/verify/dump_reader.h"

#include <algorithm>
#include <cmath>

#include "assay/base/written.h"
#include "assay/engines/dump/dump.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"
#include "assay/verify/part_judge.h"

namespace assay::verify {
namespace {

using engines::StorageLayout;
using kernels::combine;
using kernels::Vec;

// Correlations with the right values. Above the first a reading is plainly the right one. Another form is likely above
// the second, or where the node is wrong too, above the third on enough values to rule out chance.
constexpr double kPlain = 0.9;
constexpr double kLikely = 0.98;
constexpr double kLikelyOnMany = 0.6;
constexpr int64_t kMany = 200;

constexpr int64_t kFewestPlaces = 12;
constexpr int64_t kMostPlaces = 4096;
constexpr int64_t kMostPadding = 64;
constexpr size_t kMostLines = 4;

// right ≈ scale·(stored − zero)
struct Fit {
  double correlation = 0, scale = 1, zero = 0;
};

// None where too few of the right values differ to tell.
std::optional<Fit> fit_of(const Tensor& stored, const Tensor& right) {
  std::vector<std::pair<double, double>> pairs;
  for (const int64_t i : spread_indices(right.size(), kMostPlaces)) {
    const double x = number_at(stored, i);
    const double y = number_at(right, i);
    const bool may_be_clipped =
        !is_float(stored.dtype()) && (x == lowest_of(stored.dtype()) || x == highest_of(stored.dtype()));
    if (std::isfinite(y) && !may_be_clipped) pairs.emplace_back(std::isfinite(x) ? x : 0, y);
  }
  if (std::ssize(pairs) < kFewestPlaces) return std::nullopt;
  const auto mean = [&](const auto& of) {
    return std::ranges::fold_left(pairs, 0.0, [&](double sum, const auto& p) { return sum + of(p.first, p.second); }) /
           static_cast<double>(pairs.size());
  };
  const double mx = mean([](double x, double) { return x; });
  const double my = mean([](double, double y) { return y; });
  const double xx = mean([&](double x, double) { return (x - mx) * (x - mx); });
  const double yy = mean([&](double, double y) { return (y - my) * (y - my); });
  const double xy = mean([&](double x, double y) { return (x - mx) * (y - my); });
  if (yy <= 1e-12 * my * my) return std::nullopt;
  return xx > 0 ? Fit{xy / std::sqrt(xx * yy), xy / xx, mx - my * xx / xy} : Fit();
}

// Forms in which a tensor of `dims` has the shape of `stored`, or for a flat one its size.
std::vector<StorageLayout> forms_for(const Tensor& stored, const Dims& dims) {
  std::vector<std::string> layouts{""};
  if (dims.size() > 2) layouts.emplace_back(dims.size() == 4 ? "NHWC" : "channels-last");
  if (dims.size() == 4) layouts.append_range(std::array{"NCHW4c", "NCHW8c", "NCHW16c", "NCHW32c"});
  std::vector<StorageLayout> forms;
  for (const std::string& layout : layouts) {
    StorageLayout form{.layout = layout};
    const Dims plain = engines::stored_dims(dims, form);
    if (stored.rank() == std::ssize(plain) && std::ranges::equal(stored.dims(), plain, std::greater_equal{})) {
      if (stored.dims() != plain) form.shape = stored.dims();
      forms.push_back(form);
    }
    for (; stored.rank() == 1 && form.align_channels <= kMostPadding; form.align_channels *= 2) {
      if (count_of(engines::stored_dims(dims, form)) != stored.size()) continue;
      forms.push_back(form);
      break;
    }
  }
  return forms;
}

std::optional<StorageLayout> likely_form(const engines::Dump& dump, const std::string& name, const Estimate& expected,
                                         double plain) {
  std::vector<DType> types{expected.dtype};
  if (dump.is_raw(name) && is_float(expected.dtype)) {
    types.append_range(std::array{DType::kFloat32, DType::kFloat16, DType::kBfloat16, DType::kInt8, DType::kUint8,
                                  DType::kInt16, DType::kFloat64});
  }
  std::optional<StorageLayout> best;
  double best_correlation = expected.values.size() >= kMany && plain < kLikelyOnMany / 2 ? kLikelyOnMany : kLikely;
  for (const DType type : types) {
    const Tensor stored = dump.read_stored(name, type);
    if (!is_numeric(stored.dtype())) continue;
    for (StorageLayout form : forms_for(stored, expected.dims())) {
      const Tensor arranged =
          engines::from_stored(stored, form, Type::tensor(stored.dtype(), shape_of(expected.dims()))).tensor;
      const Fit fit = fit_of(arranged, expected.values).value_or(Fit());
      if (fit.correlation <= best_correlation) continue;
      best_correlation = fit.correlation;
      if (stored.dtype() != expected.dtype) form.dtype = stored.dtype();
      if (is_float(expected.dtype) && !is_float(stored.dtype())) {
        form.scale = {parse_number(text("{:.5g}", fit.scale)).value_or(fit.scale)};
        form.zero_point = {std::round(fit.zero) + 0.0};
      }
      best = form;
    }
  }
  return best;
}

std::string in_words(const StorageLayout& form) {
  std::vector<std::string> parts;
  if (!form.layout.empty()) parts.push_back(form.layout.ends_with('c') ? form.layout : "channels-last (NHWC)");
  if (form.shape) parts.push_back("padded to " + to_text(*form.shape));
  if (form.align_channels > 1) parts.push_back(text("padded to a multiple of {} channels", form.align_channels));
  if (form.dtype != DType::kUndefined) parts.emplace_back(name_of(form.dtype));
  if (!form.scale.empty())
    parts.push_back(text("with a scale near {} and the zero point {}", form.scale[0], form.zero_point[0]));
  return parts.empty() ? "laid out as the model has it" : join(parts, ", ");
}

}  // namespace

engines::Recorded DumpReader::read(const Value& value, const Estimate& expected) {
  if (!expected) return trial_.dump->read(value.name, trial_.declared_type(value));
  if (!expected.values.is_array()) return {};
  const Type type = Type::tensor(expected.dtype, shape_of(expected.dims()));
  engines::Recorded recorded = trial_.dump->read(value.name, type);
  const Tensor& got = recorded.tensor;
  if (!got || !is_numeric(expected.dtype) || expected.objection) return recorded;
  const bool has_type = got.dtype() == expected.dtype && got.dims() == expected.dims();
  const double plain = has_type ? fit_of(got, expected.values).value_or(Fit{1}).correlation : 0;
  if (plain > kPlain) return recorded;

  if (const std::optional<StorageLayout> form = likely_form(*trial_.dump, value.name, expected, plain)) {
    lines_.push_back(text("\"{}\" seems to be {}", value.name, in_words(*form)));
    guesses_[value.name] = *form;
    const DType raw = form->dtype != DType::kUndefined ? form->dtype : expected.dtype;
    return {engines::from_stored(trial_.dump->read_stored(value.name, raw), *form, type).tensor};
  }
  // A file that has no shape, or integers that have no scale, say nothing about the chip.
  const bool is_raw = trial_.dump->is_raw(value.name);
  if (has_type || (!is_guessing() && !is_raw && (!is_float(expected.dtype) || is_float(got.dtype())))) return recorded;
  lines_.push_back(text("\"{}\" is saved as {}, in no form that was tried for {}", value.name,
                        is_raw ? counted(static_cast<int64_t>(got.bytes().size()), "byte") : got.type_text(),
                        type.to_text()));
  return {};
}

Estimate DumpReader::input(const Value& value, const Tensor& given) {
  Estimate expected(given);
  const engines::Recorded recorded = read(value, expected);
  if (!recorded.tensor || is_guessing()) return expected;
  // A device may hold the same integers in another type.
  if (is_integer(recorded.tensor.dtype()) && is_integer(given.dtype()) && recorded.tensor.dims() == given.dims() &&
      numbers_of(recorded.tensor) == numbers_of(given))
    return expected;
  Estimate stored = ops::RoundingMode{ops::RoundingMode::Kind::kBars, &trial_.profile()}.admit(expected);
  if (recorded.grid) stored = on_grid(stored, *recorded.grid, trial_.profile());
  const numerics::Comparison comparison = numerics::compare(stored, recorded.tensor, trial_.rounding(stored));
  if (!comparison.is_right()) {
    trial_.report(
        value.name,
        {.rule = Rule::kInputDiffers,
         .tensor = value.name,
         .message = text("the dump's input \"{}\" is not the one that was given", value.name),
         .details = comparison.has_wrong_type ? std::vector{text("it is {} there, and {} was given",
                                                                 recorded.tensor.type_text(), given.type_text())}
                                              : evidence(comparison, stored, recorded.tensor),
         .help = "check the program that prepares the device's input; without --inputs the dump is judged on its own"});
  }
  return comparison.has_wrong_type ? expected : going_on_from(recorded, expected, comparison.is_right());
}

void DumpReader::finish() {
  if (lines_.empty()) return;
  Finding finding{
      .rule = Rule::kDumpLayout,
      .severity = Severity::kWarning,
      .message = text("{} of the dump could not be judged in the form given", counted(std::ssize(lines_), "tensor")),
      .details = lines_,
      .help = "say how they are stored in a mapping file, given as dump:path=PATH,mapping=FILE"};
  if (lines_.size() > kMostLines) {
    finding.details.resize(kMostLines);
    finding.details.push_back(text("and {} more", lines_.size() - kMostLines));
  }
  if (!guesses_.empty() && !trial_.setup.reproducers.empty()) {
    engines::Mapping mapping = trial_.dump->mapping();
    for (auto [name, form] : guesses_) {
      form.file = mapping.tensors[name].file;
      mapping.tensors[name] = form;
    }
    try {
      const Path file = fresh_own_file(trial_.setup.reproducers, "suggested_mapping", ".toml", trial_.taken_folders);
      std::error_code ignored;
      std::filesystem::create_directories(trial_.setup.reproducers, ignored);
      write_file(file, mapping.to_toml());
      const bool has_scales =
          std::ranges::any_of(guesses_, [](const auto& entry) { return !entry.second.scale.empty(); });
      finding.help = text("if that is so, {}use --engine {}", has_scales ? "put in the exact scales and " : "",
                          trial_.setup.spec.with_option("mapping=" + file.string()));
    } catch (const Error& error) {
      finding.details.push_back(text("no mapping was written: {}", error.what()));
    }
  }
  trial_.report("", std::move(finding));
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
