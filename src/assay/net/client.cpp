#include "assay/net/client.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include "assay/base/error.h"

namespace assay::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::ip::tcp;

constexpr uint64_t kLargestResponse = uint64_t{4} << 30;

// OpenSSL's default path for certificates is that of the machine that built it, so the usual system bundles are loaded
// too. It also heeds SSL_CERT_FILE.
asio::ssl::context system_tls_context() {
  asio::ssl::context context(asio::ssl::context::tls_client);
  context.set_verify_mode(asio::ssl::verify_peer);
  context.set_default_verify_paths();
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
    boost::system::error_code absent;
    std::ignore = context.load_verify_file(bundle, absent);
  }
  return context;
}

template <class Stream>
awaitable<Response> round_trip(Stream& stream, const http::request<http::span_body<const char>>& message) {
  // A server that refuses a request may stop reading it, and its response then says why.
  boost::system::error_code unsent;
  co_await http::async_write(stream, message, asio::redirect_error(asio::use_awaitable, unsent));
  boost::beast::flat_buffer buffer;
  buffer.reserve(1 << 16);
  http::response_parser<http::string_body> parser;
  parser.header_limit(1 << 16);
  parser.body_limit(kLargestResponse);
  co_await http::async_read(stream, buffer, parser, asio::use_awaitable);
  Response response{.status = parser.get().result_int(), .body = std::move(parser.get().body())};
  for (const auto& each : parser.get()) response.headers[lowercase(each.name_string())] = each.value();
  co_return response;
}

}  // namespace

Url Url::parse(std::string_view address) {
  Url url{.is_secure = lowercase(address).starts_with("https://")};
  std::string_view rest = address;
  if (url.is_secure || lowercase(rest).starts_with("http://")) rest.remove_prefix(rest.find("//") + 2);
  const std::string_view place = rest.substr(0, rest.find('/'));
  url.path = rest.substr(place.size());
  while (url.path.ends_with('/')) url.path.pop_back();
  const size_t colon = place.ends_with(']') ? std::string::npos : place.rfind(':');
  url.host = place.substr(0, colon);
  url.port = url.is_secure ? "443" : "80";
  if (colon != std::string::npos) url.port = place.substr(colon + 1);
  if (url.host.empty() || parse_unsigned(url.port).value_or(UINT64_MAX) > UINT16_MAX ||
      address.find_first_of("@?# \r\n") != std::string::npos)
    bad_input("\"{}\" is no address like http://localhost:8000", address);
  return url;
}

struct Client::State {
  Url url;
  asio::io_context context{1};
  std::optional<asio::ssl::context> trust;
  tcp::socket socket{context};
  std::optional<asio::ssl::stream<tcp::socket&>> secure;

  awaitable<void> connect() {
    const std::string host = url.host.starts_with('[') ? url.host.substr(1, url.host.size() - 2) : url.host;
    co_await asio::async_connect(socket, tcp::resolver(context).resolve(host, url.port), asio::use_awaitable);
    socket.set_option(tcp::no_delay(true));
    ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    if (!url.is_secure) co_return;
    if (!trust) trust = system_tls_context();
    auto& stream = secure.emplace(socket, *trust);
    boost::system::error_code is_name;  // An address may not be sent as the server's name.
    std::ignore = asio::ip::make_address(host, is_name);
    if (is_name) SSL_set_tlsext_host_name(stream.native_handle(), host.c_str());
    stream.set_verify_callback(asio::ssl::host_name_verification(host));
    co_await stream.async_handshake(asio::ssl::stream_base::client, asio::use_awaitable);
  }

  awaitable<Response> ask(const Request& request) {
    if (!socket.is_open()) co_await connect();
    http::request<http::span_body<const char>> message(http::string_to_verb(request.method), request.path, 11);
    message.set(http::field::host, text("{}:{}", url.host, url.port));
    for (const auto& [name, value] : request.headers) message.set(name, value);
    message.body() = {request.body.data(), request.body.size()};
    message.prepare_payload();
    if (secure) co_return co_await round_trip(*secure, message);
    co_return co_await round_trip(socket, message);
  }
};

Client::Client(Url url) : state_(std::make_unique<State>(std::move(url))) {}
Client::~Client() = default;

Response Client::ask(const Request& request, double seconds) {
  const std::string place = text("{}:{}", state_->url.host, state_->url.port);
  // The server may have closed a connection that was kept.
  for (bool is_kept = state_->socket.is_open();; is_kept = false) {
    std::exception_ptr failure;
    Response response;
    state_->context.restart();
    asio::co_spawn(state_->context, state_->ask(request), [&](const std::exception_ptr& thrown, Response got) {
      failure = thrown;
      response = std::move(got);
    });
    state_->context.run_for(std::chrono::microseconds(static_cast<int64_t>(1e6 * std::min(seconds, 1e7))));
    const bool is_late = !state_->context.stopped();
    if (is_late || failure || lowercase(field(response.headers, "connection")) == "close") state_->socket.close();
    state_->context.run();
    if (is_late) throw Error(Cause::kUnavailable, text("{} gave no answer in {} s", place, seconds));
    try {
      if (failure) std::rethrow_exception(failure);
      return response;
    } catch (const boost::system::system_error& error) {
      if (!is_kept) throw Error(Cause::kUnavailable, text("cannot reach {}: {}", place, error.code().message()));
    }
  }
}

}  // namespace assay::net
