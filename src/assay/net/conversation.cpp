#include "assay/net/conversation.h"

#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http.hpp>

#include "assay/base/error.h"

// GCC inlines Asio's operator delete for a coroutine but not its operator new, and then takes them for no pair.
#pragma GCC diagnostic ignored "-Wmismatched-new-delete"

namespace assay::net {
namespace {

namespace http = boost::beast::http;
using Code = boost::system::error_code;
using Parser = http::request_parser<http::string_body>;

constexpr double kLongestLinger = 2;
constexpr double kSlowest = 64e3;  // bytes a second
constexpr uint32_t kLargestHeader = 1 << 18;
constexpr size_t kSmall = 1 << 16;
constexpr uint64_t kLeastRoom = 256 << 20;  // for the bodies of all requests together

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

// The steps from a request to its response.
struct Exchange {
  Conversations& all;

  [[nodiscard]] Response too_large() const {
    return {.status = 413, .body = text("a request may hold at most {} bytes\n", all.service->largest_body)};
  }

  // Decided before the body is read.
  [[nodiscard]] std::optional<Response> refusal(const Request& request) const {
    const std::string asked = field(request.headers, "host");
    const std::string origin = field(request.headers, "origin");
    if (all.endpoint.address().is_loopback() && !names_loopback(asked) &&
        lowercase(asked.substr(0, asked.find(':'))) != lowercase(all.host))
      return Response{.status = 403, .body = "this server answers only to localhost\nopen it to others with --host\n"};
    if (!origin.empty() && origin != "http://" + asked && origin != "https://" + asked)
      return Response{.status = 403, .body = "this server answers only its own pages\n"};
    if (parse_unsigned(field(request.headers, "content-length")).value_or(0) > all.service->largest_body)
      return too_large();
    return all.service->screen ? all.service->screen(request) : std::nullopt;
  }

  [[nodiscard]] Response response_to(const Code& error) const {
    if (error == http::error::body_limit) return too_large();
    if (error == http::error::header_limit) return {.status = 431, .body = "the request's header is too large\n"};
    if (error == asio::error::operation_aborted) return {.status = 408, .body = "the request came too slowly\n"};
    return {.status = 400, .body = text("this is no HTTP request: {}\n", error.message())};
  }

  // Gives a refusal, or else fills the request.
  awaitable<std::optional<Response>> read(Connection& connection, Parser& parser, Request& request) const {
    Code error;
    const auto token = asio::redirect_error(asio::use_awaitable, error);
    const Clock::time_point first_deadline = connection.deadline = after(all.service->patience);
    parser.header_limit(kLargestHeader);
    parser.body_limit(all.service->largest_body);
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
      all.hold(connection, parser.get().body().size());
      connection.deadline = std::min(after(static_cast<double>(connection.held) / kSlowest, first_deadline),
                                     after(all.service->patience));
      if (connection.held > kSmall && all.held / 2 > std::max(kLeastRoom / 2, all.service->largest_body))
        co_return Response{.status = 503, .body = "too many large requests are under way\ntry again later"};
      connection.buffer.reserve(kSmall);
    }
    request.body = std::move(parser.get().body());
    co_return std::nullopt;
  }

  awaitable<Response> answer(Request request) const {
    // It never expires, and is cancelled when the response is there.
    asio::steady_timer wait(all.context, Clock::time_point::max());
    Response response;
    const Respond respond = [&all = all, &wait, &response](Response given) {
      asio::post(all.context, [&wait, &response, given = std::move(given)]() mutable {
        response = std::move(given);
        wait.cancel();
      });
    };
    const bool is_large = request.body.size() > kSmall;
    auto call = [&all = all, respond, request = std::move(request)]() mutable {
      try {
        all.service->answer(std::move(request), respond);
      } catch (const std::exception&) {
        respond(response_to_exception());
      }
    };
    if (is_large) {
      asio::post(all.helper, std::move(call));
    } else {
      call();
    }
    Code cancelled;
    co_await wait.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
    co_return response;
  }

  awaitable<void> send(Connection& connection, Response response, bool stays_open, bool has_body) const {
    if (all.service->finish) all.service->finish(response);
    connection.deadline = after(all.service->patience + (static_cast<double>(response.body.size()) / kSlowest));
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
};

}  // namespace

Clock::time_point after(double seconds, Clock::time_point start) {
  return start + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(std::min(seconds, 1e7)));
}

awaitable<void> Conversations::converse(Connection& connection) {
  using Phase = Connection::Phase;
  const Exchange exchange{*this};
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
      response = co_await exchange.read(connection, parser, request);
      stays_open = !response && parser.keep_alive();
    }
    connection.phase = Phase::kAnswering;
    connection.deadline = Clock::time_point::max();
    const bool is_head = request.method == "HEAD";
    if (is_head) request.method = "GET";
    if (!response) response = co_await exchange.answer(std::move(request));
    hold(connection, 0);
    stays_open &= !drain_end;
    co_await exchange.send(connection, *std::move(response), stays_open, !is_head);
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

}  // namespace assay::net
