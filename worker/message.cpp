#include "worker/message.h"

#include <cstring>
#include <stdexcept>

namespace assay::wire {

Message& Message::add(std::string key, std::string value) { return add_view(std::move(key), keep(std::move(value))); }

Message& Message::add_view(std::string key, std::string_view value) {
  fields_.push_back({std::move(key), value});
  return *this;
}

Message& Message::add_tensor(const TensorView& tensor) {
  std::string type;
  append_number(type, tensor.dtype);
  for (const int64_t dim : tensor.dims) append_number(type, dim);
  return add("tensor", tensor.name).add("type", std::move(type)).add_view("data", tensor.data);
}

std::string_view Message::keep(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  owners_.push_back(owner);
  return *owner;
}

std::string Message::get(std::string_view key) const {
  const std::vector<std::string_view> values = all(key);
  return values.empty() ? std::string() : std::string(values[0]);
}

std::vector<std::string_view> Message::all(std::string_view key) const {
  std::vector<std::string_view> values;
  for (const Field& field : fields_) {
    if (field.key == key) values.push_back(field.value);
  }
  return values;
}

std::vector<TensorView> Message::tensors() const {
  const auto names = all("tensor");
  auto types = all("type");
  const auto data = all("data");
  if (types.size() != names.size() || data.size() != names.size()) throw std::runtime_error("a tensor is incomplete");
  std::vector<TensorView> tensors;
  for (size_t i = 0; i < names.size(); ++i) {
    TensorView tensor{std::string(names[i]), static_cast<int64_t>(take_number(types[i])), {}, data[i]};
    while (!types[i].empty()) tensor.dims.push_back(static_cast<int64_t>(take_number(types[i])));
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

std::string pack_strings(const std::vector<std::string_view>& strings) {
  std::string packed;
  for (const std::string_view string : strings) {
    append_number(packed, string.size());
    packed += string;
  }
  return packed;
}

std::vector<std::string_view> unpack_strings(std::string_view packed) {
  std::vector<std::string_view> strings;
  while (!packed.empty()) strings.push_back(take_bytes(packed, take_number(packed)));
  return strings;
}

void append_number(std::string& bytes, uint64_t number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

uint64_t take_number(std::string_view& rest) {
  uint64_t number = 0;
  const std::string_view bytes = take_bytes(rest, sizeof number);
  std::memcpy(&number, bytes.data(), bytes.size());
  return number;
}

std::string_view take_bytes(std::string_view& rest, uint64_t size) {
  if (size > rest.size()) throw std::runtime_error("a message is cut off");
  const std::string_view bytes = rest.substr(0, size);
  rest.remove_prefix(size);
  return bytes;
}

}  // namespace assay::wire
