#include "assay/metrics/heads.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/interp/inference.h"
#include "assay/ir/attributes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::metrics {
namespace {

constexpr size_t kMostParts = 8;
constexpr int kMostStepsBack = 6;

bool holds_probabilities(const Tensor& tensor) {
  if (!tensor.is_array() || !is_float(tensor.dtype()) || tensor.size() == 0 || classes_in(tensor) < 2) return false;
  const std::vector<double> values = numbers_of(tensor);
  return std::ranges::all_of(values | std::views::chunk(classes_in(tensor)),
                             [](const auto& row) { return are_probabilities(row); });
}

// Integers that were rounded from floats, such as pixels, are quantities and not classes: a change by 1 is small.
bool is_rounded_float(const Value* value, const Model& model, const interp::Inference& types) {
  while (value != nullptr && bits_of(types.type_of(*value).dtype) >= 8 && is_integer(types.type_of(*value).dtype)) {
    const Node* node = value->producer();
    if (node == nullptr || node->inputs().empty() ||
        !(node->is("Cast") || node->is("Clip") || interp::only_moves(*node, model)))
      return false;
    value = node->inputs()[0];
  }
  return value != nullptr && is_float(types.type_of(*value).dtype);
}

Shape shape_of_value(const Value* value, const interp::Inference& types) {
  return types.known(value).type.shape.value_or(Shape{});
}

// The axis of an input that maps one to one onto `axis` of the node's result, if there is one.
std::optional<size_t> axis_before(const Node& node, const Shape& from, const Shape& to, size_t axis,
                                  const Model& model) {
  if (node.is("Transpose")) {
    const Dims order = attribute_or<Dims>(node, "perm", {});
    return order.size() == to.size() ? order[axis] : to.size() - 1 - axis;
  }
  const bool reshapes = node.is("Reshape") || node.is("Squeeze") || node.is("Unsqueeze") || node.is("Flatten");
  if (!reshapes && !node.is("Identity") && !node.is("Cast") && !interp::is_elementwise(node, model))
    return std::nullopt;
  const auto after = [](const Shape& shape, size_t i) {
    return product(Shape(shape.begin() + static_cast<int64_t>(i) + 1, shape.end()));
  };
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == to[axis] && after(from, i) == after(to, axis)) return i;
  }
  return std::nullopt;
}

// The sizes of the pieces that Concat nodes have joined along an axis of fixed size.
Dims pieces_along(const Value* value, size_t axis, const Model& model, const interp::Inference& types, int depth = 0) {
  const Shape shape = shape_of_value(value, types);
  const Node* node = depth < kMostStepsBack ? value->producer() : nullptr;
  const auto rank = std::ssize(shape);
  const bool joins = node != nullptr && node->is("Concat");
  const bool joins_here = joins && std::cmp_equal(((node->integer_or("axis", 0) % rank) + rank) % rank, axis);
  Dims pieces;
  for (const Value* input : node != nullptr ? node->inputs() : std::vector<Value*>()) {
    const Shape from = shape_of_value(input, types);
    const std::optional<size_t> before = joins ? axis : axis_before(*node, from, shape, axis, model);
    if (!before || *before >= from.size() || !from[*before].is_number()) continue;
    pieces.append_range(pieces_along(input, *before, model, types, depth + 1));
    if (!joins_here) break;
  }
  const int64_t size = shape[axis].value();
  return std::ranges::fold_left(pieces, int64_t{0}, std::plus{}) == size ? pieces : Dims{size};
}

// Splits a head into the parts that were concatenated into it, if they are few and of fixed sizes.
std::vector<Head> parts_of(const Head& whole, const Value& output, const Model& model, const interp::Inference& types) {
  const Shape shape = shape_of_value(&output, types);
  for (size_t axis = 0; axis < shape.size() && shape.size() > 1; ++axis) {
    Dims pieces = shape[axis].is_number() ? pieces_along(&output, axis, model, types) : Dims();
    std::erase(pieces, 0);
    if (pieces.size() < 2 || pieces.size() > kMostParts) continue;
    Head part = whole;
    part.axis = static_cast<int64_t>(axis);
    std::vector<Head> parts;
    for (const int64_t size : pieces) {
      part.first += std::exchange(part.count, size);
      part.name = text("{}[{}:{}]", whole.name, part.first, part.first + part.count);
      parts.push_back(part);
    }
    return parts;
  }
  return {whole};
}

}  // namespace

double usual_budget(Metric metric) {
  if (metric == Metric::kAgreement) return 0.05;
  if (metric == Metric::kSpectral) return 1;
  return metric == Metric::kDivergence ? 0.02 : 0.01;
}

Tensor Head::in(const std::vector<Tensor>& outputs) const {
  const Tensor& whole = outputs.at(output);
  if (count == 0 || !whole.is_array() || whole.rank() <= axis || whole.dims()[axis] < first + count) return whole;
  return take_along(whole, axis, Dims(std::from_range, std::views::iota(first, first + count)));
}

std::vector<Head> find_heads(const Model& model, std::span<const std::vector<Tensor>> truths,
                             bool finds_probabilities) {
  const interp::Inference types(model, interp::with_named_axes(*model.graph));
  std::vector<Head> heads;
  for (const auto [index, output] : std::views::enumerate(model.graph->outputs)) {
    Head head{output->name, static_cast<size_t>(index)};
    const Tensor& first = truths[0].at(index);
    DType dtype = first.is_array() ? first.dtype() : output->type.dtype;
    if (first.is_sequence()) dtype = first.item_dtype();
    if (!is_float(dtype) && !is_rounded_float(output, model, types)) {
      head.measure = Metric::kAgreement;
    } else if (finds_probabilities &&
               std::ranges::all_of(truths, [&](const auto& all) { return holds_probabilities(all.at(index)); })) {
      head.measure = Metric::kDivergence;
    }
    heads.append_range(head.measure == Metric::kCosine ? parts_of(head, *output, model, types) : std::vector{head});
  }
  return heads;
}

int64_t classes_in(const Tensor& tensor) {
  const auto last = std::ranges::find_last_if(tensor.dims(), [](int64_t size) { return size > 1; });
  return last.empty() || tensor.rank() == 0 || (last.begin() == tensor.dims().begin() && tensor.rank() > 1)
             ? 1
             : last.front();
}

bool are_probabilities(std::span<const double> values) {
  return std::ranges::min(values) >= 0 && std::abs(std::ranges::fold_left(values, 0.0, std::plus{}) - 1) < 0.01;
}

}  // namespace assay::metrics
