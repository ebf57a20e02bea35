#include "assay/verify/windows.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "assay/ir/cut_out.h"

namespace assay::verify {
namespace {

// Each two segments in a row lie within one window. That has three, unless one of them is a quantised layer.
constexpr size_t kSegment = 8;

// What is computed from constants further back is an input.
constexpr int kDeepestConstants = 4;

bool ends_in_steps(const Node& node) {
  if (is_quantize(node) || node.op_type.starts_with("QLinear") || node.op_type == "QGemm") return true;
  return std::ranges::any_of(node.outputs(), [](const Value* output) {
    return output != nullptr && std::ranges::any_of(output->uses(), [](const Use& use) {
             return is_quantize(*use.node) || use.node->op_type.starts_with("DynamicQuantize");
           });
  });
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

  [[nodiscard]] std::vector<Group> plan() const {
    std::vector<Group> segments;
    bool is_full = true;
    for (const Node* node : nodes_) {
      if (static_.contains(node) || is_glue(*node)) continue;
      if (is_full) segments.emplace_back();
      segments.back().push_back(node);
      is_full = segments.back().size() == kSegment || ends_in_steps(*node);
    }
    if (segments.size() == 1) segments.emplace_back();
    std::vector<Group> windows;
    const auto is_plain = [&](size_t i) { return i < segments.size() && !ends_in_steps(*segments[i].back()); };
    for (size_t i = 0; i + 1 < segments.size(); ++i) {
      Group cores = segments[i];
      cores.append_range(segments[i + 1]);
      if (i + 2 < segments.size() && is_plain(i) && is_plain(i + 1)) cores.append_range(segments[++i + 1]);
      windows.push_back(with_surroundings(cores));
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
        for (const Use& use : value->uses() | std::views::take(kSegment)) {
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

std::vector<Group> plan_windows(const Model& model) { return Planner(model).plan(); }

Group neighbourhood_of(const Group& group, const Model& model) { return Planner(model).around(group); }

}  // namespace assay::verify
