#include "assay/engines/kernel_times.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "assay/io/decode.h"
#include "worker/message.h"

namespace assay::engines {
namespace {

std::map<std::string, std::vector<std::string>> outputs_by_node(const std::string& graph) {
  std::map<std::string, std::vector<std::string>> outputs;
  if (graph.empty()) return outputs;
  io::Absences absences;
  io::ExternalFiles none("/nonexistent/model", &absences);
  const Model model = io::decode_model(Bytes(graph), none);
  for (const Node* node : model.graph->nodes()) {
    for (const Value* output : node->outputs()) {
      if (output != nullptr) outputs[node->name].push_back(output->name);
    }
  }
  return outputs;
}

// ONNX Runtime's trace has an event for each kernel in each run. Those in a subgraph lie within their owner's, so
// only the main graph's nodes count, which must have names.
std::vector<Kernel> kernels_in_trace(const std::string& trace, const std::string& graph) {
  constexpr std::string_view kEnding = "_kernel_time";
  std::map<std::string, std::vector<std::string>> outputs = outputs_by_node(graph);
  std::map<std::string, std::vector<double>> times;
  std::vector<Kernel> kernels;
  for (const nlohmann::json& event : nlohmann::json::parse(trace, nullptr, false)) {
    std::string name = event.is_object() ? event.value("name", "") : "";
    if (!name.ends_with(kEnding)) continue;
    name.resize(name.size() - kEnding.size());
    if (!graph.empty() && !outputs.contains(name)) continue;
    const nlohmann::json& arguments = event.at("args");
    if (!times.contains(name))
      kernels.push_back({.name = name,
                         .op = arguments.value("op_name", ""),
                         .form = arguments.value("provider", ""),
                         .outputs = outputs[name]});
    times[name].push_back(event.value("dur", 0.0) / 1e6);
  }
  for (Kernel& kernel : kernels) {
    std::vector<double>& own = times[kernel.name];
    std::ranges::sort(own);
    kernel.seconds = own[own.size() / 2];
  }
  return kernels;
}

}  // namespace

std::vector<Kernel> kernels_in(const wire::Message& reply) {
  if (!reply.all("ort-trace").empty()) return kernels_in_trace(reply.get("ort-trace"), reply.get("graph"));
  std::vector<Kernel> kernels;
  for (const auto& [key, value] : reply.fields()) {
    if (key == "kernel") kernels.push_back({.name = std::string(value)});
    if (kernels.empty()) continue;
    if (key == "op") kernels.back().op = value;
    if (key == "form") kernels.back().form = value;
    if (key == "microseconds") kernels.back().seconds = parse_number(value).value_or(0) / 1e6;
    if (key == "fused") kernels.back().fused.emplace_back(value);
  }
  return kernels;
}

}  // namespace assay::engines
