#pragma once

#include <optional>
#include <string>

#include "assay/ir/dim.h"
#include "assay/tensor/tensor.h"

namespace assay {

// What is known of a value before the model runs.
struct Type {
  enum class Kind : uint8_t { kUnknown, kTensor, kSequence, kNone, kMap, kSparseTensor, kOpaque };

  // The type and shape of a sequence are those that all its tensors have.
  Kind kind = Kind::kUnknown;
  DType dtype = DType::kUndefined;
  std::optional<Shape> shape;  // none: even the rank is unknown
  bool is_optional = false;    // the value may be nothing

  static Type tensor(DType dtype, std::optional<Shape> shape = std::nullopt);
  static Type sequence(DType dtype, std::optional<Shape> shape = std::nullopt);
  static Type of(const Tensor& tensor);

  [[nodiscard]] bool is_tensor() const { return kind == Kind::kTensor; }
  [[nodiscard]] bool is_sequence() const { return kind == Kind::kSequence; }

  // A tensor's sizes, if all are numbers.
  [[nodiscard]] std::optional<Dims> dims() const;

  // "float32[batch,3]", "optional sequence of int64[...]"
  [[nodiscard]] std::string to_text() const;

  friend bool operator==(const Type&, const Type&) = default;
};

// What is known of a value that has one type or the other.
Type either(const Type& a, const Type& b);

}  // namespace assay
