#include "assay/io/value_file.h"

#include <onnx/onnx_pb.h>
// onnx_pb.h must come first.
#include <onnx/onnx-data.pb.h>

#include "assay/base/error.h"
#include "assay/io/tensor_file.h"
#include "assay/io/tensor_proto.h"

namespace assay::io {
namespace {

using onnx::OptionalProto;
using onnx::SequenceProto;

NamedTensor decode_sequence(const Bytes& message, const Type& type, ExternalFiles& files) {
  const SplitMessage parts(message, {SequenceProto::kTensorValuesFieldNumber});
  const auto proto = parts.rest<SequenceProto>();
  if (proto.elem_type() > SequenceProto::TENSOR) bad_input("this is not a sequence of tensors");
  std::vector<Tensor> items;
  for (const Bytes& item : parts.field(SequenceProto::kTensorValuesFieldNumber)) {
    items.push_back(decode_tensor(item, files).stored.tensor);
  }
  return {proto.name(), Tensor::sequence_of(type.dtype, std::move(items))};
}

NamedTensor decode_optional(const Bytes& message, const Type& type, ExternalFiles& files) {
  const int field =
      type.is_tensor() ? OptionalProto::kTensorValueFieldNumber : OptionalProto::kSequenceValueFieldNumber;
  const SplitMessage parts(message, {field});
  const std::string name = parts.rest<OptionalProto>().name();
  if (parts.field(field).empty()) return {name, Tensor::none()};
  const Bytes& content = parts.field(field).back();
  return {name, type.is_tensor() ? decode_tensor(content, files).stored.tensor
                                 : decode_sequence(content, type, files).tensor};
}

Rope encode_plain(const NamedTensor& value) {
  if (!value.tensor.is_sequence()) return encode_tensor(value.name, {.tensor = value.tensor});
  SequenceProto proto;
  proto.set_name(value.name);
  proto.set_elem_type(SequenceProto::TENSOR);
  std::multimap<int, Rope> items;
  for (const Tensor& item : value.tensor.items()) {
    items.emplace(SequenceProto::kTensorValuesFieldNumber, encode_tensor("", {.tensor = item}));
  }
  return insert_fields(proto.SerializeAsString(), items);
}

Rope encode_optional(const NamedTensor& value) {
  OptionalProto proto;
  proto.set_name(value.name);
  std::multimap<int, Rope> content;
  if (value.tensor.dtype() != DType::kNone) {
    const bool is_sequence = value.tensor.is_sequence();
    proto.set_elem_type(is_sequence ? OptionalProto::SEQUENCE : OptionalProto::TENSOR);
    content.emplace(is_sequence ? OptionalProto::kSequenceValueFieldNumber : OptionalProto::kTensorValueFieldNumber,
                    encode_plain(value));
  }
  return insert_fields(proto.SerializeAsString(), content);
}

}  // namespace

NamedTensor load_value(const Path& path, const Type& type) {
  if (ending_of(path) != ".pb" || (!type.is_optional && !type.is_sequence())) return load_tensors(path).at(0).at(0);
  ExternalFiles files(path);
  const Bytes content = Bytes::map(path);
  return within(path.string(), [&] {
    return type.is_optional ? decode_optional(content, type, files) : decode_sequence(content, type, files);
  });
}

void save_value(const NamedTensor& value, const Type& type, const Path& path) {
  AtomicFile file(path);
  (type.is_optional ? encode_optional(value) : encode_plain(value)).write_to(file);
  file.commit();
}

}  // namespace assay::io
