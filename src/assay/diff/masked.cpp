#include "assay/diff/masked.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "assay/tensor/elements.h"

namespace assay::diff {
namespace {

constexpr auto kThresholds = std::to_array<std::string_view>(
    {"Clip", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min"});

// Less than this may come of folding a constant.
constexpr double kLeastMove = 1e-3;

const Value* first_output(const Node& node) { return node.outputs().empty() ? nullptr : node.outputs()[0]; }

// Whether both nodes hold the same values against a number, and that number differs.
bool has_moved_threshold(const Node& node, const Node& twin, const Regions& regions) {
  if (!std::ranges::contains(kThresholds, node.op_name()) || node.inputs().size() != twin.inputs().size()) return false;
  bool has_moved = false;
  for (const auto [x, y] : std::views::zip(node.inputs(), twin.inputs())) {
    if (x == nullptr || y == nullptr) continue;
    const Tensor* own = x->constant();
    const Tensor* other = y->constant();
    if (own == nullptr || other == nullptr) {
      if (regions.partner(*x) != y) return false;
    } else if (own->size() == 1 && other->size() == 1 && is_numeric(own->dtype()) && own->dtype() == other->dtype()) {
      const double before = number_at(*own, 0);
      has_moved |=
          std::abs(number_at(*other, 0) - before) > (is_float(own->dtype()) ? kLeastMove * std::abs(before) : 0);
    }
  }
  return has_moved;
}

}  // namespace

Group masked_changes(const Graph& a, const Graph& b, const Structure& structure, const Regions& regions,
                     const SampledRun& run_a, const SampledRun& run_b) {
  Group masked;
  Group edited_in_a;
  std::unordered_set<const Node*> kept;
  for (const Node* node : a.nodes()) {
    const auto twin = structure.twins.find(node);
    const bool has_twin = twin != structure.twins.end();
    if (has_twin && has_moved_threshold(*node, *twin->second.node, regions)) masked.push_back(node);
    if (has_twin && (twin->second.is_alike || has_subgraphs(node))) {
      kept.insert(twin->second.node);
    } else if (!node->is("Constant")) {
      edited_in_a.push_back(node);
    }
  }
  Group edited_in_b(std::from_range, b.nodes());
  std::erase_if(edited_in_b, [&](const Node* node) { return kept.contains(node) || node->is("Constant"); });

  // Where one node is all that was edited, no other can undo what it does differently.
  if (!masked.empty() || edited_in_a.size() != 1 || edited_in_b.size() != 1) return masked;
  const Value* own = first_output(*edited_in_a[0]);
  const Value* other = first_output(*edited_in_b[0]);
  const bool differs =
      own != nullptr && other != nullptr && own->name == other->name && run_a.differs(*own, run_b, *other);
  return differs ? edited_in_a : Group();
}

}  // namespace assay::diff
