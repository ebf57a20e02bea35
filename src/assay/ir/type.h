#pragma once

#include <optional>
#include <string>

#include "assay/ir/dim.h"
#include "assay/tensor/tensor.h"

namespace assay {

// What is known of a value before the model runs.
struct Type {
  enum class Kind : uint8_t { kUnknown, kTensor, kSequence, kOptional, kMap, kSparseTensor, kOpaque };

  Kind kind = Kind::kUnknown;
  DType dtype = DType::kUndefined;
  std::optional<Shape> shape;  // none: even the rank is unknown

  static Type tensor(DType dtype, std::optional<Shape> shape = std::nullopt);
  static Type of(const Tensor& tensor);

  [[nodiscard]] bool is_tensor() const { return kind == Kind::kTensor; }

  // The sizes, if all are numbers.
  [[nodiscard]] std::optional<Dims> dims() const;

  // "float32[batch,3]", "sequence"
  [[nodiscard]] std::string to_text() const;

  friend bool operator==(const Type&, const Type&) = default;
};

}  // namespace assay
