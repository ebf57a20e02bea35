#include "assay/io/tensor_proto.h"

#include <cstring>

#include "assay/base/error.h"
#include "assay/io/proto.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/float_format.h"
#include "assay/tensor/rearrange.h"

namespace assay::io {
namespace {

using onnx::TensorProto;

constexpr int64_t kMostSparseElements = int64_t{1} << 27;

// The typed field whose packed form is the tensor's raw bytes, or 0.
int packed_field_of(DType dtype) {
  if (dtype == DType::kFloat32 || dtype == DType::kComplex64) return TensorProto::kFloatDataFieldNumber;
  if (dtype == DType::kFloat64 || dtype == DType::kComplex128) return TensorProto::kDoubleDataFieldNumber;
  return 0;
}

// An entry of a typed field holds one element, or one byte of a packed type, in its low bytes.
template <class Entries>
std::string take_entries(Entries& entries, size_t width) {
  std::string bytes(entries.size() * width, '\0');
  for (int i = 0; i < entries.size(); ++i) std::memcpy(&bytes[i * width], &entries[i], width);
  entries.Clear();
  return bytes;
}

// The types of 6 bits have an entry for each element, and are packed only in raw bytes.
constexpr int kFloat6Bits = 6;

Bytes take_listed(TensorProto& proto, const SplitMessage& parts, DType dtype) {
  if (bits_of(dtype) == kFloat6Bits) {
    std::vector<double> values;
    for (const int32_t code : proto.int32_data()) {
      if (code < 0 || code >= 1 << kFloat6Bits) invalid_model("{} is no code of {}", code, dtype);
      values.push_back(format_of(dtype).decode(code));
    }
    proto.clear_int32_data();
    return tensor_of(dtype, {std::ssize(values)}, values).bytes();
  }
  const size_t width = byte_size(dtype, 1);
  if (const int field = packed_field_of(dtype)) {
    const std::vector<Bytes>& packed = parts.field(field);
    if (packed.size() == 1) return packed[0];
    std::string bytes = take_entries(*proto.mutable_float_data(), 4) + take_entries(*proto.mutable_double_data(), 8);
    for (const Bytes& piece : packed) bytes += piece.view();
    return Bytes(std::move(bytes));
  }
  if (dtype == DType::kInt64) return Bytes(take_entries(*proto.mutable_int64_data(), width));
  if (dtype == DType::kUint32 || dtype == DType::kUint64) {
    return Bytes(take_entries(*proto.mutable_uint64_data(), width));
  }
  return Bytes(take_entries(*proto.mutable_int32_data(), width));
}

void put_listed(TensorProto& proto, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kString) {
    for (int64_t i = 0; i < tensor.size(); ++i) proto.add_string_data(tensor.string_at(i));
    return;
  }
  if (bits_of(dtype) == kFloat6Bits) {
    for (const double value : numbers_of(tensor)) proto.add_int32_data(format_of(dtype).encode(value));
    return;
  }
  const size_t width = byte_size(dtype, 1);
  const bool lists_codes = is_float(dtype) || bits_of(dtype) < 8;
  const DType code_type = width == 2 ? DType::kUint16 : DType::kUint8;
  const auto count = static_cast<int64_t>(tensor.bytes().size() / width);
  for (const int64_t entry : integers_of(lists_codes ? Tensor(code_type, {count}, tensor.bytes()) : tensor)) {
    if (dtype == DType::kInt64) {
      proto.add_int64_data(entry);
    } else if (dtype == DType::kUint32 || dtype == DType::kUint64) {
      proto.add_uint64_data(entry);
    } else {
      proto.add_int32_data(static_cast<int32_t>(entry));
    }
  }
}

ExternalPlace take_place(TensorProto& proto) {
  ExternalPlace place;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") place.location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    const auto number = parse_integer(entry.value());
    if (!number || *number < 0) invalid_model("its external {} is \"{}\"", entry.key(), entry.value());
    (entry.key() == "offset" ? place.offset : place.length.emplace()) = *number;
  }
  proto.clear_external_data();
  proto.clear_data_location();
  return place;
}

void put_place(TensorProto& proto, const ExternalPlace& place) {
  const auto add = [&](const char* key, const std::string& value) {
    auto& entry = *proto.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  proto.set_data_location(TensorProto::EXTERNAL);
  add("location", place.location);
  add("offset", std::to_string(place.offset));
  if (place.length) add("length", std::to_string(*place.length));
}

StoredTensor take_elements(TensorProto& proto, const SplitMessage& parts, ExternalFiles& files) {
  const DType dtype = dtype_from_onnx(proto.data_type());
  const Dims dims(proto.dims().begin(), proto.dims().end());
  proto.clear_data_type();
  proto.clear_dims();

  if (dtype == DType::kUndefined) invalid_model("it has no element type");
  if (dtype == DType::kString) {
    const std::vector<std::string_view> strings(proto.string_data().begin(), proto.string_data().end());
    const Tensor tensor = Tensor::of_strings(dims, strings);
    proto.clear_string_data();
    return {.tensor = tensor, .is_listed = true};
  }
  if (proto.data_location() == TensorProto::EXTERNAL) {
    const size_t size = byte_size(dtype, count_of(dims));
    const std::optional<Bytes> bytes = files.read(take_place(proto), size);
    return {.tensor = {dtype, dims, bytes ? *bytes : Bytes::zeros(size)}, .is_missing = !bytes};
  }
  if (const auto& raw = parts.field(TensorProto::kRawDataFieldNumber); !raw.empty()) {
    return {.tensor = {dtype, dims, raw.back()}};
  }
  return {.tensor = {dtype, dims, take_listed(proto, parts, dtype)}, .is_listed = true};
}

}  // namespace

DecodedTensor decode_tensor(const Bytes& message, ExternalFiles& files) {
  const SplitMessage parts(message, {TensorProto::kRawDataFieldNumber, TensorProto::kFloatDataFieldNumber,
                                     TensorProto::kDoubleDataFieldNumber});
  auto proto = parts.rest<TensorProto>();
  DecodedTensor decoded{.name = ASSAY_TAKE(proto, name)};
  decoded.stored = within(text("tensor \"{}\"", decoded.name), [&] { return take_elements(proto, parts, files); });
  decoded.stored.rest = proto.SerializeAsString();
  return decoded;
}

DecodedTensor decode_sparse_tensor(const Bytes& message, ExternalFiles& files) {
  const auto proto = SplitMessage(message, {}).rest<onnx::SparseTensorProto>();
  const DecodedTensor listed = decode_tensor(Bytes(proto.values().SerializeAsString()), files);
  const Tensor values = convert(listed.stored.tensor, unpacked(listed.stored.tensor.dtype()));
  const Tensor indices = decode_tensor(Bytes(proto.indices().SerializeAsString()), files).stored.tensor;
  const Dims dims(proto.dims().begin(), proto.dims().end());
  if (count_of(dims) > kMostSparseElements) {
    unsupported("the sparse tensor \"{}\" has over {} elements", listed.name, kMostSparseElements);
  }

  // An index is flat, or a row of coordinates.
  const Dims sizes = indices.rank() == 1 ? Dims{count_of(dims)} : dims;
  if (indices.size() != values.size() * std::ssize(sizes)) {
    invalid_model("the sparse tensor \"{}\" has indices that do not match its values", listed.name);
  }
  std::vector<int64_t> picks(count_of(dims), -1);
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t at = 0;
    for (const int64_t size : sizes) {
      const int64_t index = integer_at(indices, next++);
      if (index < 0 || index >= size) invalid_model("the sparse tensor \"{}\" has the index {}", listed.name, index);
      at = at * size + index;
    }
    picks[at] = i;
  }
  const Tensor dense = take_blocks(values, picks, 1, dims, Tensor::zeros(values.dtype(), {}));
  return {.name = listed.name, .stored = {.tensor = convert(dense, listed.stored.tensor.dtype())}};
}

Rope encode_tensor(const std::string& name, const StoredTensor& stored, const std::optional<ExternalPlace>& place) {
  const Tensor& tensor = stored.tensor;
  auto proto = parse_rest<TensorProto>(stored.rest);
  ASSAY_PUT(proto, name, name);
  proto.set_data_type(std::to_underlying(tensor.dtype()));
  proto.mutable_dims()->Assign(tensor.dims().begin(), tensor.dims().end());

  std::multimap<int, Rope> data;
  if (place) {
    put_place(proto, *place);
  } else if (!stored.is_listed && tensor.dtype() != DType::kString) {
    data.emplace(TensorProto::kRawDataFieldNumber, tensor.bytes());
  } else if (const int field = packed_field_of(tensor.dtype()); field == 0) {
    put_listed(proto, tensor);
  } else if (tensor.size() > 0) {
    data.emplace(field, tensor.bytes());
  }
  return insert_fields(proto.SerializeAsString(), data);
}

}  // namespace assay::io
