#include "assay/engines/fixed_shapes.h"

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "assay/interp/inference.h"
#include "assay/ir/copier.h"
#include "assay/tensor/elements.h"

namespace assay::engines {
namespace {

constexpr int64_t kLongestShape = 16;
constexpr size_t kMostKept = 8;

bool has_all_sizes(const Graph& graph) {
  return std::ranges::all_of(graph.outputs, [](const Value* output) { return output->type.dims().has_value(); });
}

// The inputs that may be sizes, which a cut-out gets from the nodes before it.
TensorMap sizes_among(const TensorMap& feeds) {
  TensorMap sizes;
  for (const auto& [name, tensor] : feeds) {
    if (tensor.dtype() == DType::kInt64 && tensor.rank() <= 1 && tensor.size() <= kLongestShape) sizes[name] = tensor;
  }
  return sizes;
}

// Whether the values of these inputs decide a shape.
bool decide_shapes(const Model& model, const TensorMap& sizes, const TensorMap& feeds) {
  if (sizes.empty()) return false;
  const auto known_in = [&](const Model& version) {
    const interp::Inference inference(version, interp::types_of(feeds));
    return std::ranges::count_if(version.graph->values(),
                                 [&](const auto& value) { return inference.type_of(*value).dims().has_value(); });
  };
  // A cut-out declares the shapes of its outputs, whatever they come from.
  Model bare = with_outputs(model, {});
  for (const auto& value : bare.graph->values()) {
    if (value->producer() != nullptr) value->type = {};
  }
  return known_in(with_constants(bare, sizes)) > known_in(bare);
}

class ShapedSession : public Session {
 public:
  ShapedSession(Model model, std::function<std::unique_ptr<Session>(const Model&)> load, std::vector<Finding> findings)
      : model_(std::move(model)), load_(std::move(load)), findings_(std::move(findings)) {}

  std::vector<Tensor> run(const TensorMap& feeds) override {
    const auto [session, rest] = session_for(feeds);
    return session->run(rest);
  }

  TensorMap show(const TensorMap& feeds) override {
    const auto [session, rest] = session_for(feeds);
    return session->show(rest);
  }

  Timing time(const TensorMap& feeds, const Pace& pace) override {
    const auto [session, rest] = session_for(feeds);
    return session->time(rest, pace);
  }

  [[nodiscard]] std::vector<Finding> findings() const override {
    const std::scoped_lock lock(mutex_);
    std::vector<Finding> all = findings_;
    if (last_) all.append_range(last_->findings());
    return all;
  }

  [[nodiscard]] std::set<std::string> nodes_on_cpu() const override {
    const std::scoped_lock lock(mutex_);
    return last_ ? last_->nodes_on_cpu() : std::set<std::string>();
  }

 private:
  // With the feeds that have not become its constants.
  std::pair<std::shared_ptr<Session>, TensorMap> session_for(const TensorMap& feeds) {
    TensorMap sizes = sizes_among(feeds);
    if (!decide_shapes(model_, sizes, feeds)) sizes.clear();
    std::string key;
    for (const auto& [name, tensor] : feeds)
      key += tensor.type_text() + (sizes.contains(name) ? to_text(integers_of(tensor)) : "");
    TensorMap rest = feeds;
    std::erase_if(rest, [&](const auto& feed) { return sizes.contains(feed.first); });
    const std::scoped_lock lock(mutex_);
    if (const auto found = loaded_.find(key); found != loaded_.end()) return {last_ = found->second, rest};
    if (loaded_.size() == kMostKept) loaded_.clear();
    const Model model = sizes.empty() ? model_ : with_constants(model_, sizes);
    last_ = loaded_.emplace(key, load_(with_input_types(model, interp::types_of(feeds)))).first->second;
    return {last_, rest};
  }

  Model model_;
  std::function<std::unique_ptr<Session>(const Model&)> load_;
  std::vector<Finding> findings_;
  mutable std::mutex mutex_;
  std::shared_ptr<Session> last_;  // the one that ran last
  std::map<std::string, std::shared_ptr<Session>> loaded_;
};

}  // namespace

Model with_input_types(const Model& model, const std::map<std::string, Type>& types) {
  const auto is_right = [&](const Value* input) {
    const auto given = types.find(input->name);
    return given == types.end() || given->second == input->type;
  };
  if (!model.file.empty() && std::ranges::all_of(model.graph->inputs, is_right) && has_all_sizes(*model.graph))
    return model;
  Model fixed = with_outputs(model, {});
  Graph& graph = *fixed.graph;
  const interp::Inference inference(fixed, types);
  const std::unordered_set outputs(std::from_range, graph.outputs);
  graph.described.clear();
  for (const auto& value : graph.values()) {
    const Type& type = inference.type_of(*value);
    if (!type.is_tensor() || value->is_weight()) continue;
    value->type = type;
    if (value->producer() != nullptr && !outputs.contains(value.get())) graph.described.push_back(value.get());
  }
  return fixed;
}

std::unique_ptr<Session> for_each_shape(Model model, std::function<std::unique_ptr<Session>(const Model&)> load,
                                        std::vector<Finding> findings) {
  return std::make_unique<ShapedSession>(std::move(model), std::move(load), std::move(findings));
}

bool loads_for_each_shape(const Session& session) { return dynamic_cast<const ShapedSession*>(&session) != nullptr; }

}  // namespace assay::engines
