#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "assay/base/bytes.h"

namespace assay::io {

using Json = nlohmann::ordered_json;

// Untrusted JSON, in linear time and to a limited depth. Throws a bad input.
Json parse_json(std::string_view source);

// On one line. Bytes that are not UTF-8 are replaced.
std::string dump_json(const Json& value);

// Passes a file's JSON to `read`. If parsing fails or `read` misses a member, the error says that the file is no
// `kind`.
void read_json_file(const Path& path, std::string_view kind, const std::string& help,
                    const std::function<void(Json&)>& read, size_t largest = SIZE_MAX);

}  // namespace assay::io
