#pragma once

#include <future>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "assay/engines/sessions.h"

namespace assay::engines {

inline constexpr size_t kUsualTapBudget = size_t{64} << 20;

// The names of the values that the graph's nodes compute.
std::unordered_set<std::string> computed_names(const Graph& graph);

// The engine's value of each tensor inside a model.
//
// The model runs as a series of cut-outs, each with all its tensors as outputs and fed with the engine's own values
// from those before. So memory follows `budget`, the bytes of tensors and weights in one cut-out, and not the model's
// size. The engine works on the next cut-out while the caller works on this one.
//
// An engine that cannot be given cut-outs runs once, and shows what it can.
//
// Where `feeds` holds a draw for a random node, that is its tap and what later nodes get, so that this run can be
// compared with the one that drew it.
class Taps {
 public:
  Taps(Sessions& sessions, const Model& model, TensorMap feeds, const std::unordered_set<std::string>& wanted,
       size_t budget);

  // Runs the engine as far as needed, and may throw a EngineFailure. Each wanted tensor can be taken once. Empty if the
  // model has no such tensor.
  Tensor take(const std::string& name);

 private:
  using Tensors = std::unordered_map<std::string, Tensor>;

  void take_in_place();
  void plan(size_t budget);
  void start_next_part();
  Tensors run_part(size_t begin, size_t end);

  Sessions& sessions_;
  const Model& model_;

  std::vector<size_t> part_ends_;                       // positions among the nodes
  std::unordered_map<const Value*, size_t> last_read_;  // the same
  std::unordered_map<std::string, size_t> made_at_;     // the same, for wanted tensors
  size_t parts_fetched_ = 0;
  size_t nodes_fetched_ = 0;
  Tensors ready_;

  TensorMap draws_;
  TensorMap carried_;  // what later parts read; while a part runs, it is that thread's alone
  std::future<Tensors> next_part_;
};

}  // namespace assay::engines
