#pragma once

#include <unordered_map>
#include <vector>

#include "assay/ir/graph.h"
#include "assay/ops/estimate.h"

namespace assay::interp {

// The values that are alive while a graph runs. Each is freed after its last use.
class Frame {
 public:
  // One that only holds what is set.
  Frame() = default;

  // A subgraph also sees the values of `outer`, which must outlive this.
  explicit Frame(const Graph& graph, const Frame* outer = nullptr);

  // Sets the graph's inputs by name.
  Frame(const Graph& graph, const TensorMap& feeds);

  void set(const Value& value, Estimate estimate) { values_[&value] = std::move(estimate); }

  // A weight needs no setting. Empty for a value that could not be computed.
  [[nodiscard]] Estimate get(const Value& value) const;
  [[nodiscard]] std::vector<Estimate> inputs_of(const Node& node) const;

  // Stores the node's outputs, and frees what no later node reads.
  void finish(const Node& node, std::vector<Estimate> outputs);

 private:
  const Frame* outer_ = nullptr;
  std::unordered_map<const Value*, Estimate> values_;
  std::unordered_map<const Value*, const Node*> last_reader_;  // null for the graph's outputs
};

}  // namespace assay::interp
