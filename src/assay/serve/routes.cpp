#include "assay/serve/routes.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "assay/base/version.h"
#include "assay/io/inference_protocol.h"
#include "assay/net/token.h"

namespace assay::serve {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kModels = "/v2/models/";
constexpr auto kJson = "application/json";

net::Response response_of(const Json& body, unsigned status = 200) {
  return {.status = status, .type = kJson, .body = body.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

net::Response method_not_allowed(const char* method) {
  return {.status = 405, .body = text("this path takes {}", method), .headers = {{"Allow", method}}};
}

net::Response no_such_path() {
  return {.status = 404, .body = "there is no such path\nmodels are under /v2/models/NAME"};
}

bool is_ready(const ServedModel& model) { return model.snapshot().counts.ready > 0; }

Json metadata_of(const ServedModel& model) {
  const auto list = [](const std::vector<Port>& ports) {
    Json json = Json::array();
    for (const Port& port : ports)
      json.push_back({{"name", port.name},
                      {"datatype", io::protocol_name_of(port.dtype)},
                      {"shape", port.dims.value_or(Dims{-1})}});
    return json;
  };
  return {{"name", model.summary().name},
          {"versions", {"1"}},
          {"platform", "onnx_onnxv1"},
          {"inputs", list(model.signature().inputs)},
          {"outputs", list(model.signature().outputs)}};
}

Json configuration_of(const ServedModel& model) {
  const Summary& summary = model.summary();
  const bool is_batched = summary.max_batch > 1;
  const auto list = [&](const std::vector<Port>& ports) {
    Json json = Json::array();
    for (const Port& port : ports)
      json.push_back({{"name", port.name}, {"data_type", port.triton_type()}, {"dims", port.triton_dims(is_batched)}});
    return json;
  };
  Json json{{"name", summary.name},
            {"platform", "onnx_onnxv1"},
            {"backend", summary.engine.name},
            {"max_batch_size", is_batched ? summary.max_batch : 0},
            {"input", list(model.signature().inputs)},
            {"output", list(model.signature().outputs)},
            {"instance_group", Json::array({{{"count", summary.instances}}})}};
  if (is_batched) json["dynamic_batching"] = Json::object();
  return json;
}

Json statistics_of(const ServedModel& model) {
  const Counts counts = model.snapshot().counts;
  const uint64_t succeeded = counts.responses.at(200);
  uint64_t all = 0;
  for (const auto& [status, count] : counts.responses) all += count;
  const auto entry = [](uint64_t count, double seconds) {
    return Json{{"count", count}, {"ns", static_cast<uint64_t>(std::max(seconds, 0.0) * 1e9)}};
  };
  return {{"name", model.summary().name},
          {"version", "1"},
          {"inference_count", counts.rows},
          {"execution_count", counts.runs},
          {"inference_stats",
           {{"success", entry(succeeded, counts.seconds)},
            {"fail", entry(all - succeeded, 0)},
            {"queue", entry(succeeded, counts.queue_seconds)},
            {"compute_input", entry(succeeded, 0)},
            {"compute_infer", entry(succeeded, counts.compute_seconds)},
            {"compute_output", entry(succeeded, 0)},
            {"cache_hit", entry(0, 0)},
            {"cache_miss", entry(0, 0)}}}};
}

net::Response about_model(const ServedModel& model, const std::string& topic) {
  if (topic.empty()) return response_of(metadata_of(model));
  if (topic == "config") return response_of(configuration_of(model));
  if (topic == "stats") return response_of({{"model_stats", Json::array({statistics_of(model)})}});
  if (topic != "ready") return no_such_path();
  const bool ready = is_ready(model);
  return response_of({{"name", model.summary().name}, {"ready", ready}}, ready ? 200 : 503);
}

}  // namespace

net::Response Routes::about_server(const net::Request& request) const {
  const std::string path = request.path.ends_with('/') ? request.path.substr(0, request.path.size() - 1) : request.path;
  Json index = Json::array();
  Json names = Json::array();
  Json statistics = Json::array();
  std::vector<MetricsSnapshot> snapshots;
  for (const ServedModel& model : models_) {
    const MetricsSnapshot& snapshot = snapshots.emplace_back(model.snapshot());
    index.push_back(
        {{"name", snapshot.model}, {"version", "1"}, {"state", snapshot.counts.ready > 0 ? "READY" : "UNAVAILABLE"}});
    names.push_back(snapshot.model);
    statistics.push_back(statistics_of(model));
  }
  if (path == "/v2/repository/index") return response_of(index);
  if (request.method != "GET") return path.starts_with("/v2") ? method_not_allowed("GET") : no_such_path();
  if (path == "/v2" || path.empty()) {
    return response_of({{"name", "assay"},
                        {"version", version()},
                        {"extensions", {"binary_tensor_data", "model_configuration", "statistics"}}});
  }
  if (path == "/v2/health/live") return response_of({{"live", true}});
  if (path == "/v2/health/ready") {
    const bool ready = std::ranges::all_of(models_, is_ready);
    return response_of({{"ready", ready}}, ready ? 200 : 503);
  }
  if (path == "/v2/models") return response_of({{"models", names}});
  if (path == "/v2/models/stats") return response_of({{"model_stats", statistics}});
  if (path != "/metrics") return no_such_path();
  const std::scoped_lock lock(mutex_);
  return {.type = "text/plain; version=0.0.4; charset=utf-8", .body = exposition_of(snapshots, errors_)};
}

void Routes::answer(net::Request request, const net::Respond& respond) {
  if (!request.path.starts_with(kModels) || request.path == kModels) return respond(about_server(request));
  std::vector<std::string> parts = split(request.path.substr(kModels.size()), '/');
  const auto model = std::ranges::find(models_, parts[0], [](const auto& each) { return each.summary().name; });
  if (model == models_.end()) {
    if (request.path == "/v2/models/stats") return respond(about_server(request));
    return respond({.status = 404, .body = text("there is no model \"{}\"\n/v2/models lists them", parts[0])});
  }
  if (parts.size() > 2 && parts[1] == "versions") {
    if (parts[2] != "1") return respond({.status = 404, .body = "the model has only version 1"});
    parts.erase(parts.begin() + 1, parts.begin() + 3);
  }
  if (parts.size() > 2) return respond(no_such_path());
  parts.resize(2);
  if (parts[1] != "infer")
    return respond(request.method == "GET" ? about_model(*model, parts[1]) : method_not_allowed("GET"));
  if (request.method != "POST") return respond(method_not_allowed("POST"));
  model->infer(std::move(request), respond, shadow_);
}

std::optional<net::Response> Routes::precheck(const net::Request& request) const {
  // Probes carry no token.
  const bool is_probe =
      request.method == "GET" && (request.path == "/v2/health/live" || request.path == "/v2/health/ready");
  if (!token_.empty() && !is_probe && !net::has_bearer_token(net::field(request.headers, "authorization"), token_)) {
    return net::Response{.status = 401,
                         .body = "the token is missing or wrong\nsend it as Authorization: Bearer TOKEN",
                         .headers = {{"WWW-Authenticate", "Bearer"}}};
  }
  const std::string encoding = lowercase(net::field(request.headers, "content-encoding"));
  if (encoding.empty() || encoding == "identity") return std::nullopt;
  return net::Response{.status = 415, .body = "compressed requests are not supported\nsend binary tensors as they are"};
}

void Routes::finish(net::Response& response) {
  if (response.status == 200) return;
  {
    const std::scoped_lock lock(mutex_);
    ++errors_[response.status];
  }
  if (response.type == kJson) return;
  response.type = kJson;
  response.body = text(R"({{"error":{}}})", io::json_string(join(split(trim(response.body), '\n'), "; ")));
}

}  // namespace assay::serve
