#include "assay/inputs/limits.h"

#include <algorithm>
#include <cmath>

#include "assay/inputs/trials.h"
#include "assay/interp/inference.h"
#include "assay/tensor/elements.h"

namespace assay::inputs {
namespace {

constexpr double kLeastLimit = 16;
constexpr double kLargestLimit = 4096;
constexpr int64_t kRowsForRouting = 64;

// So many values lie beyond the limit. A limit on what a detector keeps is reached only by several times as many.
constexpr int64_t kPastLimit = 8;
constexpr int64_t kCandidatesPerKept = 4;

// The inputs of a node that may limit a position or a length.
std::vector<Value*> limits_of(const Node& node, const interp::Inference& types) {
  const std::vector<Value*>& inputs = node.inputs();
  if ((is_comparison(node) && !node.is("Equal")) || node.is("Clip") || node.is("Min")) return inputs;
  if (!node.is("Slice") || inputs.size() < 4) return {};
  const Tensor axes = types.known(inputs[3]).elements;
  const Shape shape = types.known(inputs[0]).type.shape.value_or(Shape());
  const auto is_fixed = [&](int64_t axis) {
    if (axis < 0) axis += std::ssize(shape);
    return axis >= 0 && axis < std::ssize(shape) && shape[axis].is_number();
  };
  return axes && std::ranges::all_of(integers_of(axes), is_fixed) ? std::vector<Value*>()
                                                                  : std::vector{inputs[1], inputs[2]};
}

}  // namespace

bool routes_data(const Node& node) { return node.is("NonZero") || node.is("Compress") || node.is("NonMaxSuppression"); }

int64_t size_that_reaches(const Model& model, const Group& nodes) {
  const auto is_fixed = [](const Value* input) { return input->type.dims().has_value(); };
  if (nodes.empty() || std::ranges::all_of(model.graph->required_inputs(), is_fixed)) return 0;
  const interp::Inference types(model, interp::with_named_axes(*model.graph));
  int64_t limit = 0;
  for (const Node* node : nodes) {
    for (const Value* value : limits_of(*node, types)) {
      const Tensor bound = types.known(value).elements;
      if (!is_integer(bound.dtype()) || bound.size() != 1) continue;
      const double size = std::abs(number_at(bound, 0));
      if (size >= kLeastLimit && size <= kLargestLimit) limit = std::max(limit, static_cast<int64_t>(size));
    }
  }
  if (std::ranges::any_of(nodes, [](const Node* node) { return routes_data(*node); }))
    return std::max(kRowsForRouting, kCandidatesPerKept * limit);
  return limit > 0 ? limit + kPastLimit : 0;
}

}  // namespace assay::inputs
