#include "assay/engines/sessions.h"

namespace assay::engines {
namespace {

// A session has threads and arenas of its own.
constexpr size_t kLeastBytes = 4 << 20;

std::string key_of(const Graph& graph) {
  std::string key = std::to_string(graph.nodes().size());
  for (const auto* ends : {&graph.inputs, &graph.outputs}) {
    for (const Value* value : *ends) key += text(" {}:{} {}", value->name.size(), value->name, value->type.to_text());
    key += '\n';
  }
  return key;
}

}  // namespace

std::vector<Tensor> Sessions::run(const Model& part, const TensorMap& feeds, bool is_aside) {
  const std::string key = key_of(*part.graph);
  std::unique_lock lock(mutex_);
  if (const auto kept = kept_.find(key); kept != kept_.end()) {
    lock.unlock();
    return kept->second->run(feeds);
  }
  lock.unlock();

  const std::shared_ptr<Session> session = is_aside ? engine_.load_aside(part) : engine_.load(part);
  std::vector<Tensor> outputs = session->run(feeds);
  size_t bytes = kLeastBytes;
  for (const Value* weight : part.graph->weights) bytes += weight->weight.tensor.bytes().size();
  for (const Tensor& output : outputs) bytes += output.bytes().size();
  lock.lock();
  if (bytes <= left_) {
    left_ -= bytes;
    kept_.emplace(key, session);
  }
  return outputs;
}

TensorMap Sessions::show(const Model& model, const TensorMap& feeds, const std::vector<std::string>& names) {
  if (!showing_) showing_ = engine_.load_showing(model, names);
  return showing_->show(feeds);
}

}  // namespace assay::engines
