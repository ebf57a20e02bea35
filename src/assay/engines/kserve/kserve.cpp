#include "assay/engines/kserve/kserve.h"

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <unordered_map>

#include "assay/io/inference_protocol.h"
#include "assay/net/client.h"
#include "assay/net/token.h"
#include "worker/timer.h"

// The engine `kserve`: a model behind a server that speaks the Open Inference Protocol.
namespace assay::engines::kserve {
namespace {

using Json = nlohmann::json;

constexpr auto kUsage = "write it as kserve:url=URL, with name, binary=on|off, token_file or host_header as needed";
constexpr std::string_view kModels = "/v2/models/";

// Empty unless the body is a JSON object with such a string.
std::string string_in(const std::string& body, const char* key) {
  const Json json = Json::parse(body, nullptr, false);
  return json.is_object() && json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "";
}

// Triton gives a scalar, or a batch of them, a last axis of 1.
bool is_widened(const Type& declared, const Dims& served) {
  return declared.shape && declared.shape->size() <= 1 && served.size() == declared.shape->size() + 1 &&
         served.back() == 1;
}

// From a model's metadata. No JSON is copied, which would recurse as deep as the server has nested it.
std::map<std::string, Dims> input_shapes_in(const std::string& body) {
  std::map<std::string, Dims> shapes;
  const Json about = Json::parse(body, nullptr, false);
  if (!about.contains("inputs")) return shapes;
  for (const Json& input : about["inputs"]) {
    if (!input.contains("name") || !input["name"].is_string() || !input.contains("shape")) continue;
    Dims& dims = shapes[input["name"].get<std::string>()];
    for (const Json& size : input["shape"]) dims.push_back(size.is_number_integer() ? size.get<int64_t>() : -1);
  }
  return shapes;
}

struct Endpoint {
  net::Url url;
  net::Fields headers;
  double seconds = 0;
  bool is_binary = false;

  [[nodiscard]] std::string address() const { return text("{}:{}", url.host, url.port); }

  net::Response ask(net::Client& client, net::Request request) const {
    request.headers.insert_range(headers);
    return send(client, request);
  }

  // The request has its headers.
  net::Response send(net::Client& client, const net::Request& request) const {
    net::Response response;
    try {
      response = client.ask(request, seconds);
    } catch (const Error& error) {
      throw EngineFailure(EngineFailure::Kind::kMissing, error.what(),
                          "see that the server is up; if it is slow, raise --run-timeout");
    }
    if (response.status == 200) return response;
    std::string reason = string_in(response.body, "error");
    if (reason.empty()) reason = response.body;
    reason = trim(reason.substr(0, 300));
    std::ranges::replace(reason, '\n', ' ');
    const std::string message = text("{} answered {} with {}: {}", address(), request.path, response.status, reason);
    if (response.status == 401 || response.status == 403)
      throw EngineFailure(EngineFailure::Kind::kMissing, message,
                          "if it wants a bearer token, add token_file=PATH to the engine");
    if (response.status == 404)
      throw EngineFailure(EngineFailure::Kind::kMissing, message,
                          "check the URL; if the model has another name there, add name=NAME");
    if (response.status == 429 || response.status == 503)
      throw EngineFailure(EngineFailure::Kind::kMissing, message,
                          "it is overloaded or not ready; try later, or with fewer --streams");
    throw EngineFailure(EngineFailure::Kind::kRefusal, message,
                        "see the server's log, and that it serves this very model");
  }
};

class ServedSession : public Session {
 public:
  ServedSession(const Endpoint& endpoint, const std::string& path, const Model& model)
      : endpoint_(endpoint), client_(endpoint.url), path_(path + "/infer") {
    endpoint_.ask(client_, {.method = "GET", .path = path + "/ready"});
    std::map<std::string, Dims> served = inputs_served_at(path);
    for (const Value* input : model.graph->inputs) {
      inputs_.push_back(input->name);
      if (is_widened(input->type, served[input->name])) widened_.insert(input->name);
    }
    for (const Value* output : model.graph->outputs) {
      outputs_.push_back(output->name);
      output_types_.push_back(output->type);
    }
  }

  std::vector<Tensor> run(const TensorMap& feeds) override {
    const std::scoped_lock lock(mutex_);
    const io::TensorSet given = tensors_in(endpoint_.send(client_, request_with(feeds)));
    std::unordered_map<std::string, size_t> places;
    for (size_t i = 0; i < given.size(); ++i) places.emplace(given[i].name, i);
    // Some servers have names of their own, such as output-0.
    if (given.size() == outputs_.size() &&
        std::ranges::none_of(outputs_, [&](const std::string& name) { return places.contains(name); })) {
      for (size_t i = 0; i < given.size(); ++i) places.emplace(outputs_[i], i);
    }
    std::vector<Tensor> outputs;
    for (const std::string& name : outputs_) {
      Tensor tensor = places.contains(name) ? given[places.at(name)].tensor.clone() : Tensor();
      if (tensor && is_widened(output_types_[outputs.size()], tensor.dims()))
        tensor = tensor.reshaped({tensor.dims().begin(), tensor.dims().end() - 1});
      outputs.push_back(std::move(tensor));
    }
    return outputs;
  }

  TensorMap show(const TensorMap& feeds) override {
    TensorMap shown;
    for (const auto& [name, tensor] : std::views::zip(outputs_, run(feeds))) {
      if (tensor) shown.emplace(name, tensor);
    }
    return shown;
  }

  // From the first byte of a request to the last of its response.
  Timing time(const TensorMap& feeds, const Pace& pace) override {
    const net::Request request = request_with(feeds);
    std::vector<worker::Runner> runners;
    for (size_t i = 0; std::cmp_less(i, std::max<int64_t>(pace.streams, 1)); ++i) {
      if (i == streams_.size()) streams_.push_back(std::make_unique<net::Client>(endpoint_.url));
      runners.emplace_back([&, i] { endpoint_.send(*streams_[i], request); });
    }
    wire::Message asked("time");
    wire::Message reply("ok");
    pace.add_to(asked);
    worker::time_runners(runners, asked, reply);
    return Timing::in(reply);
  }

 private:
  // A server need not tell.
  std::map<std::string, Dims> inputs_served_at(const std::string& path) {
    try {
      return input_shapes_in(endpoint_.ask(client_, {.method = "GET", .path = path}).body);
    } catch (const EngineFailure&) {
      return {};
    }
  }

  [[nodiscard]] net::Request request_with(const TensorMap& feeds) const {
    io::TensorSet tensors;
    for (const std::string& name : inputs_) {
      const auto fed = feeds.find(name);
      if (fed == feeds.end() || fed->second.dtype() == DType::kNone) continue;
      Dims dims = fed->second.dims();
      dims.push_back(1);
      tensors.emplace_back(name, widened_.contains(name) ? fed->second.reshaped(dims) : fed->second);
    }
    // The protocol has no JSON for 16-bit floats.
    const bool is_binary = endpoint_.is_binary || std::ranges::any_of(tensors, [](const NamedTensor& each) {
                             return is_float(each.tensor.dtype()) && bits_of(each.tensor.dtype()) == 16;
                           });
    io::Packet packet = io::write_inference(is_binary ? R"("parameters":{"binary_data_output":true},)" : "", "inputs",
                                            tensors, std::vector(tensors.size(), is_binary));
    net::Request request{.method = "POST", .path = path_, .headers = endpoint_.headers, .body = std::move(packet.body)};
    request.headers["content-type"] = packet.json_size ? "application/octet-stream" : "application/json";
    if (packet.json_size) request.headers[io::kJsonSizeHeader] = std::to_string(*packet.json_size);
    return request;
  }

  static io::TensorSet tensors_in(net::Response response) {
    try {
      const Bytes body(std::move(response.body));
      return io::read_inference(body, net::field(response.headers, io::kJsonSizeHeader), "outputs").tensors;
    } catch (const Error& error) {
      throw EngineFailure(EngineFailure::Kind::kRefusal, text("the server's response is malformed: {}", error.what()),
                          "see that it speaks version 2 of the protocol");
    }
  }

  const Endpoint& endpoint_;
  std::mutex mutex_;
  net::Client client_;
  std::vector<std::unique_ptr<net::Client>> streams_;
  std::string path_;
  std::vector<std::string> inputs_, outputs_;
  std::vector<Type> output_types_;
  std::set<std::string> widened_;
};

class ServedEngine : public Engine {
 public:
  ServedEngine(Spec spec, const TimeLimits& limits) : name_(net::percent_encoded(spec.take("name"))) {
    const std::string url = spec.take("url");
    const std::string binary = spec.take("binary");
    const std::string token_file = spec.take("token_file");
    const std::string host = spec.take("host_header");
    spec.require_all_taken(kUsage);
    if (url.empty()) throw Error(Cause::kBadInput, "kserve needs the server's URL", kUsage);
    if (!binary.empty()) choice_among("binary", binary, {"on", "off"});

    endpoint_ = {.url = net::Url::parse(url), .seconds = limits.run};
    if (!token_file.empty()) endpoint_.headers["authorization"] = "Bearer " + net::token_in(token_file);
    if (!host.empty()) endpoint_.headers["host"] = net::checked_token(host);
    std::string& root = endpoint_.url.path;
    if (const size_t at = root.find(kModels); at != std::string::npos) {
      if (root.ends_with("/infer")) root.resize(root.rfind('/'));
      if (name_.empty()) name_ = root.substr(std::min(at + kModels.size(), root.size()));
      root.resize(at);
    }
    if (root.ends_with("/v2")) root.resize(root.rfind('/'));

    net::Client client(endpoint_.url);
    const std::string about = endpoint_.ask(client, {.method = "GET", .path = root + "/v2"}).body;
    endpoint_.is_binary = binary.empty() ? about.contains("\"binary_tensor_data\"") : binary == "on";
    info_ = {.name = "kserve",
             .title = string_in(about, "name").empty() ? "server" : string_in(about, "name"),
             .version = string_in(about, "version"),
             .device = "server",
             .settings = endpoint_.is_binary ? "binary tensors" : "JSON",
             .host = endpoint_.address(),
             .shows_in_place = true};
  }

  std::unique_ptr<Session> load(const Model& model) override {
    const std::scoped_lock lock(mutex_);
    if (nodes_.value_or(model.graph->nodes().size()) != model.graph->nodes().size())
      throw EngineFailure(EngineFailure::Kind::kRefusal, "a server runs only the model that it has",
                          "choose a local engine for this");
    nodes_ = model.graph->nodes().size();
    return session_for(model);
  }

  std::unique_ptr<Session> load_to_time(const Model& model) override { return load(model); }

  std::unique_ptr<Session> load_showing(const Model& model, const std::vector<std::string>& /*names*/) override {
    const std::scoped_lock lock(mutex_);
    return session_for(model);
  }

 private:
  std::unique_ptr<Session> session_for(const Model& model) {
    if (name_.empty()) name_ = net::percent_encoded(Path(model.file).stem().string());
    if (name_.empty()) throw Error(Cause::kBadInput, "the model's name on the server is not known", "add name=NAME");
    return std::make_unique<ServedSession>(endpoint_, text("{}{}{}", endpoint_.url.path, kModels, name_), model);
  }

  Endpoint endpoint_;
  std::mutex mutex_;
  std::string name_;  // as in a URL
  std::optional<size_t> nodes_;
};

}  // namespace

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits) {
  return std::make_unique<ServedEngine>(std::move(spec), limits);
}

}  // namespace assay::engines::kserve
