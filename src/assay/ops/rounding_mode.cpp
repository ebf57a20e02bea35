#include "assay/ops/rounding_mode.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "assay/ir/graph.h"
#include "assay/kernels/vec.h"
#include "assay/tensor/statistics.h"

namespace assay::ops {
namespace {

using kernels::Vec;

// A piece of noise is a window of this table, at a random place.
std::span<const double> normal_numbers() {
  static const std::vector<double> kTable = [] {
    std::vector<double> table(32 * kernels::kPiece);
    std::ranges::generate(table, [random = Random(0)]() mutable { return random.normal(); });
    return table;
  }();
  return kTable;
}

Tensor with_noise(const Estimate& x, uint64_t seed) {
  Tensor noisy = Tensor::uninitialized(DType::kFloat64, x.dims());
  kernels::for_each_piece(x.values.size(), [&](int64_t begin, int64_t size) {
    const std::span<const double> table = normal_numbers();
    const Vec draws = Vec::view(table.subspan(Random(seed + begin).next() % (table.size() - size), size));
    const Vec value = Vec::read(x.values, begin, size);
    const Vec noise = draws * sqrt(Vec::read(x.variance, begin, size)) * RoundingMode::kAmplitude;
    // Whole numbers are spared: they are sizes, masks and zeros, which engines get exactly.
    select(less(equal(value, floor(value)), is_finite(noise)), value + noise, value).write_to(noisy, begin, size);
  });
  return noisy;
}

// Whether the engine keeps this float32 tensor in a narrower type.
bool narrows(const Profile* profile, const Estimate& x) {
  return profile != nullptr && x.values.dtype() == DType::kFloat32 && x.dtype == DType::kFloat32 &&
         (profile->storage != format_of(DType::kFloat32) || profile->flushes);
}

Vec as_stored(const Vec& x, const Profile& profile, DType dtype) {
  Vec rounded = Vec::uninitialized(x.size());
  FloatFormat format = profile.storage_of(dtype);
  const double limit = profile.keeps_in_half(dtype) ? profile.saturates_at : 0;
  if (limit > 0 && dtype == DType::kFloat32) format.specials = FloatFormat::Specials::kNone;
  format.round(x.values(), rounded.mutable_values().data(), profile.flushes_in(dtype));
  return limit > 0 ? select(less(limit, rounded), limit, select(less(rounded, -limit), -limit, rounded)) : rounded;
}

Tensor as_stored(const Estimate& x, const Profile& profile) {
  if (x.dtype == DType::kFloat64 || bits_of(x.dtype) < 16) return x.rounded();
  Tensor stored = Tensor::uninitialized(DType::kFloat32, x.dims());
  kernels::for_each_piece(stored.size(), [&](int64_t begin, int64_t size) {
    as_stored(Vec::read(x.values, begin, size), profile, x.dtype).write_to(stored, begin, size);
  });
  Estimate wide(stored);
  wide.dtype = x.dtype;
  return wide.rounded();
}

}  // namespace

Rounding RoundingMode::rounding(DType dtype, const Node& node) const {
  if (computes_variance() && in_integers) return {Profile{.step_slack = profile->step_slack}, dtype};
  if (computes_variance()) {
    Rounding own(*profile, dtype, node.op_type);
    own.share_of_terms = share_of_terms;
    own.step_slack += slack_of_sum;
    return own;
  }
  Rounding exact;
  if (kind != Kind::kImitate || in_integers || !is_float(dtype) || dtype == DType::kFloat64) return exact;
  const Arithmetic own = profile->arithmetic_of(node.op_type, dtype);
  exact.imitated = {own.factors != profile->storage ? std::optional(own.factors) : std::nullopt, own.accumulator,
                    profile->flushes_in(dtype), summation};
  return exact;
}

// A float16 that reaches 131008 has no special values: the codes of infinity and NaN are its largest numbers.
Estimate RoundingMode::as_read(Estimate x) const {
  const bool flushes = profile->flushes_in(DType::kFloat16);
  if ((profile->saturates_at == 0 && !flushes) || !x.values.is_array() || x.values.dtype() != DType::kFloat16) return x;
  const double limit = profile->saturates_at > 0 ? profile->saturates_at : INFINITY;
  FloatFormat format = format_of(DType::kFloat16);
  if (profile->saturates_at > format.largest()) format.specials = FloatFormat::Specials::kNone;
  Tensor read = Tensor::uninitialized(DType::kFloat64, x.dims());
  for (int64_t i = 0; i < read.size(); ++i) {
    const double value = format.decode(x.values.data<uint16_t>()[i]);
    const bool is_flushed = flushes && std::abs(value) < format.smallest_normal();
    read.mutable_data<double>()[i] = is_flushed ? 0 : std::clamp(value, -limit, limit);
  }
  x.values = std::move(read);
  return x;
}

Estimate RoundingMode::admit(Estimate x) const {
  if (!narrows(profile, x) || x.variance || in_integers) return x;
  if (kind == Kind::kImitate) return Estimate(as_stored(x, *profile));

  // An engine may be more precise than it declares, so the value stays. One that overflows does not, but noise is
  // about rounding alone.
  Tensor values = Tensor::uninitialized(DType::kFloat32, x.dims());
  Tensor variance = Tensor::uninitialized(DType::kFloat64, x.dims());
  const double unit = profile->storage.unit_roundoff();
  std::atomic<bool> is_changed = false;
  kernels::for_each_piece(values.size(), [&](int64_t begin, int64_t size) {
    const Vec value = Vec::read(x.values, begin, size);
    const Vec stored = as_stored(value, *profile, x.dtype);
    if (sum_of(less(value, stored) + less(stored, value)) > 0) is_changed = true;
    // An engine that saturates has another number there, and not a rounded one.
    const Vec is_held = profile->saturates_at > 0 ? 1 - less(profile->saturates_at, abs(value)) : is_finite(stored);
    (kind == Kind::kNoise && profile->saturates_at == 0 ? value : select(is_held, value, stored))
        .write_to(values, begin, size);
    // What would round up and out of float32's range, an engine may clamp instead.
    const Vec error = select(less(highest_of(DType::kFloat32), abs(stored)), value * unit, stored - value);
    // A conversion may stop at float16's own largest number, short of the limit that arithmetic reaches.
    const double doubt = (profile->saturates_at - highest_of(DType::kFloat16)) / kScoreOfFlip;
    add_square(0, 1, profile->saturates_at > 0 ? select(is_held, error, doubt) : error).write_to(variance, begin, size);
  });
  if (!is_changed) return x;
  x.values = std::move(values);
  x.variance = std::move(variance);
  return x;
}

Estimate RoundingMode::settle(Estimate result) const {
  if (kind == Kind::kBars || !result) return result;
  if (result.values.is_sequence()) {
    if (!result.variance) return result;
    std::vector<Estimate> items = result.items();
    for (Estimate& item : items) item = settle(std::move(item));
    return Estimate::sequence_of(result.values.item_dtype(), items);
  }
  Estimate settled(result.values);
  settled.dtype = result.dtype;
  if (!is_float(result.dtype)) return settled;
  if (kind == Kind::kValues && result.variance && statistics_of(result.variance).max == kOpenVariance)
    settled.variance = result.variance;  // Places that are left open stay so.
  if (kind == Kind::kNoise && result.variance) settled.values = with_noise(result, random->next());
  if (kind == Kind::kImitate && !in_integers && (result.values.dtype() != result.dtype || narrows(profile, result)))
    settled.values = as_stored(result, *profile);
  return settled;
}

}  // namespace assay::ops
