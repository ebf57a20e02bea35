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

constexpr double kLongestSilence = 75;
constexpr double kLongestStall = 2;  // of a client with an answer to read, while others need the memory
constexpr size_t kSmall = 1 << 16;   // A request or an answer of so many bytes is never turned away for its memory.

Clock::time_point after(double seconds, Clock::time_point start = Clock::now());

struct Connection {
  enum class Phase : uint8_t { kIdle, kReading, kAnswering };

  tcp::socket socket;
  boost::beast::flat_buffer buffer;
  Phase phase = Phase::kReading;
  Clock::time_point deadline = after(kLongestSilence);
  uint64_t held = 0;             // bytes of its request
  uint64_t unread = 0;           // bytes of its answer, if that is large
  Clock::time_point last_write;  // when the client last took some of that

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
  uint64_t held = 0;  // by all requests
  Allowance answers{256 << 20};
  std::array<char, kSmall> discarded{};
  std::optional<Clock::time_point> drain_end;

  void hold(Connection& connection, uint64_t bytes) { held += bytes - std::exchange(connection.held, bytes); }

  void release_answer(Connection& connection) { answers.give_back(std::exchange(connection.unread, 0)); }

  // A connection that fails or falls silent throws, and so ends.
  awaitable<void> converse(Connection& connection);
};

}  // namespace assay::net
