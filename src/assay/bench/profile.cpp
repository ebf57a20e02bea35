#include "assay/bench/profile.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "assay/base/progress.h"
#include "assay/ir/copier.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/functions.h"

namespace assay::bench {
namespace {

constexpr double kProfiledMilliseconds = 1500;
constexpr double kMostEvents = 100'000;

bool is_heavy(const Node& node) {
  return node.op_type.contains("Conv") || node.op_type.contains("MatMul") || node.op_type.contains("Gemm");
}

bool is_heavy(const engines::Kernel& kernel) {
  return kernel.op.contains("onvolution") || kernel.op == "FullyConnected" || kernel.op == "MatMul";
}

// Assigns the graph's nodes to the engine's kernels. Each kernel is first anchored to one node, by its output or its
// name. If its operator differs from that node's, as after a fusion, it also takes the unassigned nodes before the
// anchor. The remaining nodes go to a kernel that they read from.
class KernelMapper {
 public:
  KernelMapper(const Graph& graph, const std::vector<engines::Kernel>& kernels)
      : graph_(graph), kernels_(kernels), fixed_(static_nodes(graph)) {
    for (const Node* node : graph.nodes()) {
      by_name_.emplace(node->label, node);
      for (const Value* output : node->outputs()) {
        if (output != nullptr) by_output_.emplace(output->name, node);
      }
    }
  }

  std::unordered_map<const Node*, size_t> owners() {
    std::vector<const Node*> anchors(kernels_.size());
    for (const bool is_exact : {true, false}) {
      for (const auto [index, kernel] : std::views::enumerate(kernels_)) {
        const Node* node = anchors[index] == nullptr ? anchor_of(kernel, is_exact) : nullptr;
        if (node != nullptr && owners_.emplace(node, index).second) anchors[index] = node;
        for (const std::string& name : is_exact ? kernel.fused : std::vector<std::string>()) {
          if (const auto found = by_name_.find(name); found != by_name_.end()) owners_.emplace(found->second, index);
        }
      }
    }
    for (const auto [index, anchor] : std::views::enumerate(anchors)) {
      if (anchor != nullptr && !kernels_[index].op.starts_with(anchor->op_type)) take_before(*anchor, index);
    }
    for (const auto [index, kernel] : std::views::enumerate(kernels_)) {
      if (anchors[index] == nullptr && is_heavy(kernel)) unanchored_kernels_.insert(index);
    }
    for (const Node* node : graph_.nodes()) take_after(*node);
    return std::move(owners_);
  }

 private:
  // Engines add suffixes to names, as in "relu_nchwc" and "conv/WithoutBiases". Unless `is_exact`, those are stripped.
  [[nodiscard]] const Node* anchor_of(const engines::Kernel& kernel, bool is_exact) const {
    if (kernel.op.starts_with("Reorder")) return nullptr;
    for (const std::string& output : kernel.outputs) {
      if (const auto found = by_output_.find(output); found != by_output_.end()) return found->second;
    }
    for (std::string name = kernel.name; !name.empty();) {
      for (const auto* table : {&by_name_, &by_output_}) {
        if (const auto found = table->find(name); found != table->end()) return found->second;
      }
      const size_t end = name.find_last_of("/_.");
      name.resize(is_exact || end == std::string::npos ? 0 : end);
    }
    return nullptr;
  }

  [[nodiscard]] bool is_unassigned(const Node* node) const {
    return node != nullptr && !owners_.contains(node) && !fixed_.contains(node) && !node->is("Shape");
  }

  void take_before(const Node& node, size_t index) {
    for (const Value* input : node.inputs()) {
      const Node* source = input != nullptr ? input->producer() : nullptr;
      const auto is_ours = [&](const Use& use) { return owners_.contains(use.node) && owners_.at(use.node) == index; };
      if (!is_unassigned(source) || !std::ranges::all_of(input->uses(), is_ours)) continue;
      if (is_heavy(node) && !source->is("DequantizeLinear") && kernels_[index].op != "Subgraph") continue;
      owners_[source] = index;
      take_before(*source, index);
    }
  }

  // An unassigned node goes to the latest kernel that it reads from. A Conv, MatMul or Gemm goes instead to the next
  // such kernel without an anchor: OpenVINO's lose their names when they absorb a BatchNormalization.
  void take_after(const Node& node) {
    if (!is_unassigned(&node)) return;
    std::optional<size_t> latest;
    for (const Value* input : node.inputs()) {
      const auto source = input != nullptr ? owners_.find(input->producer()) : owners_.end();
      if (source != owners_.end()) latest = std::max(latest.value_or(0), source->second);
    }
    if (!is_heavy(node)) {
      if (latest) owners_[&node] = *latest;
    } else if (const auto next = unanchored_kernels_.lower_bound(latest.value_or(0));
               next != unanchored_kernels_.end()) {
      owners_[&node] = unanchored_kernels_.extract(next).value();
    }
  }

  const Graph& graph_;
  const std::vector<engines::Kernel>& kernels_;
  std::unordered_set<const Node*> fixed_;
  std::unordered_map<std::string, const Node*> by_name_, by_output_;
  std::unordered_map<const Node*, size_t> owners_;
  std::set<size_t> unanchored_kernels_;
};

// Which of the graph's nodes each kernel computes. The nodes must be named by their labels.
std::vector<Step> steps_of(const Graph& graph, std::vector<engines::Kernel> kernels) {
  const std::unordered_map<const Node*, size_t> owners = KernelMapper(graph, kernels).owners();
  std::vector<Step> steps;
  for (engines::Kernel& kernel : kernels) steps.push_back({std::move(kernel)});
  for (const bool heavy : {true, false}) {
    for (const Node* node : graph.nodes()) {
      if (owners.contains(node) && is_heavy(*node) == heavy) steps[owners.at(node)].nodes.push_back(node->label);
    }
  }
  return steps;
}

}  // namespace

void profile(Row& row, const Plan& plan) {
  const Progress progress("profiling " + row.spec);
  const auto has_profiler = [](const engines::EngineDescriptor& engine) { return engine.read_profile != nullptr; };
  Finding finding{.rule = Rule::kNoProfile,
                  .severity = Severity::kWarning,
                  .message = text("assay reads no profiler of {}", row.engine.title),
                  .help = "it reads those of " + alternatives(engines::engine_names(has_profiler), " and ")};
  try {
    const StartedEngine started(row, plan);
    const Model model = with_outputs(inline_functions(started.model), {});
    for (Node* node : model.graph->nodes()) node->name = node->label;
    const double runs = std::min(kProfiledMilliseconds / figure_of(row, Metric::kP50).value,
                                 kMostEvents / static_cast<double>(model.graph->nodes().size() + 1));
    row.steps = steps_of(
        *model.graph, started.engine->profile(model, row.work->feeds, static_cast<int>(std::clamp(runs, 5.0, 300.0))));
  } catch (const engines::EngineFailure& failure) {
    finding.message = failure.what();
    finding.help = failure.help();
  }
  if (row.steps.empty()) row.findings.push_back(finding);
}

}  // namespace assay::bench
