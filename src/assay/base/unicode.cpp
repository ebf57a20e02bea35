#include "assay/base/unicode.h"

#include <algorithm>
#include <bit>
#include <boost/nowide/utf/convert.hpp>
#include <cstring>

namespace assay {

namespace utf = boost::nowide::utf;

std::string to_utf8(std::u32string_view characters) {
  return utf::convert_string<char>(characters.begin(), characters.end());
}

size_t utf8_length(std::string_view bytes) {
  const auto* end = bytes.begin();
  return utf::is_valid_codepoint(utf::utf_traits<char>::decode(end, bytes.end())) ? end - bytes.begin() : 0;
}

// The library's own conversion would also drop the good byte that follows a bad one.
std::u32string from_utf8(std::string_view bytes) {
  std::u32string characters;
  for (; !bytes.empty(); bytes.remove_prefix(std::max<size_t>(utf8_length(bytes), 1))) {
    const auto* at = bytes.begin();
    const utf::code_point code = utf::utf_traits<char>::decode(at, bytes.end());
    characters += utf::is_valid_codepoint(code) ? code : U'\ufffd';
  }
  return characters;
}

bool is_utf8(std::string_view bytes) { return utf::convert_string<char>(bytes.begin(), bytes.end()) == bytes; }

std::string decode_text(std::string_view content) {
  if (!content.starts_with("\xff\xfe") && !content.starts_with("\xfe\xff"))
    return std::string(content.substr(content.starts_with("\xef\xbb\xbf") ? 3 : 0));
  std::u16string units(content.size() / 2, 0);
  std::memcpy(units.data(), content.data(), 2 * units.size());
  if (units[0] != u'\ufeff') std::ranges::transform(units, units.begin(), std::byteswap<char16_t>);
  return utf::convert_string<char>(units.substr(1));
}

}  // namespace assay
