#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>

#include "assay/net/http.h"

namespace assay::net {

// To be called once, from any thread, while the server exists. While the answers that clients have not read fill their
// memory, a large one waits a moment and is then replaced by a 503.
using Respond = std::function<void(Response)>;

// The bytes that the requests under way may take together. A connection may always take 64 kB beyond it.
constexpr uint64_t room_for(uint64_t largest_body) { return std::max<uint64_t>(256 << 20, largest_body + (128 << 20)); }

struct Service {
  // What it throws is answered for it. A large request comes on a second thread, so that it holds up no small one.
  std::function<void(Request, const Respond&)> answer;
  uint64_t largest_body = 0;

  // May refuse a request before its body is read.
  std::function<std::optional<Response>(const Request&)> screen;
  // Sees each response last, the server's own refusals too.
  std::function<void(Response&)> finish;

  // Seconds for a request's header, and for its body on top of what that takes at 64 kB a second.
  double patience = 60;
  double drain_seconds = 0;      // that requests which have begun get after a signal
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

  // From then on SIGINT and SIGTERM end run(), and no longer the process.
  void catch_signals();

  // False if requests were left unanswered.
  bool run(const Service& service);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace assay::net
