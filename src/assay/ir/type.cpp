#include "assay/ir/type.h"

#include <array>
#include <utility>

#include "assay/base/text.h"

namespace assay {

Type Type::tensor(DType dtype, std::optional<Shape> shape) {
  return {.kind = Kind::kTensor, .dtype = dtype, .shape = std::move(shape)};
}

Type Type::sequence(DType dtype, std::optional<Shape> shape) {
  return {.kind = Kind::kSequence, .dtype = dtype, .shape = std::move(shape)};
}

Type Type::of(const Tensor& tensor) {
  // A list of maps is held as two tensors: the keys, in order, and a row of floats for each map.
  if (tensor.is_sequence() && tensor.size() > 0 && is_float(tensor.item_dtype()) &&
      !is_float(tensor.items()[0].dtype()))
    return {.kind = Kind::kOpaque};
  if (tensor.is_sequence()) return Type::sequence(tensor.item_dtype());
  if (tensor.dtype() == DType::kNone) return {.kind = Kind::kNone, .is_optional = true};
  return Type::tensor(tensor.dtype(), shape_of(tensor.dims()));
}

std::optional<Dims> Type::dims() const { return shape && is_tensor() ? dims_of(*shape) : std::nullopt; }

std::string Type::to_text() const {
  constexpr std::array kNames{"unknown", "", "sequence of ", "nothing", "map", "sparse tensor", "opaque"};
  std::string name = kNames.at(std::to_underlying(kind));
  if (!is_tensor() && !is_sequence()) return name;
  return text("{}{}{}{}", is_optional ? "optional " : "", name, dtype, shape ? assay::to_text(*shape) : "[...]");
}

Type either(const Type& a, const Type& b) {
  if (a.kind != b.kind || a.dtype != b.dtype) return {};
  Type type{.kind = a.kind, .dtype = a.dtype, .is_optional = a.is_optional || b.is_optional};
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) return type;
  Shape& shape = type.shape.emplace(*a.shape);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != (*b.shape)[i]) shape[i] = Dim::unknown();
  }
  return type;
}

}  // namespace assay
