#include "assay/io/wire.h"

#include "assay/base/error.h"

namespace assay::io {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Joining small pieces keeps a rope short.
constexpr size_t kSmallMessage = 4096;

struct Field {
  int number = 0;
  bool is_delimited = false;
  std::string_view payload;
  std::string_view whole;
};

[[noreturn]] void damaged() { bad_input("its content is not valid protobuf"); }

[[noreturn]] void cut_off(uint64_t missing) {
  throw Error(Cause::kBadInput, text("it is cut off: at least {} missing", counted(missing, "byte")),
              "copy or download the file again");
}

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    if (rest.empty()) cut_off(1);
    const auto byte = static_cast<uint8_t>(rest[0]);
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  damaged();
}

Field take_field(std::string_view& rest) {
  const std::string_view start = rest;
  const uint64_t tag = take_varint(rest);
  if (tag < 8 || tag > UINT32_MAX) damaged();
  uint64_t length = 0;
  switch (tag & 7) {
    case kVarint: take_varint(rest); break;
    case kFixed64: length = 8; break;
    case kDelimited: length = take_varint(rest); break;
    case kFixed32: length = 4; break;
    default: damaged();
  }
  if (length > INT64_MAX) damaged();
  if (length > rest.size()) cut_off(length - rest.size());
  const std::string_view payload = rest.substr(0, length);
  rest.remove_prefix(length);
  return {.number = static_cast<int>(tag >> 3),
          .is_delimited = (tag & 7) == kDelimited,
          .payload = payload,
          .whole = start.substr(0, start.size() - rest.size())};
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

}  // namespace

SplitMessage::SplitMessage(const Bytes& message, std::initializer_list<int> numbers) {
  for (const int number : numbers) fields_[number];
  for (std::string_view rest = message.view(); !rest.empty();) {
    const Field field = take_field(rest);
    if (field.is_delimited && fields_.contains(field.number)) {
      fields_[field.number].push_back(message.part(field.payload));
    } else {
      rest_ += field.whole;
    }
  }
}

void SplitMessage::malformed() { damaged(); }

void Rope::append(Bytes bytes) {
  size_ += bytes.size();
  if (bytes.size() > 0) pieces_.push_back(std::move(bytes));
}

void Rope::append(const Rope& other) {
  size_ += other.size_;
  pieces_.append_range(other.pieces_);
}

std::string Rope::flatten() const {
  std::string whole;
  whole.reserve(size_);
  for (const Bytes& piece : pieces_) whole += piece.view();
  return whole;
}

void Rope::write_to(AtomicFile& file) const {
  for (const Bytes& piece : pieces_) file.write(piece.view());
}

Rope insert_fields(std::string message, const std::multimap<int, Rope>& fields) {
  const Bytes source(std::move(message));
  std::string_view rest = source.view();
  Rope woven;
  for (const auto& [number, content] : fields) {
    const std::string_view start = rest;
    for (std::string_view ahead = rest; !ahead.empty() && take_field(ahead).number <= number;) rest = ahead;
    woven.append(source.part(start.substr(0, start.size() - rest.size())));
    woven.append(Bytes(varint(number << 3 | kDelimited) + varint(content.size())));
    woven.append(content);
  }
  woven.append(source.part(rest));
  return woven.size() <= kSmallMessage ? Rope(Bytes(woven.flatten())) : woven;
}

}  // namespace assay::io
