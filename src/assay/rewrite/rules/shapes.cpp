#include <algorithm>

#include "assay/ir/cut_out.h"
#include "assay/rewrite/layouts.h"
#include "assay/rewrite/rule.h"

// The arithmetic that a model does on its own shapes.
namespace assay::rewrite {
namespace {

constexpr int64_t kShapeHasRange = 15;

bool fix_sizes(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const Tensor elements = p.known(node.outputs()[0]).elements;
  const auto varies = [](const Value* input) { return !input->is_weight(); };
  // A quantiser of a constant, and what follows it, is no arithmetic on shapes.
  const bool of_sizes =
      elements.is_array() &&
      (elements.dtype() == DType::kInt64 || elements.dtype() == DType::kBool ||
       std::ranges::any_of(node.dependencies(), [&](const Value* input) { return !p.known(input).elements; }));
  if (!of_sizes || node.outputs().size() > 1 || p.known(node.outputs()[0]).type.is_optional ||
      std::ranges::none_of(node.dependencies(), varies))
    return false;
  return p.replace(p.weight(elements));
}

std::optional<Shape> sizes_of(const Patch& p, const Value* value) {
  const ops::Known known = p.known(value);
  const bool is_whole = known.sizes && known.divisor == 1 && std::ranges::none_of(*known.sizes, &Dim::is_unknown);
  return is_whole ? known.sizes : std::nullopt;
}

bool share_sizes(const Node& node, Patch& p, Sweep& sweep) {
  Value* output = node.outputs()[0];
  const std::optional<Shape> sizes = sizes_of(p, output);
  if (!sizes) return false;
  Value*& first = sweep.seen[text("sizes {} {}", p.known(output).type.to_text(), to_text(*sizes))];
  if (first != nullptr && first->producer() != nullptr && first != output) return p.replace(first);
  first = output;

  // An input's own sizes need nothing to be computed first.
  const std::vector<Value*>& inputs = p.context().model.graph->inputs;
  if (p.dtype(output) != DType::kInt64 || p.rank(output) != 1 || std::ranges::contains(inputs, input_of(node, 0)))
    return false;
  for (Value* input : inputs) {
    const Shape shape = p.shape(input).value_or(Shape{});
    const auto found = std::ranges::search(shape, *sizes);
    const int64_t start = found.begin() - shape.begin();
    if (found.empty() || input->type.is_optional) continue;
    if (sizes->size() == shape.size()) return p.replace(p.add("Shape", {input}));
    if (p.opset() >= kShapeHasRange)
      return p.replace(p.add("Shape", {input}, {{"start", start}, {"end", start + std::ssize(*sizes)}}));
  }
  return false;
}

bool fix_reshape(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const std::optional<Shape> from = p.shape(input_of(node, 0));
  const std::optional<Shape> to = p.shape(node.outputs()[0]);
  if (!from || !to || input_of(node, 1) == nullptr || p.known(input_of(node, 1)).elements) return false;
  // Sizes that the caller gives as numbers may be wrong, and must then fail.
  const std::optional<Shape> wanted = p.known(input_of(node, 1)).sizes;
  if (!wanted) return false;
  // With allowzero, ONNX Runtime finds a value for -1 even in an empty tensor.
  const auto open = node.integer_or("allowzero", 0) == 0 ? std::ranges::find(*wanted, -1) : wanted->end();
  const std::optional<Dims> target = target_for(*from, *to, open - wanted->begin());
  if (target) return p.replace(p.copy(node, {input_of(node, 0), p.integers(*target)}, {{"allowzero"}}));
  return p.replace(reshaped(p, input_of(node, 0), *to));
}

// Where the input already has an axis's size, the target can have 1 there, which may make it constant.
bool fix_expand(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const std::optional<Shape> from = p.shape(input_of(node, 0));
  std::optional<Shape> to = p.shape(node.outputs()[0]);
  if (!from || !to || p.known(input_of(node, 1)).elements || from->size() > to->size()) return false;
  for (size_t i = 1; i <= from->size(); ++i) {
    if (is_same(from->end()[-i], to->end()[-i])) to->end()[-i] = 1;
  }
  const std::optional<Dims> dims = dims_of(*to);
  return dims && p.replace(p.copy(node, {input_of(node, 0), p.integers(*dims)}));
}

const Register kShapesRules{
    {.name = "fix-sizes",
     .doc = "Puts a constant in place of shape arithmetic whose result is known.",
     .propose = fix_sizes,
     .rank = 0},
    {.name = "share-sizes",
     .doc = "Computes each dynamic size once, and from the model's inputs where it is one of theirs.",
     .propose = share_sizes,
     .rank = 2},
    {.name = "fix-reshape",
     .doc = "Gives Reshape a constant target, with 0 and -1 for dynamic sizes.",
     .roots = {"Reshape"},
     .propose = fix_reshape,
     .rank = 4},
    {.name = "fix-expand",
     .doc = "The same for Expand, if it repeats only fixed sizes.",
     .roots = {"Expand"},
     .propose = fix_expand,
     .rank = 4},
};

}  // namespace
}  // namespace assay::rewrite
