#include "assay/net/server.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "assay/base/error.h"
#include "assay/net/conversation.h"

namespace assay::net {
namespace {

using Code = boost::system::error_code;

constexpr rlim_t kMostConnections = 4096;
constexpr std::chrono::milliseconds kTick{100};

// Half of the descriptors stay free for the rest of the process.
size_t connection_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, 2 * kMostConnections));
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return std::min(kMostConnections, limit.rlim_cur / 2);
}

// A worker that inherited a socket would hold it open.
void set_close_on_exec(int socket) { ::fcntl(socket, F_SETFD, FD_CLOEXEC); }

}  // namespace

struct Server::State : ServerConnections {
  using Phase = Connection::Phase;

  tcp::acceptor acceptor{context};
  asio::signal_set signals{context};
  size_t room = connection_limit();

  awaitable<void> accept() {
    while (acceptor.is_open()) {
      Code error;
      const auto token = asio::redirect_error(asio::use_awaitable, error);
      tcp::socket socket = co_await acceptor.async_accept(token);
      if (error) {  // Descriptors have run out, and some will come free.
        asio::steady_timer pause(context, kTick);
        co_await pause.async_wait(token);
        continue;
      }
      set_close_on_exec(socket.native_handle());
      // At the limit, the oldest connection that awaits no answer is closed, so that idle ones keep nobody out.
      if (connections.size() >= room) {
        const auto oldest = std::ranges::find_if(connections, [](const Connection& each) {
          return each.phase != Phase::kAnswering && each.socket.is_open();
        });
        if (oldest == connections.end()) continue;
        std::ignore = oldest->socket.close(error);
      }
      std::ignore = socket.set_option(tcp::no_delay(true), error);
      const auto place = connections.emplace(connections.end(), std::move(socket));
      asio::co_spawn(context, serve_connection(*place), [this, place](const std::exception_ptr&) {
        hold(*place, 0);
        release_answer(*place);
        connections.erase(place);
      });
    }
  }

  // One timer for all is cheaper than one for each read and write.
  awaitable<void> enforce_deadlines() {
    for (asio::steady_timer tick(context); !drain_end || (!connections.empty() && Clock::now() < *drain_end);) {
      tick.expires_after(kTick);
      co_await tick.async_wait(asio::use_awaitable);
      const bool needs_memory = answers.is_used_up();
      for (const Clock::time_point now = Clock::now(); Connection& each : connections) {
        if (needs_memory && each.unread > 0 && after(kStallTimeout, each.last_write) < now) each.interrupt();
        const bool is_unused = each.phase == Phase::kIdle || each.deadline > after(service->timeout_seconds, now);
        if (each.deadline < now || (drain_end && is_unused && each.phase != Phase::kAnswering)) each.interrupt();
      }
    }
    context.stop();
  }

  // Starts to drain the requests under way. A second call or signal stops the server at once.
  void end() {
    if (drain_end || service->drain_seconds == 0) return context.stop();
    drain_end = after(service->drain_seconds);
    acceptor.close();
    signals.async_wait([this](const auto&...) { context.stop(); });
  }

  // Discards standard input, and throws when it closes.
  awaitable<void> drain_input() {
    asio::posix::stream_descriptor input(context, ::dup(STDIN_FILENO));
    for (std::array<char, 256> bytes{};;) co_await input.async_read_some(asio::buffer(bytes), asio::use_awaitable);
  }

  Code listen(const tcp::endpoint& wanted) {
    acceptor = tcp::acceptor(context);
    Code error = acceptor.open(wanted.protocol(), error);
    if (!error) set_close_on_exec(acceptor.native_handle());
    if (!error) error = acceptor.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error) error = acceptor.bind(wanted, error);
    if (!error) error = acceptor.listen(tcp::acceptor::max_listen_connections, error);
    if (!error) endpoint = acceptor.local_endpoint();
    return error;
  }
};

Server::Server(const std::string& host, uint64_t port, int ports) : state_(std::make_unique<State>()) {
  if (port > UINT16_MAX) bad_input("{} is no port: the last is {}", port, UINT16_MAX);
  state_->host = host;
  Code error;
  const auto found = tcp::resolver(state_->context).resolve(host, "0", tcp::resolver::numeric_service, error);
  if (error || found.empty() || host.empty())
    throw Error(Cause::kBadInput, text("\"{}\" is no address", host), "give one of this machine's, or 0.0.0.0 for all");
  const auto v4 = std::ranges::find_if(found, [](const auto& each) { return each.endpoint().address().is_v4(); });
  const asio::ip::address address = (v4 != found.end() ? v4 : found.begin())->endpoint().address();
  for (int tried = 0; tried < ports; ++tried) {
    error = state_->listen({address, static_cast<uint16_t>(port + tried)});
    if (error != asio::error::address_in_use) break;
  }
  if (error)
    throw Error(Cause::kBadInput, text("cannot listen on port {} of {}: {}", port, host, error.message()),
                "choose another --port or --host; with --port 0 any free one is taken");
}

Server::~Server() = default;

std::string Server::url() const {
  const std::string host = state_->endpoint.address().is_unspecified() ? "localhost" : state_->host;
  return text("http://{}:{}/", host.contains(':') ? "[" + host + "]" : host, state_->endpoint.port());
}

bool Server::is_loopback() const { return state_->endpoint.address().is_loopback(); }

void Server::catch_signals() {
  for (const int signal : {SIGINT, SIGTERM}) state_->signals.add(signal);
}

bool Server::run(const Service& service) {
  state_->service = &service;
  const auto end = [this](const auto&...) { state_->end(); };
  state_->signals.async_wait(end);
  if (service.ends_with_input) asio::co_spawn(state_->context, state_->drain_input(), end);
  asio::co_spawn(state_->context, state_->accept(), asio::detached);
  asio::co_spawn(state_->context, state_->enforce_deadlines(), asio::detached);
  state_->context.run();
  state_->helper.stop();
  state_->helper.join();
  state_->signals.clear();
  return std::ranges::none_of(state_->connections,
                              [](const Connection& each) { return each.phase == Connection::Phase::kAnswering; });
}

}  // namespace assay::net
