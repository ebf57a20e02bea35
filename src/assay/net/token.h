#pragma once

#include "assay/base/bytes.h"

// Bearer tokens.
namespace assay::net {

// Returns the token without surrounding white space. Throws unless an HTTP header can carry it.
std::string checked_token(std::string_view token);
std::string token_in(const Path& file);

// Whether the Authorization header holds the token. The comparison takes constant time.
bool has_bearer_token(std::string_view authorization, std::string_view token);

}  // namespace assay::net
