#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

// An HTTP/1.1 server.
namespace assay::net {

using Fields = std::map<std::string, std::string>;

// Empty if there is none.
std::string field(const Fields& fields, const std::string& name);

std::string percent_decoded(std::string_view encoded);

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
};

struct Service {
  // An Error that it throws is answered with its message and its help.
  std::function<Response(const Request&)> answer;
  uint64_t largest_body = 0;
  bool ends_with_input = false;  // when standard input closes
};

// Other sites' pages must not reach it through the user's browser. So it refuses a request from a foreign Origin, and
// on loopback one for a foreign Host, which is how a rebound DNS name arrives.
class Server {
 public:
  // Listens on the first free one of so many ports. For port 0 the system chooses.
  Server(const std::string& host, uint64_t port, int ports);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] std::string url() const;
  [[nodiscard]] bool is_loopback() const;

  // Until SIGINT or SIGTERM.
  void run(const Service& service);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace assay::net
