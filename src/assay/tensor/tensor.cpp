#include "assay/tensor/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <unordered_set>

#include "assay/base/error.h"
#include "assay/base/memory.h"

namespace assay {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = 2 << 20;

Bytes allocate(size_t size) {
  require_memory_for(size);
  // Aligning by hand lets malloc reuse a freed block of the same size, which aligned_alloc does not.
  size_t room = size + kCacheLine;
  const std::shared_ptr<void> owner = allocate_block(room);
  void* start = owner.get();
  // Touching fresh memory in small pages costs more than most operators do.
  if (void* page = start; size >= kHugePage) {
    size_t rest = size;
    std::align(kHugePage, 0, page, rest);
    ::madvise(page, rest / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  return {{static_cast<const char*>(std::align(kCacheLine, size, start, room)), size}, owner};
}

const std::string* intern(std::string_view string) {
  static std::mutex mutex;
  static std::unordered_set<std::string> pool;
  const std::scoped_lock lock(mutex);
  return &*pool.emplace(string).first;
}

}  // namespace

size_t byte_size(DType dtype, int64_t count) { return (static_cast<size_t>(count) * bits_of(dtype) + 7) / 8; }

void require_memory_for(size_t bytes) {
  static const size_t kMemory = machine_memory();
  if (bytes <= kMemory) return;
  throw Error(Cause::kUnavailable,
              text("a tensor needs {} GiB, and this machine has {} GiB of memory", bytes >> 30, kMemory >> 30),
              "use smaller inputs");
}

Tensor::Tensor(DType dtype, Dims dims, Bytes bytes)
    : dtype_(dtype), dims_(std::move(dims)), size_(count_of(dims_)), bytes_(std::move(bytes)) {
  if (dtype == DType::kUndefined) invalid_model("a tensor has no element type");
  if (bytes_.size() != byte_size(dtype, size_)) {
    invalid_model("{} needs {} bytes of data, but has {}", type_text(), byte_size(dtype, size_), bytes_.size());
  }
}

Tensor Tensor::uninitialized(DType dtype, Dims dims) {
  const size_t size = byte_size(dtype, count_of(dims));
  Tensor tensor(dtype, std::move(dims), allocate(size));
  // The spare bits of a packed type's last byte take part in comparisons.
  if (size > 0) tensor.mutable_data<char>()[size - 1] = 0;
  return tensor;
}

Tensor Tensor::zeros(DType dtype, Dims dims) {
  Tensor tensor = uninitialized(dtype, std::move(dims));
  if (dtype == DType::kString) {
    std::fill_n(tensor.mutable_data<const std::string*>(), tensor.size(), intern(""));
  } else {
    std::fill_n(tensor.mutable_data<char>(), tensor.bytes().size(), 0);
  }
  return tensor;
}

Tensor Tensor::of_strings(Dims dims, std::span<const std::string_view> strings) {
  if (count_of(dims) != std::ssize(strings)) {
    invalid_model("string{} needs {} strings, but has {}", to_text(dims), count_of(dims), strings.size());
  }
  Tensor tensor = uninitialized(DType::kString, std::move(dims));
  std::ranges::transform(strings, tensor.mutable_data<const std::string*>(), intern);
  return tensor;
}

Tensor Tensor::sequence_of(DType item_dtype, std::vector<Tensor> items) {
  Tensor sequence(DType::kSequence, {std::ssize(items)}, {});
  sequence.item_dtype_ = item_dtype;
  sequence.items_ = std::make_shared<const std::vector<Tensor>>(std::move(items));
  return sequence;
}

Tensor Tensor::none() { return {DType::kNone, {0}, {}}; }

bool Tensor::is_aligned() const {
  return !is_array() || reinterpret_cast<uintptr_t>(data<char>()) % byte_size(dtype_, 1) == 0;
}

const std::string& Tensor::string_at(int64_t index) const { return *data<const std::string*>()[index]; }

Tensor Tensor::reshaped(Dims dims) const {
  if (count_of(dims) != size_) throw std::logic_error("a reshape changes the number of elements");
  return {dtype_, std::move(dims), bytes_};
}

Tensor Tensor::clone() const {
  if (!is_array()) return *this;
  Tensor copy = uninitialized(dtype_, dims_);
  std::ranges::copy(bytes_.view(), copy.mutable_data<char>());
  return copy;
}

std::string Tensor::type_text() const {
  if (is_sequence()) return text("a sequence of {}", counted(size_, text("{} tensor", item_dtype_)));
  return dtype_ == DType::kNone ? "nothing" : text("{}{}", dtype_, to_text(dims_));
}

bool operator==(const Tensor& a, const Tensor& b) {
  return a.dtype_ == b.dtype_ && a.dims_ == b.dims_ && a.bytes_.view() == b.bytes_.view() &&
         std::ranges::equal(a.items(), b.items());
}

}  // namespace assay
