#pragma once

#include "assay/base/bytes.h"

// Bearer tokens.
namespace assay::net {

// Without the white space around it. Throws unless a header can carry it.
std::string checked_token(std::string_view token);
std::string token_in(const Path& file);

// In a time that does not depend on where the two differ.
bool bears(std::string_view authorization, std::string_view token);

}  // namespace assay::net
