#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>

#include "assay/net/http.h"

namespace assay::net {

// Must be called once, from any thread, while the server exists. If answers that clients have not yet read fill the
// memory set aside for them, a large answer waits a moment and is then replaced by a 503.
using Respond = std::function<void(Response)>;

// The bytes that the requests under way may take together. A connection may always take 64 kB beyond it.
constexpr uint64_t request_memory_limit(uint64_t largest_body) {
  return std::max<uint64_t>(256 << 20, largest_body + (128 << 20));
}

struct Service {
  // An exception that it throws becomes an error response. It is called on a second thread for a large request, so that
  // small ones are not held up.
  std::function<void(Request, const Respond&)> answer;
  uint64_t largest_body = 0;

  // May refuse a request before its body is read.
  std::function<std::optional<Response>(const Request&)> precheck;
  // Is called on every response just before it is sent, including the server's own refusals.
  std::function<void(Response&)> finish;

  // The time allowed for a request's header. Its body gets the same, plus the time that it takes at 64 kB a second.
  double timeout_seconds = 60;
  double drain_seconds = 0;      // how long requests under way may go on after a signal
  bool ends_with_input = false;  // when standard input closes
};

// Other sites' pages must not reach it through the user's browser. So it refuses a request from a foreign Origin, and
// on loopback one for a foreign Host, which is how a rebound DNS name arrives.
class Server {
 public:
  // Tries up to `ports` ports from `port` on, and listens on the first that is free. For port 0 the system chooses.
  Server(const std::string& host, uint64_t port, int ports);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] std::string url() const;
  [[nodiscard]] bool is_loopback() const;

  // From then on SIGINT and SIGTERM end run(), and no longer the process.
  void catch_signals();

  // False if requests were left unanswered.
  bool run(const Service& service);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace assay::net
