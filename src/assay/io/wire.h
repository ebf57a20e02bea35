#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "assay/base/files.h"

// Protobuf's wire format, for the few messages that lie on the way to a weight. Protobuf's own parser would copy each
// weight, and stops at 2 GB.
namespace assay::io {

// A serialised message, split into some chosen fields and the rest.
class SplitMessage {
 public:
  // Sets aside the length-delimited fields with these numbers, without copying them.
  SplitMessage(const Bytes& message, std::initializer_list<int> numbers);

  [[nodiscard]] const std::vector<Bytes>& field(int number) const { return fields_.at(number); }

  // All the other fields, parsed.
  template <class Proto>
  [[nodiscard]] Proto rest() const {
    Proto proto;
    if (!proto.ParseFromString(rest_)) malformed();
    return proto;
  }

 private:
  [[noreturn]] static void malformed();

  std::map<int, std::vector<Bytes>> fields_;
  std::string rest_;
};

// Bytes in pieces, so that a weight goes from its mapping to the output without a copy between.
class Rope {
 public:
  Rope() = default;
  explicit Rope(Bytes bytes) { append(std::move(bytes)); }

  void append(Bytes bytes);
  void append(const Rope& other);

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::string flatten() const;
  void write_to(AtomicFile& file) const;

 private:
  std::vector<Bytes> pieces_;
  size_t size_ = 0;
};

// The reverse of SplitMessage: puts length-delimited fields into a serialised message, in protobuf's order.
Rope insert_fields(std::string message, const std::multimap<int, Rope>& fields);

}  // namespace assay::io
