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

constexpr double kLingerTimeout = 2;
constexpr double kLeastBytesPerSecond = 64e3;  // bytes a second
constexpr uint32_t kLargestHeader = 1 << 18;
constexpr size_t kFirstRead = 4096;
// A parsed field of the header or the query takes this much memory beside its text.
constexpr uint64_t kBytesPerField = 128;

// Beast's own string body sets aside all that Content-Length promises, before any of it has come.
struct Body : http::string_body {
  struct reader : http::string_body::reader {  // NOLINT(readability-identifier-naming): Beast looks for this name
    using http::string_body::reader::reader;
    static void init(const boost::optional<uint64_t>& /*length*/, Code& error) { error = {}; }
  };
};
using Parser = http::request_parser<Body>;

// The capacity that the body needs before the parser is given `more` further bytes.
size_t capacity_for(const Parser& parser, size_t more, uint64_t largest) {
  const std::string& body = parser.get().body();
  const uint64_t whole = parser.content_length().value_or(largest);
  const uint64_t needed = std::min<uint64_t>(body.size() + more, whole);
  return needed <= body.capacity() ? body.capacity() : std::min(4 * needed, whole);
}

// std::string would round the capacity up to twice the old one.
void reserve_exactly(std::string& body, size_t capacity) {
  if (capacity <= body.capacity()) return;
  std::string larger;
  larger.reserve(capacity);
  body = std::move(larger.append(body));
}

Response no_memory_for(std::string_view what) {
  return {.status = 503,
          .body = text("too many large {} are under way\ntry again later", what),
          .headers = {{"Retry-After", "1"}}};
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

// Any port is accepted, since a tunnel may forward from another one.
bool names_loopback(std::string_view host) {
  const std::string name =
      lowercase(host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':')));
  Code error;
  const asio::ip::address address = asio::ip::make_address(name, error);
  return error ? name == "localhost" : address.is_loopback();
}

// The steps from a request to its response.
struct Exchange {
  ServerConnections& all;

  [[nodiscard]] Response too_large() const {
    return {.status = 413, .body = text("a request may hold at most {} bytes\n", all.service->largest_body)};
  }

  // Checks the header alone, so that a request can be refused before its body is read.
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
    return all.service->precheck ? all.service->precheck(request) : std::nullopt;
  }

  [[nodiscard]] Response response_to(const Code& error) const {
    if (error == http::error::body_limit) return too_large();
    if (error == http::error::header_limit) return {.status = 431, .body = "the request's header is too large\n"};
    if (error == asio::error::operation_aborted) return {.status = 408, .body = "the request came too slowly\n"};
    return {.status = 400, .body = text("this is no HTTP request: {}\n", error.message())};
  }

  // Charges the bytes to the connection. Returns false if all requests together would then pass the memory limit.
  [[nodiscard]] bool may_hold(Connection& connection, uint64_t bytes) const {
    const bool fits = bytes <= std::max<uint64_t>(kSmallMessageBytes, connection.held) ||
                      all.held - connection.held + bytes <= request_memory_limit(all.service->largest_body);
    if (fits) all.hold(connection, bytes);
    return fits;
  }

  static awaitable<Code> receive(Connection& connection, size_t most) {
    Code error;
    connection.buffer.commit(co_await connection.socket.async_read_some(
        connection.buffer.prepare(most), asio::redirect_error(asio::use_awaitable, error)));
    co_return error;
  }

  // Each of the next three returns the response that refuses the request, or nothing on success.
  awaitable<std::optional<Response>> read_header(Connection& connection, Parser& parser) const {
    for (uint64_t parsed = 0;;) {
      Code error;
      const size_t used = parser.put(connection.buffer.data(), error);
      const std::string_view lines(static_cast<const char*>(connection.buffer.data().data()), used);
      const auto fields = std::ranges::count_if(lines, [](char c) { return c == '\n' || c == '&'; });
      parsed += 2 * (used + (kBytesPerField * fields));  // The parser has them, and so will the Request.
      connection.buffer.consume(used);
      if (error && error != http::error::need_more) co_return response_to(error);
      if (!may_hold(connection, parsed + connection.buffer.capacity())) co_return no_memory_for("requests");
      if (parser.is_header_done()) co_return std::nullopt;
      if (const Code failure = co_await receive(connection, kFirstRead)) co_return response_to(failure);
    }
  }

  awaitable<std::optional<Response>> read_body(Connection& connection, Parser& parser) const {
    const Clock::time_point first_deadline = connection.deadline;
    const uint64_t header = connection.held;
    std::string& body = parser.get().body();
    for (bool needs_more = connection.buffer.size() == 0; !parser.is_done();) {
      if (needs_more) {
        const Code failure = co_await receive(connection, std::clamp(4 * body.size(), kFirstRead, kSmallMessageBytes));
        if (failure) co_return response_to(failure);
      }
      const size_t capacity = capacity_for(parser, connection.buffer.size(), all.service->largest_body);
      if (!may_hold(connection, header + capacity + connection.buffer.capacity())) co_return no_memory_for("requests");
      reserve_exactly(body, capacity);
      Code error;
      connection.buffer.consume(parser.put(connection.buffer.data(), error));
      if (error && error != http::error::need_more) co_return response_to(error);
      // What the parser leaves is the start of a chunk's header, or of the fields after the last chunk.
      if (error && connection.buffer.size() > kFirstRead) co_return response_to(http::error::header_limit);
      needs_more = error || connection.buffer.size() == 0;
      connection.deadline = std::min(after(static_cast<double>(body.size()) / kLeastBytesPerSecond, first_deadline),
                                     after(all.service->timeout_seconds));
    }
    co_return std::nullopt;
  }

  awaitable<std::optional<Response>> read(Connection& connection, Parser& parser, Request& request) const {
    connection.deadline = after(all.service->timeout_seconds);
    parser.header_limit(kLargestHeader);
    parser.body_limit(all.service->largest_body);
    if (std::optional<Response> refused = co_await read_header(connection, parser)) co_return refused;
    request = request_of(parser.get());
    if (std::optional<Response> refused = refusal(request)) co_return refused;
    if (lowercase(field(request.headers, "expect")) == "100-continue") {
      constexpr std::string_view kGoOn = "HTTP/1.1 100 Continue\r\n\r\n";
      co_await asio::async_write(connection.socket, asio::buffer(kGoOn), asio::use_awaitable);
    }
    if (std::optional<Response> refused = co_await read_body(connection, parser)) co_return refused;
    request.body = std::move(parser.get().body());
    co_return std::nullopt;
  }

  awaitable<Response> answer(Connection& connection, Request request) const {
    // This timer never expires. It is cancelled when the response is ready, which resumes the coroutine.
    asio::steady_timer wait(all.context, Clock::time_point::max());
    Response response;
    const Respond respond = [&all = all, &connection, &wait, &response](Response given) {
      // The I/O thread must not wait for memory, since only it frees memory, by sending answers.
      const double timeout_seconds = all.context.get_executor().running_in_this_thread() ? 0 : kStallTimeout + 1;
      uint64_t size = given.body.size() > kSmallMessageBytes ? given.body.size() : 0;
      const auto tell = std::exchange(given.before_sending, nullptr);
      if (size > 0 && !all.answers.take(size, timeout_seconds)) {
        given = no_memory_for("answers");
        size = 0;
      }
      if (tell) tell(given.status);
      asio::post(all.context, [&connection, &wait, &response, size, given = std::move(given)]() mutable {
        connection.unread = size;
        connection.last_write = Clock::now();
        response = std::move(given);
        wait.cancel();
      });
    };
    const bool is_large = request.body.size() > kSmallMessageBytes;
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
    connection.deadline =
        after(all.service->timeout_seconds + (static_cast<double>(response.body.size()) / kLeastBytesPerSecond));
    http::response<http::string_body> message(static_cast<http::status>(response.status), 11, std::move(response.body));
    message.set(http::field::content_type, response.type);
    message.set(http::field::cache_control, "no-store");
    message.set("X-Content-Type-Options", "nosniff");
    message.set("Cross-Origin-Resource-Policy", "same-origin");
    for (const auto& [name, value] : response.headers) message.set(name, value);
    message.keep_alive(stays_open);
    message.prepare_payload();
    if (!has_body) message.body().clear();
    for (http::response_serializer<http::string_body> writer(message); !writer.is_done();) {
      co_await http::async_write_some(connection.socket, writer, asio::use_awaitable);
      connection.last_write = Clock::now();
    }
  }
};

}  // namespace

Clock::time_point after(double seconds, Clock::time_point start) {
  return start + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(std::min(seconds, 1e7)));
}

awaitable<void> ServerConnections::serve_connection(Connection& connection) {
  using Phase = Connection::Phase;
  const Exchange exchange{*this};
  for (bool stays_open = true; stays_open;) {
    if (connection.buffer.size() == 0) {
      connection.buffer.commit(
          co_await connection.socket.async_read_some(connection.buffer.prepare(kFirstRead), asio::use_awaitable));
    }
    connection.phase = Phase::kReading;
    std::optional<Response> response;
    bool is_head = false;
    {
      Request request;
      {
        Parser parser;
        response = co_await exchange.read(connection, parser, request);
        stays_open = !response && parser.keep_alive();
      }
      connection.phase = Phase::kAnswering;
      connection.deadline = Clock::time_point::max();
      is_head = request.method == "HEAD";
      if (is_head) request.method = "GET";
      if (!response) response = co_await exchange.answer(connection, std::move(request));
    }
    if (!stays_open) connection.buffer.clear();
    if (connection.buffer.capacity() > kFirstRead) connection.buffer.shrink_to_fit();
    hold(connection, connection.buffer.capacity());
    stays_open &= !drain_end;
    co_await exchange.send(connection, *std::move(response), stays_open, !is_head);
    release_answer(connection);
    connection.phase = Phase::kIdle;
    connection.deadline = after(kIdleTimeout);
  }
  // To close with bytes unread would reset the connection, and the client might lose the response.
  connection.socket.shutdown(tcp::socket::shutdown_send);
  for (;;) {
    connection.deadline = std::min(connection.deadline, after(kLingerTimeout));
    co_await connection.socket.async_read_some(asio::buffer(discarded), asio::use_awaitable);
    if (connection.deadline < Clock::now()) break;
  }
}

}  // namespace assay::net
