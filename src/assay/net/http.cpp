#include "assay/net/http.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <charconv>

#include "assay/base/error.h"

namespace assay::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::ip::tcp;
using boost::beast::tcp_stream;
using Code = boost::system::error_code;

constexpr std::chrono::seconds kLongestSilence{60};
constexpr uint32_t kLargestHeader = 1 << 18;
constexpr size_t kReadSize = 1 << 16;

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

Response answer(const Service& service, const Request& request) {
  try {
    return service.answer(request);
  } catch (const Error& error) {
    return {.status = error.cause() == Cause::kUnavailable ? 503U : 400U,
            .body = text("{}\n{}", error.what(), error.help())};
  } catch (const std::bad_alloc&) {
    return {.status = 503, .body = "out of memory\n"};
  } catch (const std::exception& error) {
    return {.status = 500, .body = text("internal error: {}\nthis is a bug in assay; please report it", error.what())};
  }
}

awaitable<void> send(tcp_stream& stream, Response response, bool stays_open, bool has_body = true) {
  http::response<http::string_body> message(static_cast<http::status>(response.status), 11, std::move(response.body));
  message.set(http::field::content_type, response.type);
  message.set(http::field::cache_control, "no-store");
  message.set("X-Content-Type-Options", "nosniff");
  message.set("Cross-Origin-Resource-Policy", "same-origin");
  for (const auto& [name, value] : response.headers) message.set(name, value);
  message.keep_alive(stays_open);
  message.prepare_payload();
  http::response_serializer<http::string_body> serializer(message);
  serializer.split(!has_body);
  while (has_body ? !serializer.is_done() : !serializer.is_header_done()) {
    stream.expires_after(kLongestSilence);
    co_await http::async_write_some(stream, serializer, asio::use_awaitable);
  }
}

}  // namespace

struct Server::State {
  asio::io_context context{1};
  tcp::acceptor acceptor{context};
  asio::signal_set signals{context, SIGINT, SIGTERM};
  std::string host;
  const Service* service = nullptr;

  [[nodiscard]] bool is_loopback() const { return acceptor.local_endpoint().address().is_loopback(); }

  // Decided before the body is read.
  [[nodiscard]] std::optional<Response> refusal(const Request& request) const {
    const std::string asked = field(request.headers, "host");
    const std::string origin = field(request.headers, "origin");
    if (is_loopback() && !names_loopback(asked) && lowercase(asked.substr(0, asked.find(':'))) != lowercase(host))
      return Response{.status = 403, .body = "this server answers only to localhost\nopen it to others with --host\n"};
    if (!origin.empty() && origin != "http://" + asked && origin != "https://" + asked)
      return Response{.status = 403, .body = "this server answers only its own pages\n"};
    if (parse_unsigned(field(request.headers, "content-length")).value_or(0) > service->largest_body)
      return Response{.status = 413, .body = text("a request may hold at most {} bytes\n", service->largest_body)};
    return std::nullopt;
  }

  // A connection that fails or falls silent throws, and so ends.
  [[nodiscard]] awaitable<void> converse(tcp_stream stream) const {
    boost::beast::flat_buffer buffer;
    buffer.reserve(kReadSize);
    for (bool stays_open = true; stays_open;) {
      http::request_parser<http::string_body> parser;
      parser.header_limit(kLargestHeader);
      parser.body_limit(UINT64_MAX);
      stream.expires_after(kLongestSilence);
      co_await http::async_read_header(stream, buffer, parser, asio::use_awaitable);
      Request request = request_of(parser.get());
      if (std::optional<Response> refused = refusal(request))
        co_return co_await send(stream, std::move(*refused), false);
      if (lowercase(field(request.headers, "expect")) == "100-continue") {
        const http::response<http::empty_body> go_on(http::status::continue_, 11);
        co_await http::async_write(stream, go_on, asio::use_awaitable);
      }
      parser.body_limit(service->largest_body);
      while (!parser.is_done()) {
        stream.expires_after(kLongestSilence);
        co_await http::async_read_some(stream, buffer, parser, asio::use_awaitable);
      }
      stays_open = parser.keep_alive();
      request.body = std::move(parser.get().body());
      const bool is_head = request.method == "HEAD";
      if (is_head) request.method = "GET";
      co_await send(stream, answer(*service, request), stays_open, !is_head);
    }
  }

  awaitable<void> accept() {
    for (;;) {
      Code error;
      tcp::socket socket = co_await acceptor.async_accept(asio::redirect_error(asio::use_awaitable, error));
      if (error) {  // Descriptors have run out, and some will come free.
        asio::steady_timer pause(context, std::chrono::milliseconds(100));
        co_await pause.async_wait(asio::use_awaitable);
        continue;
      }
      std::ignore = socket.set_option(tcp::no_delay(true), error);
      asio::co_spawn(context, converse(tcp_stream(std::move(socket))), asio::detached);
    }
  }

  // Ends by throwing.
  awaitable<void> drain_input() {
    asio::posix::stream_descriptor input(context, ::dup(STDIN_FILENO));
    for (std::array<char, 256> bytes{};;) co_await input.async_read_some(asio::buffer(bytes), asio::use_awaitable);
  }

  Code listen(const tcp::endpoint& endpoint) {
    acceptor = tcp::acceptor(context);
    Code error = acceptor.open(endpoint.protocol(), error);
    if (!error) error = acceptor.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error) error = acceptor.bind(endpoint, error);
    if (!error) error = acceptor.listen(tcp::acceptor::max_listen_connections, error);
    return error;
  }
};

std::string field(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  return found != fields.end() ? found->second : "";
}

std::string percent_decoded(std::string_view encoded) {
  std::string decoded;
  for (size_t i = 0; i < encoded.size(); ++i) {
    uint8_t byte = 0;
    const char* at = encoded.data() + i;
    const bool is_escape =
        *at == '%' && i + 2 < encoded.size() && std::from_chars(at + 1, at + 3, byte, 16).ptr == at + 3;
    decoded += is_escape ? static_cast<char>(byte) : *at;
    if (is_escape) i += 2;
  }
  return decoded;
}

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
  const tcp::endpoint endpoint = state_->acceptor.local_endpoint();
  const std::string host = endpoint.address().is_unspecified() ? "localhost" : state_->host;
  return text("http://{}:{}/", host.contains(':') ? "[" + host + "]" : host, endpoint.port());
}

bool Server::is_loopback() const { return state_->is_loopback(); }

void Server::run(const Service& service) {
  state_->service = &service;
  const auto stop = [this](const auto&...) { state_->context.stop(); };
  state_->signals.async_wait(stop);
  if (service.ends_with_input) asio::co_spawn(state_->context, state_->drain_input(), stop);
  asio::co_spawn(state_->context, state_->accept(), asio::detached);
  state_->context.run();
}

}  // namespace assay::net
