#include "assay/quantize/heads.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/interp/inference.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::quantize {
namespace {

constexpr size_t kMostParts = 8;

bool holds_probabilities(const Tensor& tensor) {
  if (!tensor.is_array() || !is_float(tensor.dtype()) || tensor.size() == 0 || classes_in(tensor) < 2) return false;
  const std::vector<double> values = numbers_of(tensor);
  return std::ranges::all_of(values | std::views::chunk(classes_in(tensor)),
                             [](const auto& row) { return are_probabilities(row); });
}

// Integers that were rounded from floats, such as pixels, are amounts. For them a change by 1 is a small one.
bool is_amount(const Value* value, const Model& model, const interp::Inference& types) {
  while (value != nullptr && bits_of(types.type_of(*value).dtype) >= 8 && is_integer(types.type_of(*value).dtype)) {
    const Node* node = value->producer();
    if (node == nullptr || node->inputs().empty() ||
        !(node->is("Cast") || node->is("Clip") || interp::only_moves(*node, model)))
      return false;
    value = node->inputs()[0];
  }
  return value != nullptr && is_float(types.type_of(*value).dtype);
}

// The head itself, unless its output is a Concat of a few parts of fixed sizes.
std::vector<Head> parts_of(const Head& whole, const Value& output, const interp::Inference& types) {
  const Node* node = output.producer();
  while (node != nullptr && node->is("Identity") && !node->inputs().empty() && node->inputs()[0] != nullptr)
    node = node->inputs()[0]->producer();
  const int64_t rank = std::ssize(types.type_of(output).shape.value_or(Shape{}));
  if (node == nullptr || !node->is("Concat") || node->inputs().size() > kMostParts || rank < 2) return {whole};
  Head part = whole;
  part.axis = ((node->integer_or("axis", 0) % rank) + rank) % rank;
  std::vector<Head> parts;
  for (const Value* input : node->inputs()) {
    const Shape shape = types.known(input).type.shape.value_or(Shape{});
    if (std::ssize(shape) != rank || !shape[part.axis].is_number()) return {whole};
    part.first += std::exchange(part.count, shape[part.axis].value());
    part.name = text("{}[{}:{}]", whole.name, part.first, part.first + part.count);
    if (part.count > 0) parts.push_back(part);
  }
  return parts.empty() ? std::vector{whole} : parts;
}

}  // namespace

double usual_budget(Metric metric) {
  if (metric == Metric::kAgreement) return 0.05;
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
    if (!is_float(dtype) && !is_amount(output, model, types)) {
      head.measure = Metric::kAgreement;
    } else if (finds_probabilities &&
               std::ranges::all_of(truths, [&](const auto& all) { return holds_probabilities(all.at(index)); })) {
      head.measure = Metric::kDivergence;
    }
    heads.append_range(head.measure == Metric::kCosine ? parts_of(head, *output, types) : std::vector{head});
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

}  // namespace assay::quantize
