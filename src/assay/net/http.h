#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

// HTTP/1.1 messages.
namespace assay::net {

using Fields = std::map<std::string, std::string>;

// Returns an empty string if there is no such field.
std::string field(const Fields& fields, const std::string& name);

std::string percent_decoded(std::string_view encoded);
std::string percent_encoded(std::string_view plain);

struct Request {
  std::string method, path;
  Fields query;
  Fields headers;  // by their names in lower case
  std::string body;
};

struct Response {
  unsigned status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string body;
  Fields headers;
  // If set, it is told the status that is sent, which is 503 if the server has no memory for this response.
  std::function<void(unsigned)> before_sending;
};

// Must be called in a catch block. For an Error, the body has its message, and its help on a second line.
Response response_to_exception();

}  // namespace assay::net
