#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <list>

#include "assay/net/allowance.h"
#include "assay/net/server.h"

// HTTP on the connections that the server has accepted.
namespace assay::net {

namespace asio = boost::asio;
using asio::awaitable;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;

constexpr double kIdleTimeout = 75;
// While memory for answers is short, a client that reads nothing of its answer for this many seconds is dropped.
constexpr double kStallTimeout = 2;
// A request or an answer of up to this size is never refused for lack of memory.
constexpr size_t kSmallMessageBytes = 1 << 16;

Clock::time_point after(double seconds, Clock::time_point start = Clock::now());

struct Connection {
  enum class Phase : uint8_t { kIdle, kReading, kAnswering };

  tcp::socket socket;
  boost::beast::flat_buffer buffer;
  Phase phase = Phase::kReading;
  Clock::time_point deadline = after(kIdleTimeout);
  uint64_t held = 0;             // bytes of its request
  uint64_t unread = 0;           // bytes of its answer, if that is large
  Clock::time_point last_write;  // when the client last read some of the answer

  void interrupt() {
    boost::system::error_code ignored;
    std::ignore = socket.cancel(ignored);
    deadline = {};
  }
};

// The open connections of one server, and the state that they share.
struct ServerConnections {
  asio::io_context context{1};
  std::list<Connection> connections;
  asio::thread_pool helper{1};
  std::string host;
  tcp::endpoint endpoint;
  const Service* service = nullptr;
  uint64_t held = 0;  // bytes held by all requests together
  Allowance answers{256 << 20};
  std::array<char, kSmallMessageBytes> discarded{};
  std::optional<Clock::time_point> drain_end;

  void hold(Connection& connection, uint64_t bytes) { held += bytes - std::exchange(connection.held, bytes); }

  void release_answer(Connection& connection) { answers.give_back(std::exchange(connection.unread, 0)); }

  // Answers the connection's requests one after another. It ends by throwing if the connection fails or times out.
  awaitable<void> serve_connection(Connection& connection);
};

}  // namespace assay::net
