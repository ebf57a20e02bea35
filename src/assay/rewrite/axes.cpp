#include "assay/rewrite/axes.h"

#include <algorithm>
#include <ranges>

#include "assay/ir/empty_axes.h"
#include "assay/rewrite/layouts.h"

namespace assay::rewrite {
namespace {

// Only this many axes are analysed. Any further ones are taken as possibly empty.
constexpr size_t kMostAxes = 16;

// A 0 in the target copies the input's size. That fails if the input has no such axis, if it leaves a -1 without a
// value, or if it changes the number of elements.
bool fails_if_empty(const std::string& axis, Shape from, Shape target) {
  for (Shape* shape : {&from, &target}) {
    for (Dim& size : *shape) size = substituted(size, axis, 0);
  }
  for (size_t i = 0; i < target.size(); ++i) {
    if (target[i] == 0 && i >= from.size()) return true;
    if (i < from.size()) target[i] = nonzero_or(target[i], from[i]);
  }
  if (std::ranges::contains(target, -1)) return std::ranges::contains(target, 0);
  return conflict(product(from), product(target));
}

}  // namespace

std::set<std::string> nonempty_axes(const Model& model, interp::Types inputs) {
  std::set<std::string> names;
  for (Type& type : inputs | std::views::values) {
    type = possibly_empty(type);
    for (const Dim& size : type.shape.value_or(Shape{})) {
      if (!size.is_number() && names.size() < kMostAxes) names.insert(size.to_text());
    }
  }
  std::set<std::string> filled;
  if (names.empty()) return filled;
  const interp::Inference types(model, inputs);
  for (const Node* node : model.graph->nodes()) {
    // With allowzero, ONNX Runtime finds a value for -1 even in an empty tensor.
    if (!node->is("Reshape") || node->inputs().size() != 2 || node->integer_or("allowzero", 0) != 0) continue;
    const std::optional<Shape> from = types.known(node->inputs()[0]).type.shape;
    const std::optional<Shape> target = listed_sizes(types.known(node->inputs()[1]));
    for (const std::string& name : names) {
      if (from && target && !filled.contains(name) && fails_if_empty(name, *from, *target)) filled.insert(name);
    }
  }
  return filled;
}

}  // namespace assay::rewrite
