#include "assay/tensor/statistics.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>

#include "assay/base/parallel.h"
#include "assay/tensor/elements.h"

namespace assay {
namespace {

template <class Visit>
void for_each_number(const Tensor& tensor, const Visit& visit) {
  std::array<double, 1024> buffer;
  for (int64_t begin = 0; is_numeric(tensor.dtype()) && begin < tensor.size(); begin += std::ssize(buffer)) {
    const auto values = std::span(buffer).first(std::min(std::ssize(buffer), tensor.size() - begin));
    read(tensor, begin, values);
    std::ranges::for_each(values, visit);
  }
}

// Whether no element has all the bits of its exponent set.
template <class Bits>
bool lacks_top_exponent(const Tensor& tensor, Bits exponent) {
  constexpr int64_t kBlock = 1 << 18;
  std::atomic<bool> lacks = true;
  parallel_for(tensor.size(), kBlock, [&, exponent](int64_t begin, int64_t end) {
    const char* bytes = tensor.data<char>();
    Bits found = 0;
    for (int64_t i = begin; i < end; ++i) {
      Bits bits = 0;
      std::memcpy(&bits, bytes + i * sizeof bits, sizeof bits);
      found |= static_cast<Bits>((bits & exponent) == exponent);
    }
    if (found != 0) lacks = false;
  });
  return lacks;
}

}  // namespace

Statistics statistics_of(const Tensor& tensor) {
  Statistics s;
  // Sums are taken around the first value, so that a large mean does not swamp the deviation.
  double first = 0;
  double sum = 0;
  double squares = 0;
  for_each_number(tensor, [&](double value) {
    if (!std::isfinite(value)) {
      ++(std::isnan(value) ? s.nans : s.infinities);
      return;
    }
    if (s.finite++ == 0) first = s.min = s.max = value;
    s.min = std::min(s.min, value);
    s.max = std::max(s.max, value);
    s.zeros += value == 0 ? 1 : 0;
    sum += value - first;
    squares += (value - first) * (value - first);
  });
  if (s.finite == 0) return s;
  const auto count = static_cast<double>(s.finite);
  s.mean = first + sum / count;
  s.deviation = std::sqrt(std::max(squares / count - std::pow(sum / count, 2), 0.0));
  return s;
}

bool is_all_finite(const Tensor& tensor) {
  if (tensor.dtype() == DType::kFloat32) return lacks_top_exponent<uint32_t>(tensor, 0x7f800000);
  if (tensor.dtype() == DType::kFloat16) return lacks_top_exponent<uint16_t>(tensor, 0x7c00);
  if (tensor.dtype() == DType::kBfloat16) return lacks_top_exponent<uint16_t>(tensor, 0x7f80);
  return !is_float(tensor.dtype()) || statistics_of(tensor).finite == tensor.size();
}

std::vector<int64_t> histogram_of(const Tensor& tensor, double low, double high, int64_t bins) {
  std::vector<int64_t> counts(bins);
  const auto last = static_cast<double>(bins - 1);
  for_each_number(tensor, [&](double value) {
    const double place = high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) * static_cast<double>(bins) : 0;
    if (std::isfinite(value)) ++counts[static_cast<size_t>(place > 0 ? std::min(place, last) : 0)];
  });
  return counts;
}

int64_t count_at_int32_limits(const Tensor& tensor) {
  constexpr double kLargestFloatBelow = 0x1p31 - 128;
  if (tensor.dtype() != DType::kInt32) return 0;
  return std::ranges::count_if(numbers_of(tensor), [](double value) { return std::abs(value) >= kLargestFloatBelow; });
}

std::vector<int64_t> spread_indices(int64_t size, int64_t most) {
  constexpr int64_t kPrime = 2654435761;
  std::vector<int64_t> indices(std::min(size, most));
  for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = size > most ? i * kPrime % size : i;
  return indices;
}

}  // namespace assay
