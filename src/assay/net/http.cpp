#include "assay/net/http.h"

#include <charconv>

#include "assay/base/error.h"

namespace assay::net {

std::string field(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  return found != fields.end() ? found->second : "";
}

std::string percent_decoded(std::string_view encoded) {
  std::string decoded;
  for (size_t i = 0; i < encoded.size(); ++i) {
    uint8_t byte = 0;
    const char* at = encoded.data() + i;
    const bool is_escape =
        *at == '%' && i + 2 < encoded.size() && std::from_chars(at + 1, at + 3, byte, 16).ptr == at + 3;
    decoded += is_escape ? static_cast<char>(byte) : *at;
    if (is_escape) i += 2;
  }
  return decoded;
}

std::string percent_encoded(std::string_view plain) {
  std::string encoded;
  for (const char c : plain) {
    const auto byte = static_cast<unsigned char>(c);
    encoded +=
        std::isalnum(byte) != 0 || std::string_view("-._~").contains(c) ? std::string(1, c) : text("%{:02X}", byte);
  }
  return encoded;
}

Response response_to_exception() {
  try {
    throw;
  } catch (const Error& error) {
    return {.status = error.cause() == Cause::kUnavailable ? 503U : 400U,
            .body = text("{}\n{}", error.what(), error.help())};
  } catch (const std::bad_alloc&) {
    return {.status = 503, .body = "out of memory\n"};
  } catch (const std::exception& error) {
    return {.status = 500, .body = text("internal error: {}\nthis is a bug in assay; please report it", error.what())};
  }
}

}  // namespace assay::net
