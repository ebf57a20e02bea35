#include "assay/verify/windows.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "assay/ir/cut_out.h"

namespace assay::verify {
namespace {

// Each run of nodes that an engine may fuse lies within one window. Such a run has at most so many nodes,
constexpr size_t kLongestFusion = 9;
// and so many of them with large weights, and it ends with its second quantised layer at the latest.
constexpr int kMostLargeWeights = 2;
constexpr size_t kLargeWeightBytes = 128 << 10;

// Within these lengths a window ends where the fewest weights must be loaded again for the next.
constexpr size_t kShortestWindow = 16;
constexpr size_t kUsualWindow = 24;
constexpr size_t kLongestWindow = 28;

// A window has no more bytes of weights than this, unless one fusion needs them.
constexpr size_t kHeaviestWindow = 256 << 20;

constexpr size_t kMostReaders = 8;

// What is computed from constants further back is an input.
constexpr int kDeepestConstants = 4;

// 0 unless they are large.
size_t large_weights_of(const Node& node) {
  size_t bytes = 0;
  for (const Value* value : node.dependencies()) {
    if (const Tensor* constant = value->constant()) bytes += constant->bytes().size();
  }
  return bytes >= kLargeWeightBytes ? bytes : 0;
}

bool is_quantized_layer(const Node& node) {
  if (is_quantize(node) || node.op_type.starts_with("QLinear") || node.op_type == "QGemm") return true;
  return std::ranges::any_of(node.outputs(), [](const Value* output) {
    return output != nullptr && std::ranges::any_of(output->uses(), [](const Use& use) {
             return is_quantize(*use.node) || use.node->op_type.starts_with("DynamicQuantize");
           });
  });
}

// The first node of the longest run that may be fused with the one at `last`.
size_t start_of_fusion(const Group& nodes, size_t last) {
  int large = large_weights_of(*nodes[last]) > 0 ? 1 : 0;
  int quantized = 0;
  size_t first = last;
  for (; first > 0 && last - first + 1 < kLongestFusion; --first) {
    large += large_weights_of(*nodes[first - 1]) > 0 ? 1 : 0;
    quantized += is_quantized_layer(*nodes[first - 1]) ? 1 : 0;
    if (large > kMostLargeWeights || quantized > 1) break;
  }
  return first;
}

size_t end_of_window(const Group& nodes, size_t begin) {
  size_t limit = begin;
  size_t held = 0;
  int large = 0;
  for (int quantized = 0; limit < std::min(nodes.size(), begin + kLongestWindow) && quantized < 2; ++limit) {
    const size_t own = large_weights_of(*nodes[limit]);
    held += own;
    large += own > 0 ? 1 : 0;
    if (own > 0 && held > kHeaviestWindow && large > kMostLargeWeights) break;
    quantized += is_quantized_layer(*nodes[limit]) ? 1 : 0;
  }
  if (limit == nodes.size() || limit - begin < kLongestWindow) return limit;
  const auto cost = [&](size_t end) {
    size_t bytes = 0;
    for (size_t i = start_of_fusion(nodes, end); i < end; ++i) bytes += large_weights_of(*nodes[i]);
    return std::pair(bytes / (end - begin), std::max(end, begin + kUsualWindow) - std::min(end, begin + kUsualWindow));
  };
  return std::ranges::min(std::views::iota(begin + kShortestWindow, limit + 1), {}, cost);
}

class Planner {
 public:
  explicit Planner(const Model& model) : nodes_(model.graph->nodes()), static_(static_nodes(*model.graph)) {
    for (const Node* node : nodes_) position_.emplace(node, position_.size());
    // No window would hold a constant that only the outputs read.
    for (const Value* output : model.graph->outputs) {
      if (!is_constant(*output)) static_.erase(output->producer());
    }
  }

  [[nodiscard]] std::vector<Group> plan(const FoldedNodes& folded) const {
    Group cores;
    std::ranges::copy_if(nodes_, std::back_inserter(cores), [&](const Node* node) {
      return !static_.contains(node) && !folded.contains(node) && !is_glue(*node);
    });
    std::vector<Group> windows;
    for (size_t begin = 0, end = 0; end < cores.size();) {
      end = end_of_window(cores, begin);
      windows.push_back(
          folded.with_sources(with_surroundings({std::from_range, std::span(cores).subspan(begin, end - begin)})));
      if (end < cores.size()) begin = start_of_fusion(cores, end);
    }
    std::ranges::stable_sort(windows, {}, [&](const Group& window) { return position_.at(window.back()); });
    return windows;
  }

  [[nodiscard]] Group around(const Group& group) const {
    Group cores = with_surroundings(group);
    for (const Node* node : Group(cores)) {
      std::vector<const Value*> values = node->dependencies();
      values.append_range(node->outputs());
      for (const Value* value : values) {
        if (value == nullptr || is_constant(*value)) continue;
        if (value->producer() != nullptr) cores.push_back(value->producer());
        for (const Use& use : value->uses() | std::views::take(kMostReaders)) {
          if (position_.contains(use.node)) cores.push_back(use.node);
        }
      }
    }
    return with_surroundings(cores);
  }

 private:
  // A pair of quantisers belongs to the nodes on both sides of it. One that quantises anew is a step of its own.
  [[nodiscard]] bool is_glue(const Node& node) const {
    if (!position_.contains(&node) || static_.contains(&node) || node.inputs().empty() || node.inputs()[0] == nullptr)
      return false;
    const Node* before = node.inputs()[0]->producer();
    const bool follows_glue = before != nullptr && (is_dequantize(*before) || is_quantize(*before));
    if (is_dequantize(node)) return !follows_glue || is_quantize(*before);
    return is_quantize(node) && !follows_glue;
  }

  void add_behind(const Node& node, int depth, std::unordered_set<const Node*>& window) const {
    for (const Value* value : node.dependencies()) {
      const Node* before = value->producer();
      if (is_constant(*value) || before == nullptr || depth == kDeepestConstants) continue;
      if ((static_.contains(before) || is_glue(*before)) && window.insert(before).second)
        add_behind(*before, depth + 1, window);
    }
  }

  void add_ahead(const Node& node, std::unordered_set<const Node*>& window) const {
    for (const Value* output : node.outputs()) {
      if (output == nullptr) continue;
      for (const auto& [next, index] : output->uses()) {
        if (index != 0 || !is_glue(*next)) continue;
        window.insert(next);
        add_ahead(*next, window);
      }
    }
  }

  [[nodiscard]] Group with_surroundings(const Group& cores) const {
    std::unordered_set window(std::from_range, cores);
    for (const Node* node : cores) {
      add_behind(*node, 0, window);
      add_ahead(*node, window);
    }
    Group group(std::from_range, window);
    std::ranges::sort(group, {}, [&](const Node* node) { return position_.at(node); });
    return group;
  }

  const std::vector<Node*>& nodes_;
  std::unordered_set<const Node*> static_;
  std::unordered_map<const Node*, size_t> position_;
};

}  // namespace

std::vector<Group> plan_windows(const Model& model, const FoldedNodes& folded) { return Planner(model).plan(folded); }

Group neighbourhood_of(const Group& group, const Model& model) { return Planner(model).around(group); }

std::vector<const Value*> values_around(const Group& group) {
  std::vector<const Value*> values;
  for (const Node* node : group) {
    values.append_range(node->dependencies());
    std::ranges::copy_if(node->outputs(), std::back_inserter(values), [](const Value* v) { return v != nullptr; });
  }
  return values;
}

}  // namespace assay::verify
