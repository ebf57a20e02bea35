#include "assay/base/unicode.h"

#include <algorithm>
#include <bit>

namespace assay {
namespace {

std::string from_utf16(std::string_view content, bool big_endian) {
  const auto unit = [&](size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(content[at]);
    const auto second = static_cast<unsigned char>(content[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::u32string characters;
  for (size_t at = 0; at + 1 < content.size(); at += 2) {
    char32_t code = unit(at);
    if ((code & 0xfc00) == 0xd800 && at + 3 < content.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit(at) & 0x3ff);
    }
    characters += code;
  }
  return to_utf8(characters);
}

}  // namespace

std::string to_utf8(std::u32string_view characters) {
  std::string bytes;
  for (const char32_t code : characters) {
    const auto trailing = std::ranges::count_if(std::u32string_view(U"\x80\x800\x10000"),
                                                [&](char32_t threshold) { return code >= threshold; });
    bytes += static_cast<char>(trailing == 0 ? code : (0xff80U >> trailing) | (code >> (6 * trailing)));
    for (auto i = trailing - 1; i >= 0; --i) bytes += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
  }
  return bytes;
}

size_t utf8_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return 1;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (lead < 0xc2 || lead > 0xf4 || bytes.size() < length) return 0;
  // The second byte rules out overlong forms, surrogates and what lies past U+10FFFF.
  const auto second = static_cast<unsigned char>(bytes[1]);
  if ((lead == 0xe0 && second < 0xa0) || (lead == 0xed && second > 0x9f)) return 0;
  if ((lead == 0xf0 && second < 0x90) || (lead == 0xf4 && second > 0x8f)) return 0;
  return std::ranges::all_of(bytes.substr(1, length - 1), [](char c) { return (c & 0xc0) == 0x80; }) ? length : 0;
}

std::u32string from_utf8(std::string_view bytes) {
  std::u32string characters;
  while (!bytes.empty()) {
    const size_t length = utf8_length(bytes);
    char32_t code = static_cast<unsigned char>(bytes[0]) & (length > 1 ? 0x7fU >> length : 0x7fU);
    for (size_t i = 1; i < length; ++i) code = code << 6 | (bytes[i] & 0x3f);
    characters += length > 0 ? code : U'\ufffd';
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return characters;
}

std::string decode_text(std::string_view content) {
  if (content.starts_with("\xef\xbb\xbf")) return std::string(content.substr(3));
  if (content.starts_with("\xff\xfe")) return from_utf16(content.substr(2), false);
  if (content.starts_with("\xfe\xff")) return from_utf16(content.substr(2), true);
  return std::string(content);
}

}  // namespace assay
