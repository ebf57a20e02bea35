#pragma once

#include <memory>

#include "assay/net/http.h"

namespace assay::net {

struct Url {
  bool is_secure = false;
  std::string host, port;
  std::string path;  // without a slash at its end

  // Without a scheme it is http.
  static Url parse(std::string_view address);
};

// Holds one connection, which is opened on first use and kept alive. It follows no redirect.
class Client {
 public:
  explicit Client(Url url);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // The path is encoded already. Throws an Error of Cause::kUnavailable if no response comes in time.
  Response ask(const Request& request, double seconds);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace assay::net
