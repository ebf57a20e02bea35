#include "assay/io/type_proto.h"

namespace assay::io {
namespace {

// Some exporters write -1 for a dynamic size.
Dim decode_dim(const onnx::TensorShapeProto::Dimension& dim) {
  if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
  return Dim::named(dim.dim_param());
}

Type decode_tensor_type(const onnx::TypeProto::Tensor& proto) {
  Type type = Type::tensor(dtype_from_onnx(proto.elem_type()));
  if (proto.has_shape()) {
    type.shape.emplace();
    for (const auto& dim : proto.shape().dim()) type.shape->push_back(decode_dim(dim));
  }
  return type;
}

// A sequence of anything but tensors, such as the maps that a classifier gives, is opaque.
Type decode_sequence_type(const onnx::TypeProto& item) {
  if (!item.has_tensor_type()) return {.kind = Type::Kind::kOpaque};
  Type type = decode_tensor_type(item.tensor_type());
  type.kind = Type::Kind::kSequence;
  return type;
}

}  // namespace

Type decode_type(const onnx::TypeProto& proto) {
  switch (proto.value_case()) {
    case onnx::TypeProto::kTensorType: return decode_tensor_type(proto.tensor_type());
    case onnx::TypeProto::kSequenceType: return decode_sequence_type(proto.sequence_type().elem_type());
    case onnx::TypeProto::kOptionalType: {
      Type type = decode_type(proto.optional_type().elem_type());
      type.is_optional = true;
      return type;
    }
    case onnx::TypeProto::kMapType: return {.kind = Type::Kind::kMap};
    case onnx::TypeProto::kSparseTensorType: return {.kind = Type::Kind::kSparseTensor};
    case onnx::TypeProto::kOpaqueType: return {.kind = Type::Kind::kOpaque};
    default: return {};
  }
}

onnx::TypeProto encode_type(const Type& type) {
  onnx::TypeProto proto;
  if (!type.is_tensor() && !type.is_sequence()) return proto;
  onnx::TypeProto* inner = type.is_optional ? proto.mutable_optional_type()->mutable_elem_type() : &proto;
  if (type.is_sequence()) inner = inner->mutable_sequence_type()->mutable_elem_type();
  inner->mutable_tensor_type()->set_elem_type(std::to_underlying(type.dtype));
  if (!type.shape) return proto;
  auto& shape = *inner->mutable_tensor_type()->mutable_shape();
  for (const Dim& dim : *type.shape) {
    auto& added = *shape.add_dim();
    if (dim.is_number()) {
      added.set_dim_value(dim.value());
    } else if (!dim.is_unknown()) {
      added.set_dim_param(dim.to_text());
    }
  }
  return proto;
}

}  // namespace assay::io
