#include "assay/ir/type.h"

#include <array>
#include <utility>

#include "assay/base/text.h"

namespace assay {

Type Type::tensor(DType dtype, std::optional<Shape> shape) {
  return {.kind = Kind::kTensor, .dtype = dtype, .shape = std::move(shape)};
}

Type Type::of(const Tensor& tensor) { return Type::tensor(tensor.dtype(), shape_of(tensor.dims())); }

std::optional<Dims> Type::dims() const { return shape ? dims_of(*shape) : std::nullopt; }

std::string Type::to_text() const {
  if (is_tensor()) return text("{}{}", dtype, shape ? assay::to_text(*shape) : "[...]");
  constexpr std::array kNames{"unknown", "tensor", "sequence", "optional", "map", "sparse tensor", "opaque"};
  return kNames.at(std::to_underlying(kind));
}

}  // namespace assay
