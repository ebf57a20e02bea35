#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// The messages between assay and a worker. docs/architecture.md lists them.
namespace assay::wire {

inline constexpr std::string_view kProtocolVersion = "1";

// A tensor that lives elsewhere, in the layout of ONNX's raw_data.
struct TensorView {
  static constexpr int64_t kSequence = -2;  // its dims are its length and its tensors' type, and those tensors follow
  static constexpr int64_t kNothing = -1;   // an optional that is empty
  static constexpr int64_t kNotATensor = 0;
  static constexpr int64_t kString = 8;

  std::string name;
  int64_t dtype = kNotATensor;  // ONNX's number for it
  std::vector<int64_t> dims;
  std::string_view data;  // for strings, see pack_strings()
};

// A kind and a list of fields. A key may repeat.
class Message {
 public:
  struct Field {
    std::string key;
    std::string_view value;
  };

  explicit Message(std::string kind = {}) : kind_(std::move(kind)) {}

  [[nodiscard]] const std::string& kind() const { return kind_; }
  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }

  Message& add(std::string key, std::string value);
  // Not copied: `value` must live as long as the message, or belong to something that it keeps.
  Message& add_view(std::string key, std::string_view value);
  Message& add_tensor(const TensorView& tensor);

  std::string_view keep(std::string bytes);
  void keep(std::shared_ptr<const void> owner) { owners_.push_back(std::move(owner)); }

  // The first value, or an empty one.
  [[nodiscard]] std::string get(std::string_view key) const;
  [[nodiscard]] std::vector<std::string_view> all(std::string_view key) const;
  [[nodiscard]] std::vector<TensorView> tensors() const;

 private:
  std::string kind_;
  std::vector<Field> fields_;
  std::vector<std::shared_ptr<const void>> owners_;
};

// Each string follows its length, a little-endian uint64.
std::string pack_strings(const std::vector<std::string_view>& strings);
std::vector<std::string_view> unpack_strings(std::string_view packed);

void append_number(std::string& bytes, uint64_t number);
// These two throw std::runtime_error if `rest` is too short.
uint64_t take_number(std::string_view& rest);
std::string_view take_bytes(std::string_view& rest, uint64_t size);

}  // namespace assay::wire
