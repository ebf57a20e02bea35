#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "assay/base/bytes.h"
#include "assay/tensor/dims.h"
#include "assay/tensor/dtype.h"

namespace assay {

// A dense row-major array, laid out as ONNX's raw_data: little-endian, with sub-byte types packed. Copies share the
// elements, which only their maker writes. Elements that are mapped from a file may be unaligned.
//
// A string tensor holds pointers into a pool of unique strings, so its elements move and compare as bytes do.
//
// The two other kinds of value in a model travel as Tensors too: a sequence, whose elements are its items(), and an
// optional that holds nothing. An optional that holds something is that thing.
class Tensor {
 public:
  // No tensor at all.
  Tensor() = default;

  // Throws unless `bytes` has exactly the size needed.
  Tensor(DType dtype, Dims dims, Bytes bytes);

  static Tensor uninitialized(DType dtype, Dims dims);
  static Tensor zeros(DType dtype, Dims dims);
  static Tensor of_strings(Dims dims, std::span<const std::string_view> strings);
  static Tensor sequence_of(DType item_dtype, std::vector<Tensor> items);
  static Tensor none();

  explicit operator bool() const { return dtype_ != DType::kUndefined; }

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Dims& dims() const { return dims_; }
  [[nodiscard]] int64_t rank() const { return std::ssize(dims_); }
  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] const Bytes& bytes() const { return bytes_; }

  // Only data<char>() is safe on a tensor that may be unaligned.
  template <class T>
  [[nodiscard]] const T* data() const {
    return reinterpret_cast<const T*>(bytes_.view().data());
  }
  template <class T>
  [[nodiscard]] T* mutable_data() {
    return const_cast<T*>(data<T>());
  }
  [[nodiscard]] bool is_aligned() const;

  [[nodiscard]] const std::string& string_at(int64_t index) const;

  [[nodiscard]] bool is_sequence() const { return dtype_ == DType::kSequence; }
  [[nodiscard]] bool is_array() const { return *this && !is_sequence() && dtype_ != DType::kNone; }
  [[nodiscard]] DType item_dtype() const { return item_dtype_; }
  [[nodiscard]] std::span<const Tensor> items() const { return items_ ? *items_ : std::span<const Tensor>(); }

  [[nodiscard]] Tensor reshaped(Dims dims) const;

  // An aligned copy that owns its memory.
  [[nodiscard]] Tensor clone() const;

  // "float32[1,3]"
  [[nodiscard]] std::string type_text() const;

  // Equal bit for bit.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  DType dtype_ = DType::kUndefined;
  DType item_dtype_ = DType::kUndefined;
  Dims dims_;
  int64_t size_ = 0;
  Bytes bytes_;
  std::shared_ptr<const std::vector<Tensor>> items_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

using TensorMap = std::map<std::string, Tensor, std::less<>>;

size_t byte_size(DType dtype, int64_t count);

// Throws, and so spares the user a swapping machine, if `bytes` is more memory than there is.
void require_memory_for(size_t bytes);

}  // namespace assay
