#include <tuple>
#include <utility>

#include "assay/base/text.h"
#include "assay/conform/recipe.h"
#include "assay/conform/recipes/images.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::conform {
namespace {

using Op = const std::string&;
using enum DType;

// A power of two divides exactly, so ties are true ties.
Tensor scales(Draft& d, const Dims& dims, DType dtype) {
  return d.maybe() && d.edge() != EdgeCase::kTies ? d.ranged(dims, 0.02, 0.5, dtype)
                                                  : broadcast_to(scalar_of(dtype, d.pick({1.0, 1.0, 0.5})), dims);
}

Tensor zero_points(Draft& d, const Dims& dims, DType dtype) {
  return is_float(dtype) || dtype == kInt32 || !d.maybe() ? Tensor::zeros(dtype, dims)
                                                          : d.ranged(dims, -100, 200, dtype);
}

void linear(Draft& d, Op op) {
  const Dims dims = d.dims(1, 3);
  const bool quantizes = op == "QuantizeLinear";
  const DType whole =
      quantizes ? d.pick({kUint8, kInt8, kInt8, d.opset() >= 21 ? d.pick({kInt16, kUint16}) : kUint8}) : d.type();
  const DType real = quantizes && d.opset() >= 19 ? d.type() : kFloat32;
  const int64_t axis = d.between(0, std::ssize(dims) - 1);
  const int64_t kind = d.between(0, d.opset() >= 21 ? 2 : static_cast<int64_t>(d.opset() >= 13));
  Dims each = kind == 0 ? Dims() : Dims{dims[axis]};
  Attributes attributes;
  if (kind > 0) attributes.emplace_back("axis", d.maybe_from_end(axis, std::ssize(dims)));
  if (kind == 2) {
    each = dims;
    each[axis] = (dims[axis] + 1) / 2;
    attributes.emplace_back("block_size", int64_t{2});
  }
  const bool has_zero = (quantizes && whole != kUint8) || d.maybe();
  d.node(op,
         {d.input(d.data(dims)), d.operand(scales(d, each, real)),
          has_zero ? d.operand(zero_points(d, each, whole)) : nullptr},
         attributes);
}

void product(Draft& d, Op op) {
  const DType other = d.pick({d.type(), d.type() == kInt8 ? kUint8 : kInt8});
  const int64_t terms = d.pick({1, 2, 3, 8, 17, 40});
  const int64_t columns = d.between(1, 5);
  Dims left{d.between(1, 5), terms};
  Dims right{terms, columns};
  Attributes attributes;
  if (op.contains("Conv")) {
    Sliding window = sliding(d, 2);
    left = with_channels(1, terms, window.image);
    right = with_channels(columns, terms, window.kernel);
    attributes = window.attributes;
  }
  Value* a = d.input(d.data(left));
  Value* b = d.operand(d.data(right, other));
  const auto zero = [&](DType dtype) { return d.constant(zero_points(d, {}, dtype)); };
  if (op.ends_with("Integer")) {
    d.node(op, {a, b, d.maybe() ? zero(d.type()) : nullptr, d.maybe() ? zero(other) : nullptr}, attributes);
    return;
  }
  const auto scale = [&] { return d.constant(scales(d, {}, kFloat32)); };
  d.node(
      op,
      {a, scale(), zero(d.type()), b, scale(), zero(other), d.scalar(d.pick({1.0, 7.3, 64.0}), kFloat32),
       zero(d.type()), op == "QLinearConv" && d.maybe() ? d.constant(d.ranged({columns}, -500, 500, kInt32)) : nullptr},
      attributes);
}

// Unpack gets its input from Pack, since not every word is a valid packing.
void packing(Draft& d, Op op) {
  const Dims dims = d.dims(1, 3);
  const int64_t axis = d.between(0, std::ssize(dims) - 1);
  const int64_t bits = d.between(1, 8);
  const bool has_groups = d.maybe();
  const int64_t radix = has_groups ? d.pick({3, 5, 10}) : int64_t{1} << bits;
  Attributes attributes =
      has_groups ? Attributes{{"radix", radix}, {"group_size", d.between(1, 5)}} : Attributes{{"bits", bits}};
  attributes.emplace_back("axis", d.maybe_from_end(axis, std::ssize(dims)));
  attributes.emplace_back("output_type", int64_t{std::to_underlying(d.type())});
  Value* words = d.node("Pack", {d.input(d.ranged(dims, 0, static_cast<double>(radix - 1), kUint8))}, attributes);
  if (op == "Unpack") d.node(op, {words, d.scalar(static_cast<double>(dims[axis]), kInt64)}, attributes);
}

// With bytes below 64, each scale in a block is finite.
void gguf_blocks(Draft& d, Op op) {
  const auto [name, values, bytes] = d.pick<std::tuple<std::string_view, int64_t, int64_t>>({{"q4_0", 32, 18},
                                                                                             {"q8_0", 32, 34},
                                                                                             {"q5_1", 32, 24},
                                                                                             {"iq4_nl", 32, 18},
                                                                                             {"q4_k", 256, 144},
                                                                                             {"q6_k", 256, 210}});
  const Dims blocks = d.integers_between(2, 1, 2);
  d.node(op, {d.operand(d.ranged({count_of(blocks) * bytes}, 0, 63, kUint8))},
         {{"format", text("gguf:{}", name)},
          {"shape", Dims{blocks[0], blocks[1] * values}},
          {"output_dtype", int64_t{std::to_underlying(d.type())}}});
}

const Recipes kQuantizedRecipes{
    {"Pack", packing, Recipe::kOutput},
    {"Unpack", packing},
    {"DequantizePacked", gguf_blocks, Recipe::kOutput},
    {"QuantizeLinear", linear},
    {"DequantizeLinear",
     linear,
     0,
     {kInt8, kInt16, kInt32, kUint8, kUint16, kFloat8E4M3FN, kFloat8E5M2, kInt4, kUint4}},
    {"DynamicQuantizeLinear", [](Draft& d, Op op) { d.node(op, {d.input(d.data(d.dims(1, 3)))}, {}, 3); }},
    {"ConvInteger MatMulInteger QLinearConv QLinearMatMul", product},
};

}  // namespace
}  // namespace assay::conform
