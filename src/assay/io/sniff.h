#pragma once

#include <string_view>

namespace assay::io {

// Throws, saying what the content is instead, if it is empty or a kind of file that gets mistaken for `wanted`.
void reject_other_formats(std::string_view content, std::string_view wanted);

}  // namespace assay::io
