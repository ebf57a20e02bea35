#include "assay/numerics/pooling.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "assay/base/parallel.h"
#include "assay/base/text.h"
#include "assay/kernels/vec.h"
#include "assay/tensor/elements.h"

namespace assay::numerics {
namespace {

using kernels::Vec;

constexpr size_t kMostNodes = 3;
constexpr int64_t kShares = 8;
constexpr int64_t kLeastShare = 1 << 15;
constexpr double kWidestPooledUnit = 0x1p-12;

// A constant that the engine rounds, such as a scale or a slope, is a true gain of up to one unit.
constexpr double kLeastGainInUnits = 1.25;

// Sums of this many terms show their accumulator: the root mean square of the scores passes kHonestSpread.
constexpr int64_t kFewestTerms = 256;
constexpr double kHonestSpread = 0.5;

// The bars of a 16-bit accumulator are wide, and honest scores have a root mean square of about 0.5. Sums that drift or
// have equal terms reach more, and a second look takes those below the second limit.
constexpr double kHonestNarrowSpread = 2;
constexpr double kHonestSecondSpread = 0.3;
constexpr int64_t kMostSecondLooks = 1024;

// With the scores z, and t = y / σ.
struct Pool {
  double zt = 0, tt = 0, zz = 0, count = 0;

  void add(const Pool& other) { *this = {zt + other.zt, tt + other.tt, zz + other.zz, count + other.count}; }
  void add(double z, double t) {
    if (!std::isfinite(z * t)) return;
    zt += z * t;
    tt += t * t;
    zz += z * z;
    count += 1;
  }
  [[nodiscard]] double spread() const { return std::sqrt(zz / count); }
  [[nodiscard]] double score() const { return tt > 0 ? std::abs(zt) / std::sqrt(tt) : 0; }
};

// The values at one position of an axis; with `size` 1, all.
struct Slicing {
  int64_t axis, size, inner;
};

class Pooler {
 public:
  Pooler(const Estimate& expected, const Tensor& got, const Profile& profile)
      : expected_(expected), got_(got), storage_(profile.storage_of(expected.dtype)) {
    const Dims& dims = got.dims();
    const int64_t rank = got.rank();
    slicings_.push_back({-1, 1, std::max<int64_t>(got.size(), 1)});
    if (rank > 2 && dims[1] > 1) slicings_.push_back({1, dims[1], count_of(dims, 2, rank)});
    if (rank > 1 && dims.back() > 1) slicings_.push_back({rank - 1, dims.back(), 1});
    for (const Slicing& slicing : slicings_) pools_.emplace_back(slicing.size);
    // The shares are added in their order, whichever thread had them.
    const int64_t share = std::max(ceil_div(got.size(), kShares), kLeastShare);
    std::vector<Pools> shares(ceil_div(got.size(), share), pools_);
    parallel_for(got.size(), share, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; at += kernels::kPiece)
        add_piece(at, std::min(kernels::kPiece, end - at), shares[begin / share]);
    });
    for (const Pools& each : shares) {
      for (auto [total, part] : std::views::zip(pools_ | std::views::join, each | std::views::join)) total.add(part);
    }
  }

  [[nodiscard]] std::optional<Explanation> gain(double unit) const {
    // Rounding towards zero is itself a gain, of up to half a unit for each operand and the result.
    const double lean = storage_.truncates ? 3 : 1;
    const auto fails = [&](const Pool& pool, double count) {
      return pool.score() > kBar + 0.5 * lean * std::sqrt(count) &&
             std::abs(pool.zt / pool.tt) > kLeastGainInUnits * lean * unit;
    };
    for (const auto& [slicing, pools] : std::views::zip(slicings_, pools_)) {
      for (int64_t at = 0; at < slicing.size; ++at) {
        if (!fails(pools[at], 0)) continue;
        const Pool pool = distinct(slicing, at);
        if (!fails(pool, pool.count)) continue;
        const std::string where = slicing.axis < 0 ? "the result" : text("position {} of axis {}", at, slicing.axis);
        return Explanation{"gain", text("{} has a gain of {:.5f}, pooled over {} distinct values", where,
                                        1 + pool.zt / pool.tt, pool.count)};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Explanation> spread() const {
    const double limit = kHonestSpread * (storage_.truncates ? 3 : 1);
    if (pools_[0][0].spread() <= limit) return std::nullopt;
    const Pool pool = distinct(slicings_[0], 0);
    if (pool.count == 0 || pool.spread() <= limit * (1 + kBar / std::sqrt(pool.count))) return std::nullopt;
    return Explanation{
        "lower-precision",
        text("a 16-bit accumulator: the errors have a spread of {:.2f}σ, and one of float32 stays under {}σ",
             pool.spread(), limit)};
  }

  [[nodiscard]] std::optional<Explanation> narrow_spread() const {
    if (pools_[0][0].spread() <= kHonestNarrowSpread) return std::nullopt;
    Pool first;
    Pool second;
    std::unordered_set<double> seen{0};
    // An odd stride does not keep to one column.
    for (int64_t i = 0; i < got_.size(); i += (got_.size() / kMostSecondLooks) | 1) {
      const double y = number_at(expected_.values, i);
      if (!(std::abs(y) < storage_.largest()) || !seen.insert(storage_.round(y)).second) continue;
      const double error = number_at(got_, i) - y;
      const double variance = expected_.variance_at(i);
      first.add(error / std::sqrt(variance), 1);
      second.add(error / std::sqrt(variance + (expected_.second_look ? expected_.second_look(i) : 0)), 1);
    }
    if (second.count == 0 || second.spread() <= kHonestSecondSpread ||
        first.spread() <= kHonestNarrowSpread * (1 + kBar / std::sqrt(2 * first.count)))
      return std::nullopt;
    return Explanation{"lower-precision",
                       text("the errors have a spread of {:.2f}σ, and those of a 16-bit accumulator stay under {}σ",
                            first.spread(), kHonestNarrowSpread)};
  }

 private:
  using Pools = std::vector<std::vector<Pool>>;

  void add_piece(int64_t begin, int64_t size, Pools& all) const {
    const Vec y = Vec::read(expected_.values, begin, size);
    const Vec weight = 1 / sqrt(Vec::read(expected_.variance, begin, size));
    const Vec raw_z = (Vec::read(got_, begin, size) - y) * weight;
    const Vec counts = is_finite(raw_z * y * weight) * less(0, abs(y)) * less(abs(y), storage_.largest());
    const Vec z = select(counts, raw_z, 0);
    const Vec t = select(counts, y * weight, 0);
    const std::array terms{z * t, t * t, z * z, counts};
    for (const auto& [slicing, pools] : std::views::zip(slicings_, all)) {
      for (int64_t i = 0, length = 0; i < size; i += length) {
        const int64_t at = (begin + i) / slicing.inner % slicing.size;
        length =
            std::min(size - i, slicing.inner > 1 ? slicing.inner - (begin + i) % slicing.inner : slicing.size - at);
        const auto run = [&](size_t term) { return terms.at(term).values().subspan(i, length); };
        const auto sum = [&](size_t term) { return sum_of(Vec::view(run(term))); };
        if (slicing.inner > 1) {
          pools[at].add({sum(0), sum(1), sum(2), sum(3)});
          continue;
        }
        for (auto [pool, zt, tt] : std::views::zip(std::span(pools).subspan(at), run(0), run(1))) {
          pool.zt += zt;
          pool.tt += tt;
        }
      }
    }
  }

  // Values that round to the same number have much the same error, so only the first counts.
  [[nodiscard]] Pool distinct(const Slicing& slicing, int64_t at) const {
    Pool pool;
    std::unordered_set<double> seen{0};
    for (int64_t run = at * slicing.inner; run < got_.size(); run += slicing.size * slicing.inner) {
      for (int64_t i = run; i < run + slicing.inner; ++i) {
        const double y = number_at(expected_.values, i);
        if (!(std::abs(y) < storage_.largest()) || !seen.insert(storage_.round(y)).second) continue;
        const double deviation = std::sqrt(expected_.variance_at(i));
        pool.add((number_at(got_, i) - y) / deviation, y / deviation);
      }
    }
    return pool;
  }

  const Estimate& expected_;
  const Tensor& got_;
  FloatFormat storage_;
  std::vector<Slicing> slicings_;
  Pools pools_;
};

// The length of the sums in a product with weights; else 0.
int64_t terms_in(const Node& node) {
  const Tensor* weights =
      node.inputs().size() > 1 && node.inputs()[1] != nullptr ? node.inputs()[1]->constant() : nullptr;
  if (weights == nullptr || weights->rank() < 2) return 0;
  if (node.is("Conv")) return count_of(weights->dims(), 1, weights->rank());
  if (node.is("Gemm")) return weights->dims()[node.integer_or("transB", 0) != 0 ? 1 : 0];
  return node.is("MatMul") ? weights->dims().end()[-2] : 0;
}

}  // namespace

std::optional<Explanation> pooled_fault(std::span<const Node* const> nodes, const Estimate& expected, const Tensor& got,
                                        const Profile& profile) {
  if (!is_float(expected.dtype) || bits_of(expected.dtype) < 16 || !expected.variance || expected.objection ||
      got.size() < 2 || got.dims() != expected.dims() || nodes.size() > kMostNodes) {
    return std::nullopt;
  }
  double unit = 0;
  double allowed_gain = 0;
  bool has_long_wide_sums = false;
  bool has_long_narrow_sums = false;
  for (const Node* node : nodes) {
    const Rounding own(profile, expected.dtype, node->op_type);
    unit = std::max(unit, own.unit);
    has_long_wide_sums |= terms_in(*node) >= kFewestTerms && own.accumulator < kWidestPooledUnit;
    has_long_narrow_sums |= terms_in(*node) >= kFewestTerms && own.accumulator >= kWidestPooledUnit;
    const Allowance* allowance = profile.allowance_for(node->op_name(), expected.dtype);
    // Where the inputs lie close together, the error of a table is much the same for all.
    if (allowance != nullptr && (allowance->absolute > 0 || allowance->of_rms > 0)) return std::nullopt;
    if (allowance != nullptr) allowed_gain += allowance->relative;
  }
  if (unit < kWidestPooledUnit) return std::nullopt;

  const Pooler pooler(expected, got, profile);
  if (std::optional<Explanation> gain = pooler.gain(unit + allowed_gain)) return gain;
  if (has_long_narrow_sums) return pooler.narrow_spread();
  return has_long_wide_sums ? pooler.spread() : std::nullopt;
}

}  // namespace assay::numerics
