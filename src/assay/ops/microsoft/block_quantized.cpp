#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/ops/compose.h"
#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"
#include "assay/tensor/elements.h"

// Weights of a few bits, with a scale and a zero point for each block of a row.
namespace assay::ops {
namespace {

// Bytes as the unsigned integers of `bits` bits that they pack along their last axis.
Tensor unpacked_view(const Tensor& bytes, int64_t bits) {
  if (bytes.dtype() != DType::kUint8 || bytes.rank() == 0)
    invalid_model("packed weights must be uint8, not {}", bytes.type_text());
  Dims dims = bytes.dims();
  dims.back() *= 8 / bits;
  if (bits == 8) return bytes;
  return {bits == 4 ? DType::kUint4 : DType::kUint2, dims, bytes.bytes()};
}

int64_t bits_in(ShapeContext& c) {
  const int64_t bits = c.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("the reference unpacks weights of 2, 4 or 8 bits, not {}", bits);
  return bits;
}

struct Packing {
  int64_t depth, cols, bits, block, blocks = 0;

  explicit Packing(ShapeContext& c)
      : depth(c.integer("K")), cols(c.integer("N")), bits(bits_in(c)), block(c.integer("block_size")) {
    if (depth < 1 || cols < 1 || block < 1 || block % 8 != 0) invalid_model("K, N or block_size is out of range");
    blocks = (depth - 1) / block + 1;
  }

  // Packed zero points start on a new byte in each row.
  [[nodiscard]] int64_t zeros_in_row() const { return ((blocks - 1) / (8 / bits) + 1) * (8 / bits); }
};

void infer_matmul(ShapeContext& c) {
  const Packing p(c);
  c.require_float(0);
  c.require_rank(0, 1);
  if (c.has_input(4) || c.integer("weight_prepacked", 0) != 0)
    unsupported("its weights are in an order of one device's own");
  unify(c.shape(0).back(), p.depth, "the input's last size and K");
  unify(product(c.shape(1)) * 8, Dim(p.cols) * p.blocks * p.block * p.bits,
        "the bits of the weights and those of their blocks");
  unify(product(c.shape(2)), Dim(p.cols) * p.blocks, "the numbers of scales and of blocks");
  if (c.has_input(3)) {
    const bool is_packed = c.dtype(3) == DType::kUint8;
    unify(product(c.shape(3)), Dim(p.cols) * (is_packed ? p.zeros_in_row() * p.bits / 8 : p.blocks),
          "the numbers of zero points and of blocks");
  }
  if (c.has_input(5)) unify(product(c.shape(5)), p.cols, "the number of biases and N");
  Shape shape = c.shape(0);
  shape.back() = p.cols;
  c.set_type(c.dtype(0), shape);
  c.set_cost(2 * product(shape) * p.depth);
}

// The transpose of the weights, which are never laid out whole.
kernels::BlockReader weight_reader(const EvalContext& c, const Packing& p) {
  Tensor zeros = c.has_input(3) ? c.input(3).values : Tensor();
  const bool is_packed = zeros.dtype() == DType::kUint8;
  if (is_packed) zeros = unpacked_view(zeros, p.bits);
  return [p, zeros, zeros_in_row = is_packed ? p.zeros_in_row() : p.blocks,
          steps = unpacked_view(c.input(1).values, p.bits),
          scales = c.input(2).values](const kernels::Block& block, double* out) {
    for (int64_t row = block.row; row < block.row + block.rows; ++row, out += block.cols) {
      read(steps, row * p.blocks * p.block + block.col, std::span(out, block.cols));
      for (int64_t at = 0; at < block.cols;) {
        const int64_t index = (block.col + at) / p.block;
        const double scale = number_at(scales, row * p.blocks + index);
        const double zero =
            zeros ? number_at(zeros, row * zeros_in_row + index) : std::ldexp(0.5, static_cast<int>(p.bits));
        for (const int64_t end = std::min((index + 1) * p.block - block.col, block.cols); at < end; ++at) {
          out[at] = (out[at] - zero) * scale;
        }
      }
    }
  };
}

// At accuracy_level 4 the engine may round the input to 255 steps of each block's largest value.
Estimate with_coarse_steps(const Estimate& x, const Packing& p, const Rounding& rounding) {
  const Reader reader(x, x.dims(), rounding);
  return map_rows(x.dtype, x.dims(), p.depth, p.depth, [&](int64_t begin) {
    Approx row = reader.read(begin, p.depth);
    Vec steps = Vec::uninitialized(p.depth);
    for (int64_t at = 0; at < p.depth; at += p.block) {
      const int64_t count = std::min(p.block, p.depth - at);
      std::ranges::fill(steps.mutable_values().subspan(at, count),
                        max_of(abs(Vec::view(row.value.values().subspan(at, count)))) / 127);
    }
    row.variance = add_square(row.variance, 1.0 / 12, steps);
    return row;
  });
}

void evaluate_matmul(EvalContext& c) {
  const Packing p(c);
  const int64_t level = c.integer("accuracy_level", 0);
  Rounding rounding = c.rounding();
  Estimate x = c.input(0);
  if (!rounding.is_exact() && (level == 2 || level == 3)) {
    rounding.factors =
        std::max(rounding.factors, format_of(level == 2 ? DType::kFloat16 : DType::kBfloat16).unit_roundoff());
  }
  if (!rounding.is_exact() && level == 4) x = with_coarse_steps(x, p, rounding);
  kernels::Product product{.rows = x.values.size() / p.depth,
                           .cols = p.cols,
                           .depth = p.depth,
                           .a = operand_of(x, [&](const Tensor& t) { return kernels::matrix_reader(t, {0}, p.depth); }),
                           .b = {.values = weight_reader(c, p), .is_transposed = true}};
  if (c.has_input(5))
    product.addend = operand_of(c.input(5), [](const Tensor& t) { return kernels::matrix_reader(t, {0}, 0); });
  c.set_output(dot(std::move(product), c.output_dims(), rounding));
}

// Only the rows that are gathered are dequantised, unless the blocks run across them.
void compose_gather(Composer& k) {
  ShapeContext& c = k.c;
  const int64_t along = axis_in(c.integer("gather_axis", 0), c.rank(0));
  const int64_t across = axis_in(c.integer("quantize_axis", 1), c.rank(0));
  const int64_t bits = bits_in(c);
  c.require_rank(2, c.rank(0), c.rank(0));
  if (c.has_input(3)) c.require_rank(3, c.rank(0), c.rank(0));
  const bool is_packed = c.dtype(0) == DType::kUint8;
  const auto gathered = [&](size_t i) {
    const Item x = k.input(i);
    return x && along != across ? k("Gather", {x, k.input(1)}, {with("axis", along)}) : x;
  };
  const auto unpacked_item = [&](const Item& x) {
    if (!x || !is_packed) return x;
    Shape shape = x.shape();
    shape.back() = shape.back() * (8 / bits);
    return k.made(DType::kUint8, shape,
                  [&](const Dims&) { return convert(unpacked_view(x.estimate.values, bits), DType::kUint8); });
  };
  const Item scales = gathered(2);
  Item steps = unpacked_item(gathered(0));
  Item zeros = unpacked_item(gathered(3));
  if (zeros) zeros = k.slice(zeros, zeros.rank() - 1, 0, scales.shape().back());
  if (!zeros && is_packed) {
    const Item wide = k.cast(steps, DType::kInt16);
    steps = k("Sub", {wide, Composer::number(wide, std::ldexp(0.5, static_cast<int>(bits)))});
  }
  const Item y = k(
      "DequantizeLinear", {steps, scales, zeros},
      {with("axis", across + (across > along ? c.rank(1) - 1 : 0)), with("block_size", c.integer("block_size", 128))});
  k.set_output(along == across ? k("Gather", {y, k.input(1)}, {with("axis", along)}) : y);
}

// The weights of bitsandbytes: each four bits pick one of 16 shares of their block's largest weight.
void compose_code_book(Composer& k) {
  constexpr std::array kFloat4{0.0F, 0.00520833333F, 0.666666667F, 1.0F, 0.333333333F, 0.5F, 0.166666667F, 0.25F};
  constexpr std::array kNormal4{-1.0F,         -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F,
                                -0.091050036F, 0.0F,        0.0795803F,   0.1609302F,   0.2461123F,   0.33791524F,
                                0.44070983F,   0.562617F,   0.72295684F,  1.0F};
  ShapeContext& c = k.c;
  c.ignore("training_mode");
  const bool is_normal = c.flag("quant_type");
  const auto size = [&](const char* name) { return std::clamp<int64_t>(c.integer(name), 0, INT32_MAX); };
  const int64_t count = size("N") * size("K");
  const int64_t block = size("block_size");
  if (count == 0 || block == 0 || c.dtype(1) != DType::kUint8)
    invalid_model("K, N, block_size or the weights' type is out of range");
  unify(product(c.shape(1)), (count + 1) / 2, "the bytes of the weights and half their number");
  unify(product(c.shape(2)), ((count - 1) / block) + 1, "the numbers of scales and of blocks");
  const auto made = [&](const Shape& shape, DType dtype, const std::function<double(int64_t)>& value_at) {
    return k.made(dtype, shape, [&](const Dims& dims) {
      return tensor_of(
          dtype, dims,
          std::vector(std::from_range, std::views::iota(int64_t{0}, count) | std::views::transform(value_at)));
    });
  };
  const Shape shape{size("N"), size("K")};
  const Item shares = made(shape, c.dtype(0), [&](int64_t i) -> double {
    const auto code = (static_cast<unsigned char>(c.elements(1).data<char>()[i / 2]) >> (i % 2 == 0 ? 4 : 0)) & 15;
    return is_normal ? kNormal4.at(code) : std::copysign(kFloat4.at(code & 7), 7.5F - static_cast<float>(code));
  });
  const Item weights =
      k("Mul", {shares, made(shape, c.dtype(0), [&](int64_t i) { return number_at(c.elements(2), i / block); })});
  k.set_output(k("MatMul", {k.input(0), c.flag("transB", true) ? k.transpose(weights, {1, 0}) : weights}));
}

const Register kBlockQuantizedOps{
    Kind::kCompute,
    {
        {.name = "com.microsoft.MatMulNBits", .infer = infer_matmul, .evaluate = evaluate_matmul},
        composite("com.microsoft.GatherBlockQuantized", 1, compose_gather),
        composite("com.microsoft.MatMulBnb4", 1, compose_code_book),
    }};

}  // namespace
}  // namespace assay::ops
