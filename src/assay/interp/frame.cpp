#include "assay/interp/frame.h"

#include "assay/base/pages.h"

namespace assay::interp {

Frame::Frame(const Graph& graph, const Frame* outer) : outer_(outer) {
  for (const Node* node : graph.nodes()) {
    for (const Value* value : node->dependencies()) last_reader_[value] = node;
  }
  for (const Value* output : graph.outputs) last_reader_[output] = nullptr;
}

Frame::Frame(const Graph& graph, const TensorMap& feeds) : Frame(graph) {
  for (const Value* input : graph.inputs) {
    if (const auto feed = feeds.find(input->name); feed != feeds.end()) set(*input, Estimate(feed->second));
  }
}

Estimate Frame::get(const Value& value) const {
  if (const auto found = values_.find(&value); found != values_.end()) return found->second;
  return outer_ != nullptr ? outer_->get(value) : Estimate(value.weight.tensor);
}

std::vector<Estimate> Frame::inputs_of(const Node& node) const {
  std::vector<Estimate> inputs;
  for (const Value* input : node.inputs()) inputs.push_back(input != nullptr ? get(*input) : Estimate());
  return inputs;
}

void Frame::finish(const Node& node, std::vector<Estimate> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value* output = node.outputs()[i];
    if (output != nullptr && last_reader_.contains(output)) set(*output, std::move(outputs[i]));
  }
  for (const Value* value : node.dependencies()) {
    if (last_reader_.at(value) != &node) continue;
    values_.erase(value);
    if (outer_ == nullptr) release_pages(value->weight.tensor.bytes());  // A loop's body reads its weights again.
  }
}

}  // namespace assay::interp
