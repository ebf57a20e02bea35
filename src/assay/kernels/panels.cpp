#include "assay/kernels/panels.h"

#include <algorithm>
#include <array>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "assay/kernels/panels.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::kernels::panels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, 64 / sizeof(T)>;
template <class T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

using V = hn::Vec<Tag<double>>;
constexpr Tag<double> kD;

// The sums of so many rows and vectors, with one row of the panel beside them, fill the registers.
constexpr int kVectors = 3;
constexpr int kRows = HWY_REGISTERS >= 32 ? 8 : 4;
constexpr int64_t kWidth = kVectors * kLanes<float>;
constexpr int64_t kRowsAhead = 8;

int64_t width_in_lanes() { return kWidth; }
int64_t padded_in_lanes(int64_t cols) { return (cols + kLanes<float> - 1) / kLanes<float> * kLanes<float>; }

V load(const double* from, int64_t count) {
  return count >= kLanes<double> ? hn::LoadU(kD, from) : hn::LoadN(kD, from, std::max<int64_t>(count, 0));
}

void store(V value, double* to, int64_t count) {
  if (count >= kLanes<double>) {
    hn::StoreU(value, kD, to);
  } else {
    hn::StoreN(value, kD, to, count);
  }
}

void pack_in_lanes(const double* from, int64_t rows, int64_t cols, double* panels, int64_t first, int64_t depth) {
  for (int64_t col = 0; col < cols; col += kWidth) {
    const int64_t used = std::min(kWidth, cols - col);
    const int64_t width = padded_in_lanes(used);
    double* to = panels + col * depth + first * width;
    for (int64_t row = 0; row < rows; ++row, to += width) {
      for (int64_t i = 0; i < width; i += kLanes<double>)
        hn::Store(load(from + row * cols + col + i, used - i), kD, to + i);
    }
  }
}

void copy_runs_in_lanes(const double* from, std::span<const Run> runs, int64_t step, double* to) {
  for (const auto [offset, count] : runs) {
    const double* run = from + offset;
    for (int64_t i = 0; i < count && step == 1; i += kLanes<double>) store(load(run + i, count - i), to + i, count - i);
#if HWY_TARGET != HWY_SCALAR
    for (int64_t i = 0; i < count && step == 2; i += kLanes<double>) {
      const int64_t left = 2 * (count - i) - 1;
      const V high = load(run + 2 * i + kLanes<double>, left - kLanes<double>);
      store(hn::ConcatEven(kD, high, load(run + 2 * i, left)), to + i, count - i);
    }
#endif
    for (int64_t i = 0; i < count && (step < 1 || step > (kLanes<double> > 1 ? 2 : 1)); ++i) to[i] = run[i * step];
    to += count;
  }
}

HWY_INLINE void add_to(double* to, int64_t count, V sums, V factor, bool is_fresh) {
  store(is_fresh ? hn::Mul(sums, factor) : hn::MulAdd(sums, factor, load(to, count)), to, count);
}

template <class T, int kHeight, int kCount>
HWY_NOINLINE void add_block(const Strip<T>& strip, const T* HWY_RESTRICT panel, int64_t width, double factor,
                            const Target& target) {
  constexpr Tag<T> kT;
  std::array<hn::Vec<Tag<T>>, size_t{kHeight} * kCount> sums;
  sums.fill(hn::Zero(kT));
  for (int row = 0; row < kHeight; ++row) {
    for (int64_t col = 0; col < target.cols; col += 8) hwy::Prefetch(target.data + row * target.row_stride + col);
  }
  const T* HWY_RESTRICT left = strip.data;
  const int64_t row_stride = strip.row_stride;
  const int64_t depth_stride = strip.depth_stride;
#pragma GCC unroll 2
  for (int64_t k = strip.depth; k > 0; --k, left += depth_stride, panel += width) {
    std::array<hn::Vec<Tag<T>>, kCount> right;
#pragma GCC unroll 3
    for (int i = 0; i < kCount; ++i) {
      right[i] = hn::Load(kT, panel + i * kLanes<T>);
      if (i * kLanes<T> * sizeof(T) % 64 == 0) hwy::Prefetch(panel + kRowsAhead * kWidth + i * kLanes<T>);
    }
#pragma GCC unroll 8
    for (int row = 0; row < kHeight; ++row) {
      const auto x = hn::Set(kT, left[row * row_stride]);
#pragma GCC unroll 3
      for (int i = 0; i < kCount; ++i) sums[row * kCount + i] = hn::MulAdd(x, right[i], sums[row * kCount + i]);
    }
  }

  HWY_ALIGN std::array<T, kHeight * kCount * kLanes<T>> results;
#pragma GCC unroll 24
  for (size_t i = 0; i < sums.size(); ++i) hn::Store(sums[i], kT, results.data() + i * kLanes<T>);
  const Target to = target;
  for (int row = 0; row < kHeight; ++row) {
    for (int64_t col = 0; col < to.cols; col += kLanes<double>) {
      const auto sum = hn::Load(hn::Rebind<T, Tag<double>>(), results.data() + row * kCount * kLanes<T> + col);
      double* at = to.data + row * to.row_stride + col;
      if constexpr (std::is_same_v<T, double>) {
        add_to(at, to.cols - col, sum, hn::Set(kD, factor), to.is_fresh);
      } else {
        add_to(at, to.cols - col, hn::PromoteTo(kD, sum), hn::Set(kD, factor), to.is_fresh);
      }
    }
  }
}

// Takes rows from the top of the strip, kHeight at a time and then fewer.
template <class T, int kHeight>
void add_rows(Strip<T> strip, const T* panel, int64_t width, double factor, Target target) {
  constexpr std::array kByVectors{add_block<T, kHeight, 1>, add_block<T, kHeight, 2>, add_block<T, kHeight, 3>};
  for (; strip.rows >= kHeight; strip.rows -= kHeight) {
    kByVectors[(target.cols - 1) / kLanes<T>](strip, panel, width, factor, target);
    strip.data += kHeight * strip.row_stride;
    target.data += kHeight * target.row_stride;
  }
  if constexpr (kHeight > 1) add_rows<T, kHeight / 2>(strip, panel, width, factor, target);
}

template <class T>
void add_panel(const Strip<T>& strip, const T* panel, double factor, const Target& target) {
  constexpr int64_t kStep = kVectors * kLanes<T>;
  for (int64_t col = 0; col < target.cols; col += kStep) {
    add_rows<T, kRows>(strip, panel + col, padded_in_lanes(target.cols), factor,
                       {target.data + col, std::min(kStep, target.cols - col), target.row_stride, target.is_fresh});
  }
}

void add_doubles(const Strip<double>& strip, const double* panel, double factor, const Target& target) {
  add_panel(strip, panel, factor, target);
}

void add_floats(const Strip<float>& strip, const float* panel, double factor, const Target& target) {
  add_panel(strip, panel, factor, target);
}

void finish_in_lanes(double* y, double* variance, const double* addend, int64_t count, double beta, double weight,
                     double least) {
  const auto square = [](V x) HWY_ATTR { return hn::IfThenElseZero(hn::IsFinite(x), hn::Mul(x, x)); };
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    V value = load(y + i, count - i);
    V term = hn::Zero(kD);
    if (addend != nullptr) {
      term = hn::Mul(load(addend + i, count - i), hn::Set(kD, beta));
      value = hn::Add(value, term);
      store(value, y + i, count - i);
    }
    if (variance == nullptr) continue;
    const V own = hn::MulAdd(hn::Add(square(term), square(value)), hn::Set(kD, weight), hn::Set(kD, least));
    store(hn::Add(load(variance + i, count - i), own), variance + i, count - i);
  }
}

}  // namespace
}  // namespace assay::kernels::panels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::kernels::panels {

HWY_EXPORT(width_in_lanes);
HWY_EXPORT(padded_in_lanes);
HWY_EXPORT(pack_in_lanes);
HWY_EXPORT(copy_runs_in_lanes);
HWY_EXPORT(add_doubles);
HWY_EXPORT(add_floats);
HWY_EXPORT(finish_in_lanes);

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(width_in_lanes)(); }
int64_t padded_width(int64_t cols) { return HWY_DYNAMIC_DISPATCH(padded_in_lanes)(cols); }

void pack(const double* from, int64_t rows, int64_t cols, double* panels, int64_t first, int64_t depth) {
  HWY_DYNAMIC_DISPATCH(pack_in_lanes)(from, rows, cols, panels, first, depth);
}

void copy_runs(const double* from, std::span<const Run> runs, int64_t step, double* to) {
  HWY_DYNAMIC_DISPATCH(copy_runs_in_lanes)(from, runs, step, to);
}

void add_product(const Strip<double>& strip, const double* panel, double factor, const Target& target) {
  HWY_DYNAMIC_DISPATCH(add_doubles)(strip, panel, factor, target);
}

void add_product(const Strip<float>& strip, const float* panel, double factor, const Target& target) {
  HWY_DYNAMIC_DISPATCH(add_floats)(strip, panel, factor, target);
}

void finish_row(double* y, double* variance, const double* addend, int64_t count, double beta, double weight,
                double least) {
  HWY_DYNAMIC_DISPATCH(finish_in_lanes)(y, variance, addend, count, beta, weight, least);
}

}  // namespace assay::kernels::panels
#endif
