#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "assay/io/wire.h"
#include "worker/engines/ort/ort.h"
#include "worker/message.h"

namespace assay::engines::ort {
namespace {

// Only the main graph's nodes are read, since ONNX Runtime saves the weights of subgraphs twice, which is not valid.
std::map<std::string, std::vector<std::string>> outputs_by_node(const std::string& model) {
  // These are the numbers of ONNX's fields.
  constexpr int kGraph = 7;
  constexpr int kNode = 1;
  constexpr int kOutput = 2;
  constexpr int kName = 3;
  std::map<std::string, std::vector<std::string>> outputs;
  const io::SplitMessage whole(Bytes(model), {kGraph});
  for (const Bytes& graph : whole.field(kGraph)) {
    const io::SplitMessage nodes(graph, {kNode});
    for (const Bytes& node : nodes.field(kNode)) {
      const io::SplitMessage parts(node, {kOutput, kName});
      for (const Bytes& name : parts.field(kName)) {
        for (const Bytes& output : parts.field(kOutput)) {
          if (output.size() > 0) outputs[std::string(name.view())].emplace_back(output.view());
        }
      }
    }
  }
  return outputs;
}

}  // namespace

// The trace has an event for each kernel in each run. Those in a subgraph lie within their owner's, so
// only the main graph's nodes count, which must have names.
std::vector<Kernel> read_trace(const wire::Message& reply) {
  const std::string graph = reply.get("graph");
  constexpr std::string_view kEnding = "_kernel_time";
  std::map<std::string, std::vector<std::string>> outputs = outputs_by_node(graph);
  std::map<std::string, std::vector<double>> times;
  std::vector<Kernel> kernels;
  for (const nlohmann::json& event : nlohmann::json::parse(reply.get("ort-trace"), nullptr, false)) {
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

}  // namespace assay::engines::ort
