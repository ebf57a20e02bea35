#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/ops/shapes.h"
#include "assay/rewrite/layouts.h"
#include "assay/rewrite/rule.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

// Fusions of neighbouring nodes into Gemm, Conv and pools.
namespace assay::rewrite {
namespace {

bool make_gemm(const Node& node, Patch& p, Sweep& /*sweep*/) {
  for (const size_t side : {0, 1}) {
    const Node* product = p.only_made_by(input_of(node, side), "MatMul");
    Value* bias = input_of(node, 1 - side);
    if (product == nullptr || !p.constant(bias) || !is_float(p.dtype(bias)) || !p.allows("Gemm", p.dtype(bias)))
      continue;
    if (p.rank(input_of(*product, 0)) != 2 || p.rank(input_of(*product, 1)) != 2) continue;
    if (!p.have_same_shape(product->outputs()[0], node.outputs()[0]))
      return p.decline("the addend enlarges the product, which Gemm cannot");
    return p.replace(p.add_like(*product, "Gemm", {input_of(*product, 0), input_of(*product, 1), bias}, {})[0]);
  }
  return false;
}

bool transpose_in_gemm(const Node& node, Patch& p, Sweep& /*sweep*/) {
  for (const size_t side : {0, 1}) {
    const Node* transpose = p.only_made_by(input_of(node, side), "Transpose");
    if (transpose == nullptr || permutation_of(p, *transpose) != Dims{1, 0}) continue;
    const std::string name = side == 0 ? "transA" : "transB";
    std::vector<Value*> inputs = node.inputs();
    inputs[side] = input_of(*transpose, 0);
    return p.replace(p.copy(node, inputs, {{name, int64_t{node.integer_or(name, 0) == 0}}}));
  }
  return false;
}

// MatMul takes any rank, and engines fuse its bias with an activation or a norm after it.
bool unflatten_gemm(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const Node* gemm = p.only_made_by(input_of(node, 0), "Gemm");
  const Node* flatten = gemm != nullptr ? p.only_made_by(input_of(*gemm, 0), "Reshape") : nullptr;
  if (flatten == nullptr || gemm->integer_or("transA", 0) != 0 || attribute_or(*gemm, "alpha", 1.0F) != 1 ||
      attribute_or(*gemm, "beta", 1.0F) != 1)
    return false;
  const Shape to = p.shape(node.outputs()[0]).value_or(Shape{});
  Value* weights = input_of(*gemm, 1);
  Value* bias = input_of(*gemm, 2);
  const Tensor matrix = p.constant(weights);
  const bool is_transposed = gemm->integer_or("transB", 0) != 0;
  if (to.size() < 3 || !matrix || (bias != nullptr && p.rank(bias) != 1) || (is_transposed && !p.is_read_once(weights)))
    return false;
  Shape from = to;
  from.back() = matrix.dims()[is_transposed ? 1 : 0];
  Value* x = to.back() == matrix.dims()[is_transposed ? 0 : 1] ? reshaped(p, input_of(*flatten, 0), from) : nullptr;
  if (x == nullptr) return false;
  if (is_transposed) weights = p.weight(transpose(matrix, Dims{1, 0}), weights->name);
  Value* product = p.add_like(*gemm, "MatMul", {x, weights}, {})[0];
  return p.replace(bias != nullptr ? p.add_like(*gemm, "Add", {product, bias}, {})[0] : product);
}

bool fuse_pad(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const Node* pad = p.only_made_by(input_of(node, 0), "Pad");
  const int64_t rank = p.rank(input_of(node, 0));
  if (pad == nullptr || rank < 3 || node.outputs().size() > 1 || input_of(*pad, 3) != nullptr) return false;
  const Dims added = p.moved_integers(*pad, "pads", 1).value_or(Dims{});
  const std::optional<double> fill =
      input_of(*pad, 2) != nullptr ? p.uniform(input_of(*pad, 2)) : attribute_or(*pad, "value", 0.0F);
  if (std::ssize(added) != 2 * rank || !fill || attribute_or<std::string>(*pad, "mode", "constant") != "constant")
    return false;
  if (added[0] != 0 || added[1] != 0 || added[rank] != 0 || added[rank + 1] != 0 || std::ranges::min(added) < 0)
    return false;
  if (attribute_or<std::string>(node, "auto_pad", "NOTSET").starts_with("SAME") || node.integer_or("ceil_mode", 0) != 0)
    return p.decline("its own padding depends on the size of its input");
  const bool is_rectified = *fill == 0 && p.made_by(input_of(*pad, 0), "Relu") != nullptr;
  if (node.is("MaxPool") ? *fill != -INFINITY && !is_rectified : *fill != 0)
    return p.decline("{} pads with {}, and {} with {}", pad->label, *fill, node.op_type,
                     node.is("MaxPool") ? "nothing" : "0");

  const auto is_filled = [](const Dim& size) { return is_at_least(size, 1); };
  if (!node.is("Conv") &&
      !std::ranges::all_of(p.shape(input_of(*pad, 0)).value_or(Shape{}) | std::views::drop(2), is_filled))
    return p.decline("the input of {} may be empty, which engines refuse for a pool", pad->label);

  Dims pads = attribute_or(node, "pads", Dims(2 * rank - 4));
  if (std::ssize(pads) != 2 * rank - 4) return false;
  std::vector<Attribute> changed{{"auto_pad"}};
  if (node.is("AveragePool")) {
    if (std::ranges::max(pads) > 0 && node.integer_or("count_include_pad", 0) == 0)
      return p.decline("it does not count its own padding");
    changed.push_back({"count_include_pad", int64_t{1}});
  }
  const Dims kernel = attribute_or(node, "kernel_shape", Dims{});
  for (int64_t i = 0; i < rank - 2; ++i) {
    pads[i] += added[i + 2];
    pads[i + rank - 2] += added[i + rank + 2];
    if (!node.is("Conv") && std::max(pads[i], pads[i + rank - 2]) >= kernel.at(i))
      return p.decline("engines refuse a pool whose padding is as wide as its window");
  }
  changed.push_back({"pads", pads});
  std::vector<Value*> inputs = node.inputs();
  inputs[0] = input_of(*pad, 0);
  return p.replace(p.copy(node, inputs, changed));
}

const Register kProductsRules{
    {.name = "make-gemm",
     .doc = "Makes a Gemm of a MatMul of two matrices and the Add of a constant.",
     .roots = {"Add"},
     .propose = make_gemm,
     .rank = 6},
    {.name = "transpose-in-gemm",
     .doc = "Lets a Gemm do the Transpose before it.",
     .roots = {"Gemm"},
     .propose = transpose_in_gemm,
     .rank = 6},
    {.name = "unflatten-gemm",
     .doc = "Makes MatMul and Add of a Gemm between two Reshapes.",
     .roots = {"Reshape"},
     .propose = unflatten_gemm,
     .rank = 2},
    {.name = "take-in-pad",
     .doc = "Lets a Conv or a pool do the Pad before it.",
     .roots = {"Conv", "AveragePool", "MaxPool"},
     .propose = fuse_pad,
     .rank = 6},
};

}  // namespace
}  // namespace assay::rewrite
