#include "assay/kernels/vec.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <new>
#include <utility>

#include "assay/base/parallel.h"
#include "assay/kernels/simd.h"
#include "assay/tensor/elements.h"

namespace assay::kernels {

// Room for 2^size_class values follows this header. Each thread keeps the small blocks that it frees, since malloc
// would cost as much as a kernel.
struct alignas(64) Vec::Block {
  static constexpr int kKeptClasses = 17;

  std::atomic<int> users = 1;
  int size_class = 0;
  Block* next = nullptr;

  struct FreeLists : std::array<Block*, kKeptClasses> {
    ~FreeLists() {
      for (Block* block : *this) {
        while (block != nullptr) destroy(std::exchange(block, block->next));
      }
    }
  };

  static Block*& free_list(int size_class) {
    thread_local FreeLists lists{};
    return lists[size_class];
  }

  static Block* acquire(int64_t size) {
    const int size_class = std::bit_width(static_cast<uint64_t>(std::max<int64_t>(size, 64) - 1));
    if (size_class >= kKeptClasses) {
      require_memory_for(size * sizeof(double));
    } else if (Block*& first = free_list(size_class); first != nullptr) {
      first->users.store(1, std::memory_order_relaxed);
      return std::exchange(first, first->next);
    }
    const size_t room = size_class >= kKeptClasses ? size : size_t{1} << size_class;
    return new (::operator new(sizeof(Block) + room * sizeof(double), std::align_val_t{alignof(Block)}))
        Block{.size_class = size_class};
  }

  static void release(Block* block) {
    if (block->users.load(std::memory_order_acquire) > 1 && block->users.fetch_sub(1) > 1) return;
    if (block->size_class >= kKeptClasses) {
      destroy(block);
    } else {
      block->next = std::exchange(free_list(block->size_class), block);
    }
  }

  static void destroy(Block* block) { ::operator delete(block, std::align_val_t{alignof(Block)}); }
};

Vec::Vec(const Vec& other) : data_(other.data_), size_(other.size_), uniform_(other.uniform_), block_(other.block_) {
  if (block_ != nullptr) block_->users.fetch_add(1, std::memory_order_relaxed);
}

Vec::Vec(Vec&& other) noexcept
    : data_(other.data_), size_(other.size_), uniform_(other.uniform_), block_(std::exchange(other.block_, nullptr)) {}

Vec& Vec::operator=(Vec other) noexcept {
  data_ = other.data_;
  size_ = other.size_;
  uniform_ = other.uniform_;
  std::swap(block_, other.block_);
  return *this;
}

Vec::~Vec() {
  if (block_ != nullptr) Block::release(block_);
}

Vec Vec::uninitialized(int64_t size) {
  Vec vec;
  vec.block_ = Block::acquire(size);
  vec.data_ = reinterpret_cast<const double*>(vec.block_ + 1);
  vec.size_ = size;
  return vec;
}

Vec Vec::view(std::span<const double> values) {
  Vec vec;
  vec.data_ = values.data();
  vec.size_ = std::ssize(values);
  return vec;
}

Vec Vec::read(const Tensor& tensor, int64_t begin, int64_t size) {
  if (tensor.dtype() == DType::kFloat64 && tensor.is_aligned()) {
    return view({tensor.data<double>() + begin, static_cast<size_t>(size)});
  }
  Vec vec = uninitialized(size);
  assay::read(tensor, begin, vec.mutable_values());
  return vec;
}

std::span<const double> Vec::values() const { return is_uniform() ? std::span(&uniform_, 1) : std::span(data_, size_); }

void Vec::copy_to(std::span<double> out) const {
  if (is_uniform()) {
    std::ranges::fill(out, uniform_);
  } else {
    std::ranges::copy(values(), out.begin());
  }
}

void Vec::write_to(Tensor& tensor, int64_t begin, int64_t size) const {
  if (tensor.dtype() == DType::kFloat64) {
    copy_to({tensor.mutable_data<double>() + begin, static_cast<size_t>(size)});
  } else if (is_uniform()) {
    Vec repeated = uninitialized(size);
    copy_to(repeated.mutable_values());
    write(tensor, begin, repeated.values());
  } else {
    write(tensor, begin, values());
  }
}

namespace {

using enum simd::Map;

simd::Source source(const Vec& x) { return {.data = x.values().data(), .is_uniform = x.is_uniform()}; }

// Calls fill(out) for as many results as the operands have.
template <class Fill>
Vec produce(int64_t size, const Fill& fill) {
  if (size < 0) {
    double result = 0;
    fill(std::span(&result, 1));
    return result;
  }
  Vec result = Vec::uninitialized(size);
  fill(result.mutable_values());
  return result;
}

Vec map(simd::Map function, const Vec& a, const Vec& b = {}, const Vec& c = {}) {
  return produce(std::max({a.size(), b.size(), c.size()}),
                 [&](std::span<double> out) { simd::map(function, source(a), source(b), source(c), out); });
}

}  // namespace

Vec operator-(const Vec& x) { return map(kNegate, x); }
Vec operator+(const Vec& a, const Vec& b) { return map(kAdd, a, b); }
Vec operator-(const Vec& a, const Vec& b) { return map(kSubtract, a, b); }
Vec operator*(const Vec& a, const Vec& b) { return map(kMultiply, a, b); }
Vec operator/(const Vec& a, const Vec& b) { return map(kDivide, a, b); }
Vec abs(const Vec& x) { return map(kAbs, x); }
Vec sqrt(const Vec& x) { return map(kSqrt, x); }
Vec floor(const Vec& x) { return map(kFloor, x); }
Vec ceil(const Vec& x) { return map(kCeil, x); }
Vec round(const Vec& x) { return map(kRound, x); }
Vec exp(const Vec& x) { return map(kExp, x); }
Vec expm1(const Vec& x) { return map(kExpm1, x); }
Vec log(const Vec& x) { return map(kLog, x); }
Vec log1p(const Vec& x) { return map(kLog1p, x); }
Vec tanh(const Vec& x) { return map(kTanh, x); }
Vec erf(const Vec& x) { return map(kErf, x); }
Vec sin(const Vec& x) { return map(kSin, x); }
Vec cos(const Vec& x) { return map(kCos, x); }
Vec max(const Vec& a, const Vec& b) { return map(kMax, a, b); }
Vec min(const Vec& a, const Vec& b) { return map(kMin, a, b); }
Vec is_finite(const Vec& x) { return map(kIsFinite, x); }
Vec less(const Vec& a, const Vec& b) { return map(kLess, a, b); }
Vec less_or_equal(const Vec& a, const Vec& b) { return map(kLessOrEqual, a, b); }
Vec equal(const Vec& a, const Vec& b) { return map(kEqual, a, b); }

Vec select(const Vec& condition, const Vec& if_true, const Vec& if_false) {
  return if_true.is_zero() && if_false.is_zero() ? if_true : map(kSelect, condition, if_true, if_false);
}

Vec add_square(const Vec& sum, const Vec& weight, const Vec& x) {
  return weight.is_zero() ? sum : map(kAddSquare, sum, weight, x);
}

Vec each(const Vec& a, const Vec& b, const std::function<double(double, double)>& function) {
  return produce(std::max(a.size(), b.size()), [&](std::span<double> out) {
    for (int64_t i = 0; i < std::ssize(out); ++i) out[i] = function(a[i], b[i]);
  });
}

double sum_of(const Vec& x) { return simd::fold(simd::Fold::kSum, x.values()); }
double sum_of_squares(const Vec& x) { return simd::fold(simd::Fold::kSumOfSquares, x.values()); }
double max_of(const Vec& x) { return simd::fold(simd::Fold::kMax, x.values()); }
double min_of(const Vec& x) { return simd::fold(simd::Fold::kMin, x.values()); }

void for_each_piece(int64_t count, const std::function<void(int64_t, int64_t)>& body) {
  parallel_for(count, 8 * kPiece, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += kPiece) body(begin, std::min(kPiece, end - begin));
  });
}

}  // namespace assay::kernels
