#include "assay/net/token.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "assay/base/error.h"
#include "assay/base/unicode.h"

namespace assay::net {

std::string checked_token(std::string_view token) {
  constexpr size_t kLongest = 8192;
  token = trim(token);
  if (token.empty() || token.size() > kLongest ||
      std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; }))
    throw Error(Cause::kBadInput, "a token is one word of ASCII", "`openssl rand -hex 32` makes one");
  return std::string(token);
}

std::string token_in(const Path& file) {
  const Bytes content = Bytes::map(file);
  return within(file.string(), [&] { return checked_token(decode_text(content.view())); });
}

bool has_bearer_token(std::string_view authorization, std::string_view token) {
  constexpr std::string_view kScheme = "bearer ";
  if (lowercase(authorization.substr(0, kScheme.size())) != kScheme) return false;
  const std::string_view given = trim(authorization.substr(kScheme.size()));
  return given.size() == token.size() && CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0;
}

}  // namespace assay::net
