#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <list>

#include "assay/net/server.h"

// HTTP on the connections that the server has accepted.
namespace assay::net {

namespace asio = boost::asio;
using asio::awaitable;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;

constexpr double kLongestSilence = 75;

Clock::time_point after(double seconds, Clock::time_point start = Clock::now());

struct Connection {
  enum class Phase : uint8_t { kIdle, kReading, kAnswering };

  tcp::socket socket;
  boost::beast::flat_buffer buffer;
  Phase phase = Phase::kReading;
  Clock::time_point deadline = after(kLongestSilence);
  uint64_t held = 0;  // bytes of its request

  void interrupt() {
    boost::system::error_code ignored;
    std::ignore = socket.cancel(ignored);
    deadline = {};
  }
};

struct Conversations {
  asio::io_context context{1};
  std::list<Connection> connections;
  asio::thread_pool helper{1};
  std::string host;
  tcp::endpoint endpoint;
  const Service* service = nullptr;
  uint64_t held = 0;
  std::optional<Clock::time_point> drain_end;

  void hold(Connection& connection, uint64_t bytes) { held += bytes - std::exchange(connection.held, bytes); }

  // A connection that fails or falls silent throws, and so ends.
  awaitable<void> converse(Connection& connection);
};

}  // namespace assay::net
