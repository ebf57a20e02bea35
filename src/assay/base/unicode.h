#pragma once

#include <string>
#include <string_view>

namespace assay {

std::string to_utf8(std::u32string_view characters);

// Each byte that is not UTF-8 becomes U+FFFD.
std::u32string from_utf8(std::string_view bytes);

// The length of the UTF-8 character that `bytes` starts with, or 0 if there is none.
size_t utf8_length(std::string_view bytes);

bool is_utf8(std::string_view bytes);

// A text file's content as UTF-8, without its byte order mark. Only that mark can declare UTF-16: nothing is guessed.
std::string decode_text(std::string_view content);

}  // namespace assay
