// The study of operators that add up rows of terms.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/ops/compose.h"
#include "assay/probe/studies.h"
#include "assay/tensor/elements.h"

namespace assay::probe {
namespace {

using ops::with;
using Topic = Experiment::Topic;

constexpr int64_t kRows = 96;
constexpr int64_t kColumns = 16;

// Each third of the rows has one of these among terms of ±1, once with each sign. In any order of adding, a running sum
// then passes through it. Beside 512 a term of 1 is lost in bfloat16, and beside 4096 in float16 too.
constexpr std::array kLargeTerms{0.0, 512.0, 4096.0};

// An operator that sums kRows rows of its input, each perhaps with kColumns sets of weights.
struct Kernel {
  std::string title, op_type;
  Dims input, weights;  // The terms of a row lie together in the input.
  std::vector<Attribute> attributes;
  bool feeds_weights = false;

  [[nodiscard]] int64_t terms() const { return count_of(input) / kRows; }
};

// A stride of 2 keeps Winograd's algorithm out of it.
std::vector<Kernel> kernels() {
  return {{"MatMul with weights", "MatMul", {kRows, 256}, {256, kColumns}},
          {"MatMul of two inputs", "MatMul", {1, kRows, 256}, {1, 256, kColumns}, {}, true},
          {"Gemm", "Gemm", {kRows, 256}, {kColumns, 256}, {with("transB", 1)}},

          {"Conv 1x1", "Conv", {kRows, 256, 1, 1}, {kColumns, 256, 1, 1}},
          {"Conv 3x3", "Conv", {kRows, 32, 3, 3}, {kColumns, 32, 3, 3}, {with("strides", Dims{2, 2})}},
          {"depthwise Conv", "Conv", {1, kRows, 7, 7}, {kRows, 1, 7, 7}, {with("group", kRows)}},
          {"ReduceSum", "ReduceSum", {kRows, 256}},
          {"ReduceMean", "ReduceMean", {kRows, 256}},
          {"GlobalAveragePool", "GlobalAveragePool", {1, kRows, 16, 16}},
          {"AveragePool", "AveragePool", {1, kRows, 8, 8}, {}, {with("kernel_shape", Dims{8, 8})}}};
}

Experiment experiment_on(Topic topic, DType dtype, const Kernel& kernel, const std::vector<double>& terms,
                         const std::function<double(int64_t)>& weight_at) {
  Experiment made{topic, dtype, kernel.title, kernel.op_type, {{kernel.op_type, {"x", "w"}, kernel.attributes}}};
  made.inputs["x"] = tensor_of(dtype, kernel.input, terms);
  if (kernel.op_type.starts_with("Reduce")) {
    made.weights["w"] = tensor_of(DType::kInt64, {1}, Dims{1});
  } else if (kernel.weights.empty()) {
    made.steps[0].inputs.pop_back();
  } else {
    (kernel.feeds_weights ? made.inputs : made.weights)["w"] = filled(dtype, kernel.weights, weight_at);
  }

  return made;
}

std::vector<double> cancelling_terms(int64_t length, Random& random) {
  std::vector<double> terms;
  for (int64_t row = 0; row < kRows; ++row) {
    for (int64_t i = 0; i < length; ++i) terms.push_back(random.uniform() < 0.5 ? 1 : -1);
    const auto first = static_cast<int64_t>(random.next() % length);
    const auto second = (first + 1 + static_cast<int64_t>(random.next() % (length - 1))) % length;
    terms[row * length + first] = kLargeTerms.at(3 * row / kRows);
    terms[row * length + second] = -terms[row * length + first];
  }
  return terms;
}

// With one term in each row, no order of adding matters.
std::vector<double> lone_terms(int64_t length, double scale, Random& random) {
  std::vector<double> terms(kRows * length);
  for (int64_t row = 0; row < kRows; ++row)
    terms[row * length + static_cast<int64_t>(random.next() % length)] = scale * full_number(random);
  return terms;
}

// None if a plain sum is wrong, or if more is lost than the small terms are worth.
std::optional<FloatFormat> accumulator_in(const Experiment& sums) {
  const std::vector<double> right = numbers_of(sums.expected().values);
  const auto length = static_cast<double>(sums.inputs.at("x").size()) / kRows;
  const double term = sums.op_type.contains("Mean") || sums.op_type.contains("Average") ? 1 / length : 1;
  std::array<double, kLargeTerms.size()> lost{};
  for (size_t i = 0; i < right.size(); ++i) {
    const double error = std::abs(number_at(sums.result, static_cast<int64_t>(i)) - right[i]) / term;
    if (!(error <= length)) return std::nullopt;
    lost.at(lost.size() * i / right.size()) = std::max(lost.at(lost.size() * i / right.size()), error);
  }
  if (lost[0] >= 0.5) return std::nullopt;
  if (lost[1] >= 0.5) return format_of(DType::kBfloat16);
  return format_of(lost[2] >= 0.5 ? DType::kFloat16 : DType::kFloat32);
}

Profile with_family(Profile profile, const Experiment& experiment, const Arithmetic& own) {
  profile.families[{family_of(experiment.op_type).value_or(Family::kMatMul), experiment.dtype}] = own;
  return profile;
}

// The finest come first.
std::vector<Arithmetic> designs_with(const FloatFormat& accumulator, const Profile& profile) {
  std::vector<Arithmetic> designs;
  for (const FloatFormat& storage : {profile.storage, format_of(DType::kFloat16), format_of(DType::kBfloat16)}) {
    if (storage != profile.storage && storage.unit_roundoff() <= profile.storage.unit_roundoff()) continue;
    designs.push_back({storage, storage, accumulator});
    for (FloatFormat factors : {kTf32, format_of(DType::kFloat16), format_of(DType::kBfloat16)}) {
      if (factors.mantissa_bits >= storage.mantissa_bits) continue;
      for (const bool truncates : {storage.truncates, !storage.truncates}) {
        factors.truncates = truncates;
        if (storage == profile.storage || !truncates) designs.push_back({storage, factors, accumulator});
      }
    }
  }
  return designs;
}

const Experiment* on_same_kernel(const Experiments& experiments, Topic topic, const Experiment& other) {
  const std::vector<const Experiment*> all = results_on(experiments, topic, other.dtype);
  const auto found = std::ranges::find(all, other.kernel, &Experiment::kernel);
  return found != all.end() ? *found : nullptr;
}

// An engine may keep only its weights in 16 bits. It is then held to factors of that type.
std::optional<Arithmetic> narrow_weights_in(const Experiment& factors, const FloatFormat& accumulator,
                                            const Profile& profile) {
  if (!factors.weights.contains("w") || factors.weights.at("w").dtype() != DType::kFloat32 ||
      factors.share_imitated_by(profile) > kShareOfSameDesign)
    return std::nullopt;
  for (const auto [narrow, truncates] :
       std::views::cartesian_product(std::array{DType::kFloat16, DType::kBfloat16}, std::array{false, true})) {
    FloatFormat format = format_of(narrow);
    format.truncates = truncates;
    Experiment rounded = factors;
    const Tensor& weights = factors.weights.at("w");
    rounded.weights["w"] =
        filled(DType::kFloat32, weights.dims(), [&](int64_t i) { return format.round(number_at(weights, i)); });
    if (rounded.share_imitated_by(profile) > kShareOfSameDesign)
      return Arithmetic{profile.storage, format, accumulator};
  }
  return std::nullopt;
}

// Designs with as many bits differ only in their range, which the second experiment shows.
std::optional<Arithmetic> arithmetic_in(const Experiments& experiments, const Experiment& sums,
                                        const Profile& profile) {
  const std::optional<FloatFormat> accumulator = accumulator_in(sums);
  const Experiment* factors = on_same_kernel(experiments, Topic::kFactors, sums);
  const Experiment* range = on_same_kernel(experiments, Topic::kFactorRange, sums);
  if (!accumulator || factors == nullptr) return std::nullopt;
  std::optional<Arithmetic> best;
  std::pair best_shares(kShareOfSameDesign, 0.0);
  for (const Arithmetic& design : designs_with(*accumulator, profile)) {
    const Profile candidate = with_family(profile, sums, design);
    const std::pair shares(factors->share_imitated_by(candidate),
                           range != nullptr ? range->share_imitated_by(candidate) : 0);
    if (shares > best_shares) std::tie(best, best_shares) = std::pair(design, shares);
  }
  return best ? best : narrow_weights_in(*factors, *accumulator, profile);
}

// A norm's or a Softmax's sum cannot be read off its result. So a design is taken if long rows fit its error bars, and
// short rows, which show no accumulator, fit those of its storage alone.
std::optional<Arithmetic> arithmetic_of_rows(const Experiment& long_rows, const Experiment& short_rows,
                                             const Profile& profile) {
  const FloatFormat wide = Profile().accumulator;
  for (const Arithmetic& design : designs_with(wide, profile)) {
    const auto is_held = [&](double x) { return design.storage.round(x) == x; };
    if (design.factors != design.storage ||
        !short_rows.judged_by(with_family(profile, short_rows, design)).is_right() ||
        (design.storage != profile.storage && !std::ranges::all_of(numbers_of(long_rows.result), is_held)))
      continue;
    FloatFormat own = long_rows.dtype == DType::kFloat32 ? design.storage : format_of(long_rows.dtype);
    own.truncates = false;
    for (const FloatFormat& accumulator : {wide, own}) {
      const Arithmetic whole{design.storage, design.factors, accumulator};
      if (long_rows.judged_by(with_family(profile, long_rows, whole)).is_right()) return whole;
    }
  }
  return std::nullopt;
}

using Measured = std::map<std::pair<Family, DType>, Arithmetic>;

// A family is held to the coarsest of its kernels.
void note(const Experiment& experiment, const std::optional<Arithmetic>& found, Measured& measured) {
  const std::optional<Family> family = family_of(experiment.op_type);
  if (!found || !family) return;
  Arithmetic& own = measured.try_emplace({*family, experiment.dtype}, *found).first->second;
  for (const auto member : {&Arithmetic::storage, &Arithmetic::factors, &Arithmetic::accumulator})
    own.*member = std::ranges::max(own.*member, (*found).*member, {}, &FloatFormat::unit_roundoff);
}

// What matrix products and convolutions of float32 have in common holds for the whole profile.
void set_usual(const Measured& measured, Profile& profile) {
  const auto products = measured.find({Family::kMatMul, DType::kFloat32});
  const auto convolutions = measured.find({Family::kConv, DType::kFloat32});
  if (products == measured.end() || convolutions == measured.end()) return;
  const Arithmetic& one = products->second;
  const Arithmetic& other = convolutions->second;
  if (one.accumulator == other.accumulator) profile.accumulator = one.accumulator;
  if (one.factors == other.factors && one.storage == profile.storage &&
      one.factors.truncates == profile.storage.truncates)
    profile.factors = one.factors;
}

}  // namespace

void add_families(DType dtype, Experiments& experiments) {
  Random random(2);
  const auto one = [](int64_t) { return 1; };
  for (const Kernel& kernel : kernels()) {
    experiments.push_back(experiment_on(Topic::kSums, dtype, kernel, cancelling_terms(kernel.terms(), random), one));
    experiments.push_back(experiment_on(Topic::kFactors, dtype, kernel, lone_terms(kernel.terms(), 1, random),
                                        [&](int64_t) { return full_number(random); }));
    if (dtype != DType::kFloat32 || kernel.weights.empty()) continue;
    experiments.push_back(experiment_on(Topic::kFactorRange, dtype, kernel, lone_terms(kernel.terms(), 0x1p18, random),
                                        [&](int64_t) { return 0x1p-8 * full_number(random); }));
  }
  if (dtype == DType::kFloat32) {
    // A classifier's last layer has one row, and may have a kernel of its own.
    const Kernel one_row{"Gemm of one row", "Gemm", {1, kColumns}, {kRows * kColumns, kColumns}, {with("transB", 1)}};
    std::vector<double> terms(kColumns);
    terms[1] = full_number(random);
    experiments.push_back(
        experiment_on(Topic::kOneRow, dtype, one_row, terms, [&](int64_t) { return full_number(random); }));
    // A converter takes it for such a layer only with a bias, and drops one of zeros.
    experiments.back().steps[0].inputs.emplace_back("bias");
    experiments.back().weights["bias"] = filled(dtype, {kRows * kColumns}, [](int64_t) { return 0x1p-60; });
  }
  for (const int64_t length : {4096, 16}) {
    const auto normal = [&](double mean, double deviation) {
      return filled(dtype, {1, 8, length}, [&](int64_t) { return mean + deviation * random.normal(); });
    };
    const std::string rows = text(" of {} values", length);
    experiments.push_back(
        {Topic::kRows, dtype, "Softmax" + rows, "Softmax", {{"Softmax", {"x"}}}, {{"x", normal(0, 0.25)}}});
    experiments.push_back({Topic::kRows,
                           dtype,
                           "LayerNormalization" + rows,
                           "LayerNormalization",
                           {{"LayerNormalization", {"x", "gain"}}},
                           {{"x", normal(1, 1)}},
                           {{"gain", filled(dtype, {length}, one)}}});
  }
}

void read_families(const Experiments& experiments, Profile& profile) {
  Measured measured;
  for (const DType dtype : kProbedTypes) {
    for (const Experiment* sums : results_on(experiments, Topic::kSums, dtype))
      note(*sums, arithmetic_in(experiments, *sums, profile), measured);
    for (const Experiment* row : results_on(experiments, Topic::kOneRow, dtype))
      note(*row, narrow_weights_in(*row, profile.accumulator, profile), measured);
    const std::vector<const Experiment*> rows = results_on(experiments, Topic::kRows, dtype);
    for (const auto [long_rows, short_rows] : std::views::cartesian_product(rows, rows)) {
      if (long_rows->op_type == short_rows->op_type && long_rows->result.size() > short_rows->result.size())
        note(*long_rows, arithmetic_of_rows(*long_rows, *short_rows, profile), measured);
    }
  }
  set_usual(measured, profile);
  for (auto [key, own] : measured) {
    // Only products have factors, and those that keep all the bits of a float16 tensor leave it as it is.
    const bool has_factors = key.first == Family::kMatMul || key.first == Family::kConv;
    const auto keeps_halves = [](const FloatFormat& format) { return format.mantissa_bits >= kTf32.mantissa_bits; };
    if (own.storage == profile.storage &&
        (!has_factors || (key.second == DType::kFloat16 && keeps_halves(own.factors) && keeps_halves(profile.factors))))
      own.factors = profile.factors;
    if (own != profile.usual_arithmetic()) profile.families[key] = own;
  }
}

}  // namespace assay::probe
