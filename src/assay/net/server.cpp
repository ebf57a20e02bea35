#include "assay/net/server.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <list>

#include "assay/base/error.h"

namespace assay::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::ip::tcp;
using Code = boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Parser = http::request_parser<http::string_body>;

constexpr double kLongestSilence = 75, kLongestLinger = 2;
constexpr double kSlowest = 64e3;  // bytes a second
constexpr uint32_t kLargestHeader = 1 << 18;
constexpr size_t kSmall = 1 << 16;
constexpr uint64_t kLeastRoom = 256 << 20;  // for the bodies of all requests together
constexpr rlim_t kMostConnections = 4096;
constexpr std::chrono::milliseconds kTick{100};

Clock::time_point after(double seconds, Clock::time_point start = Clock::now()) {
  return start + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(std::min(seconds, 1e7)));
}

Request request_of(const http::request_header<>& header) {
  const std::string_view target = header.target();
  const size_t mark = std::min(target.find('?'), target.size());
  Request request{.method = header.method_string(), .path = percent_decoded(target.substr(0, mark))};
  for (const std::string& pair : split(target.substr(std::min(mark + 1, target.size())), '&')) {
    const size_t sign = pair.find('=');
    request.query[pair.substr(0, sign)] = sign == std::string::npos ? "" : percent_decoded(pair.substr(sign + 1));
  }
  for (const auto& each : header) request.headers[lowercase(each.name_string())] = each.value();
  return request;
}

// With any port, since a tunnel may forward another.
bool names_loopback(std::string_view host) {
  const std::string name =
      lowercase(host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':')));
  Code error;
  const asio::ip::address address = asio::ip::make_address(name, error);
  return error ? name == "localhost" : address.is_loopback();
}

// Half of the descriptors stay free for the rest of the process.
size_t room_for_connections() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, 2 * kMostConnections));
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return std::min(kMostConnections, limit.rlim_cur / 2);
}

// A worker that inherited a socket would hold it open.
void keep_from_children(int socket) { ::fcntl(socket, F_SETFD, FD_CLOEXEC); }

struct Connection {
  enum class Phase : uint8_t { kIdle, kReading, kAnswering };

  tcp::socket socket;
  boost::beast::flat_buffer buffer;
  Phase phase = Phase::kReading;
  Clock::time_point deadline = after(kLongestSilence);
  uint64_t held = 0;  // bytes of its request

  void interrupt() {
    Code ignored;
    std::ignore = socket.cancel(ignored);
    deadline = {};
  }
};

}  // namespace

struct Server::State {
  using Phase = Connection::Phase;

  asio::io_context context{1};
  std::list<Connection> connections;
  asio::thread_pool helper{1};
  tcp::acceptor acceptor{context};
  asio::signal_set signals{context};
  std::string host;
  tcp::endpoint endpoint;
  const Service* service = nullptr;
  uint64_t held = 0;
  std::optional<Clock::time_point> drain_end;

  [[nodiscard]] Response too_large() const {
    return {.status = 413, .body = text("a request may hold at most {} bytes\n", service->largest_body)};
  }

  // Decided before the body is read.
  [[nodiscard]] std::optional<Response> refusal(const Request& request) const {
    const std::string asked = field(request.headers, "host");
    const std::string origin = field(request.headers, "origin");
    if (endpoint.address().is_loopback() && !names_loopback(asked) &&
        lowercase(asked.substr(0, asked.find(':'))) != lowercase(host))
      return Response{.status = 403, .body = "this server answers only to localhost\nopen it to others with --host\n"};
    if (!origin.empty() && origin != "http://" + asked && origin != "https://" + asked)
      return Response{.status = 403, .body = "this server answers only its own pages\n"};
    if (parse_unsigned(field(request.headers, "content-length")).value_or(0) > service->largest_body)
      return too_large();
    return service->screen ? service->screen(request) : std::nullopt;
  }

  [[nodiscard]] Response response_to(const Code& error) const {
    if (error == http::error::body_limit) return too_large();
    if (error == http::error::header_limit) return {.status = 431, .body = "the request's header is too large\n"};
    if (error == asio::error::operation_aborted) return {.status = 408, .body = "the request came too slowly\n"};
    return {.status = 400, .body = text("this is no HTTP request: {}\n", error.message())};
  }

  void hold(Connection& connection, uint64_t bytes) { held += bytes - std::exchange(connection.held, bytes); }

  // Gives a refusal, or else fills the request.
  awaitable<std::optional<Response>> read(Connection& connection, Parser& parser, Request& request) {
    Code error;
    const auto token = asio::redirect_error(asio::use_awaitable, error);
    const Clock::time_point first_deadline = connection.deadline = after(service->patience);
    parser.header_limit(kLargestHeader);
    parser.body_limit(service->largest_body);
    co_await http::async_read_header(connection.socket, connection.buffer, parser, token);
    if (error) co_return response_to(error);
    request = request_of(parser.get());
    if (std::optional<Response> refused = refusal(request)) co_return refused;
    if (lowercase(field(request.headers, "expect")) == "100-continue") {
      constexpr std::string_view kGoOn = "HTTP/1.1 100 Continue\r\n\r\n";
      co_await asio::async_write(connection.socket, asio::buffer(kGoOn), asio::use_awaitable);
    }
    while (!parser.is_done()) {
      co_await http::async_read_some(connection.socket, connection.buffer, parser, token);
      if (error) co_return response_to(error);
      hold(connection, parser.get().body().size());
      connection.deadline =
          std::min(after(static_cast<double>(connection.held) / kSlowest, first_deadline), after(service->patience));
      if (connection.held > kSmall && held / 2 > std::max(kLeastRoom / 2, service->largest_body))
        co_return Response{.status = 503, .body = "too many large requests are under way\ntry again later"};
      connection.buffer.reserve(kSmall);
    }
    request.body = std::move(parser.get().body());
    co_return std::nullopt;
  }

  awaitable<Response> answer(Request request) {
    // It never expires, and is cancelled when the response is there.
    asio::steady_timer wait(context, Clock::time_point::max());
    Response response;
    const Respond respond = [this, &wait, &response](Response given) {
      asio::post(context, [&wait, &response, given = std::move(given)]() mutable {
        response = std::move(given);
        wait.cancel();
      });
    };
    const bool is_large = request.body.size() > kSmall;
    auto call = [this, respond, request = std::move(request)]() mutable {
      try {
        service->answer(std::move(request), respond);
      } catch (const std::exception&) {
        respond(response_to_exception());
      }
    };
    if (is_large) {
      asio::post(helper, std::move(call));
    } else {
      call();
    }
    Code cancelled;
    co_await wait.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
    co_return response;
  }

  awaitable<void> send(Connection& connection, Response response, bool stays_open, bool has_body) const {
    if (service->finish) service->finish(response);
    connection.deadline = after(service->patience + (static_cast<double>(response.body.size()) / kSlowest));
    http::response<http::string_body> message(static_cast<http::status>(response.status), 11, std::move(response.body));
    message.set(http::field::content_type, response.type);
    message.set(http::field::cache_control, "no-store");
    message.set("X-Content-Type-Options", "nosniff");
    message.set("Cross-Origin-Resource-Policy", "same-origin");
    for (const auto& [name, value] : response.headers) message.set(name, value);
    message.keep_alive(stays_open);
    message.prepare_payload();
    if (!has_body) message.body().clear();
    co_await http::async_write(connection.socket, message, asio::use_awaitable);
  }

  // A connection that fails or falls silent throws, and so ends.
  awaitable<void> converse(Connection& connection) {
    for (bool stays_open = true; stays_open;) {
      if (connection.buffer.size() == 0) {
        connection.buffer.commit(
            co_await connection.socket.async_read_some(connection.buffer.prepare(4096), asio::use_awaitable));
      }
      connection.phase = Phase::kReading;
      Request request;
      std::optional<Response> response;
      {
        Parser parser;
        response = co_await read(connection, parser, request);
        stays_open = !response && parser.keep_alive();
      }
      connection.phase = Phase::kAnswering;
      connection.deadline = Clock::time_point::max();
      const bool is_head = request.method == "HEAD";
      if (is_head) request.method = "GET";
      if (!response) response = co_await answer(std::move(request));
      hold(connection, 0);
      stays_open &= !drain_end;
      co_await send(connection, *std::move(response), stays_open, !is_head);
      connection.phase = Phase::kIdle;
      connection.deadline = after(kLongestSilence);
    }
    // To close with bytes unread would reset the connection, and the client might lose the response.
    connection.socket.shutdown(tcp::socket::shutdown_send);
    for (;;) {
      connection.deadline = std::min(connection.deadline, after(kLongestLinger));
      co_await connection.socket.async_read_some(connection.buffer.prepare(kSmall), asio::use_awaitable);
      if (connection.deadline < Clock::now()) break;
    }
  }

  awaitable<void> accept() {
    for (const size_t room = room_for_connections(); acceptor.is_open();) {
      Code error;
      const auto token = asio::redirect_error(asio::use_awaitable, error);
      tcp::socket socket = co_await acceptor.async_accept(token);
      if (error) {  // Descriptors have run out, and some will come free.
        asio::steady_timer pause(context, kTick);
        co_await pause.async_wait(token);
        continue;
      }
      keep_from_children(socket.native_handle());
      // Those that only hold a place must not keep others out.
      if (connections.size() >= room) {
        const auto oldest = std::ranges::find_if(connections, [](const Connection& each) {
          return each.phase != Phase::kAnswering && each.socket.is_open();
        });
        if (oldest == connections.end()) continue;
        std::ignore = oldest->socket.close(error);
      }
      std::ignore = socket.set_option(tcp::no_delay(true), error);
      const auto place = connections.emplace(connections.end(), std::move(socket));
      asio::co_spawn(context, converse(*place), [this, place](const std::exception_ptr&) {
        hold(*place, 0);
        connections.erase(place);
      });
    }
  }

  // One timer for all is cheaper than one for each read and write.
  awaitable<void> keep_time() {
    for (asio::steady_timer tick(context); !drain_end || (!connections.empty() && Clock::now() < *drain_end);) {
      tick.expires_after(kTick);
      co_await tick.async_wait(asio::use_awaitable);
      for (const Clock::time_point now = Clock::now(); Connection& each : connections) {
        const bool is_unused = each.phase == Phase::kIdle || each.deadline > after(service->patience, now);
        if (each.deadline < now || (drain_end && is_unused && each.phase != Phase::kAnswering)) each.interrupt();
      }
    }
    context.stop();
  }

  // The second time, at once.
  void end() {
    if (drain_end || service->drain_seconds == 0) return context.stop();
    drain_end = after(service->drain_seconds);
    acceptor.close();
    signals.async_wait([this](const auto&...) { context.stop(); });
  }

  // Ends by throwing.
  awaitable<void> drain_input() {
    asio::posix::stream_descriptor input(context, ::dup(STDIN_FILENO));
    for (std::array<char, 256> bytes{};;) co_await input.async_read_some(asio::buffer(bytes), asio::use_awaitable);
  }

  Code listen(const tcp::endpoint& wanted) {
    acceptor = tcp::acceptor(context);
    Code error = acceptor.open(wanted.protocol(), error);
    if (!error) keep_from_children(acceptor.native_handle());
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
  asio::co_spawn(state_->context, state_->keep_time(), asio::detached);
  state_->context.run();
  state_->helper.stop();
  state_->helper.join();
  state_->signals.clear();
  return std::ranges::none_of(state_->connections,
                              [](const Connection& each) { return each.phase == Connection::Phase::kAnswering; });
}

}  // namespace assay::net
