#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/float_format.h"

// DequantizePacked, which decodes the blocks of GGUF's quantisation formats.
namespace assay::ops {
namespace {

// The fields of one block, by the offset of their first byte. Numbers are little-endian.
struct Block {
  const uint8_t* bytes;

  [[nodiscard]] int byte(int at) const { return bytes[at]; }
  [[nodiscard]] int signed_byte(int at) const { return byte(at) - (byte(at) < 128 ? 0 : 256); }
  [[nodiscard]] double half(int at) const { return format_of(DType::kFloat16).decode(byte(at) | byte(at + 1) << 8); }
  [[nodiscard]] double single(int at) const {
    return std::bit_cast<float>(std::array{bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]});
  }

  // Code `i` of an array with so many bits for each. A run of `run` bytes holds its first codes in the lowest bits of
  // each byte, the next codes in the bits above those, and so on.
  [[nodiscard]] int code(int at, int bits, int run, int i) const {
    const int per_run = run * 8 / bits;
    return byte(at + i / per_run * run + i % run) >> (i % per_run / run * bits) & ((1 << bits) - 1);
  }
};

// A value is product + offset. Engines round each, or fuse the two.
struct Terms {
  double product;
  double offset = -0.0;  // Adding this keeps the sign of a zero.
};

double nonlinear(int code) {
  constexpr std::array kLevels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return kLevels.at(code);
}

// GGUF's float4 has no negative zero.
double float4(int code) { return format_of(DType::kFloat4E2M1).decode(code) + 0.0; }

// q4_k and q5_k have a scale and a minimum of 6 bits for every 32 values. Those of the last four runs keep their two
// high bits above those of the first four.
Terms with_minimum(Block b, int i, int code) {
  const int run = i / 32;
  const auto factor = [&](int at, int shift) {
    return run < 4 ? b.byte(at + run) & 63 : (b.byte(8 + run) >> shift & 15) | (b.byte(at + run - 4) >> 6) << 4;
  };
  return {b.half(0) * factor(4, 0) * code, -(b.half(2) * factor(8, 4))};
}

// Each byte is a fraction in base 3, with five digits, or four in the last run.
Terms ternary(Block b, int i) {
  constexpr std::array kPowers{1, 3, 9, 27, 81};
  const auto digit = [&](int at, int run, int index) {
    return (b.byte(at + index % run) * kPowers.at(index / run) & 255) * 3 / 256;
  };
  if (i < 160) return {b.half(52) * (digit(0, 32, i) - 1)};
  return {b.half(52) * ((i < 240 ? digit(32, 16, i - 160) : digit(48, 4, i - 240)) - 1)};
}

// Every 16 values have a float8 scale without a sign, whose NaN counts as 0.
Terms nvfp4(Block b, int i) {
  const int scale = b.byte(i / 16);
  const FloatFormat format{.exponent_bits = 4, .mantissa_bits = 3, .bias = 7, .specials = FloatFormat::Specials::kNone};
  return {(scale == 127 ? 0 : format.decode(scale & 127)) * float4(b.code(4, 4, 8, i))};
}

struct Format {
  std::string_view name;
  int values, bytes;                        // of a block
  Terms (*decode)(Block, int i) = nullptr;  // null for those that look their values up in a large codebook
};

constexpr auto kFormats = std::to_array<Format>({
    {"q1_0", 128, 18, [](Block b, int i) { return Terms{b.half(0) * (2 * b.code(2, 1, 1, i) - 1)}; }},
    {"q2_0", 64, 18, [](Block b, int i) { return Terms{b.half(0) * (b.code(2, 2, 1, i) - 1)}; }},
    {"q4_0", 32, 18, [](Block b, int i) { return Terms{b.half(0) * (b.code(2, 4, 16, i) - 8)}; }},
    {"q4_1", 32, 20, [](Block b, int i) { return Terms{b.half(0) * b.code(4, 4, 16, i), b.half(2)}; }},
    {"q5_0", 32, 22,
     [](Block b, int i) { return Terms{b.half(0) * (b.code(6, 4, 16, i) + 16 * b.code(2, 1, 1, i) - 16)}; }},
    {"q5_1", 32, 24,
     [](Block b, int i) { return Terms{b.half(0) * (b.code(8, 4, 16, i) + 16 * b.code(4, 1, 1, i)), b.half(2)}; }},
    {"q8_0", 32, 34, [](Block b, int i) { return Terms{b.half(0) * b.signed_byte(2 + i)}; }},
    {"q8_1", 32, 36, [](Block b, int i) { return Terms{b.half(0) * b.signed_byte(4 + i)}; }},
    {"q2_k", 256, 84,
     [](Block b, int i) {
       return Terms{b.half(80) * (b.byte(i / 16) & 15) * b.code(16, 2, 32, i), -(b.half(82) * (b.byte(i / 16) >> 4))};
     }},
    {"q3_k", 256, 110,
     [](Block b, int i) {
       const int scale = b.code(96, 4, 8, i / 16) + 16 * b.code(104, 2, 4, i / 16) - 32;
       return Terms{b.half(108) * scale * (b.code(32, 2, 32, i) + 4 * b.code(0, 1, 32, i) - 4)};
     }},
    {"q4_k", 256, 144, [](Block b, int i) { return with_minimum(b, i, b.code(16, 4, 32, i)); }},
    {"q5_k", 256, 176,
     [](Block b, int i) { return with_minimum(b, i, b.code(48, 4, 32, i) + 16 * b.code(16, 1, 32, i)); }},
    {"q6_k", 256, 210,
     [](Block b, int i) {
       const int code = b.code(0, 4, 64, i) + 16 * b.code(128, 2, 32, i) - 32;
       return Terms{b.half(208) * b.signed_byte(192 + i / 16) * code};
     }},
    {"q8_k", 256, 292, [](Block b, int i) { return Terms{b.single(0) * b.signed_byte(4 + i)}; }},
    {"iq4_nl", 32, 18, [](Block b, int i) { return Terms{b.half(0) * nonlinear(b.code(2, 4, 16, i))}; }},
    {"iq4_xs", 256, 136,
     [](Block b, int i) {
       const int scale = b.code(4, 4, 1, i / 32) + 16 * b.code(2, 2, 1, i / 32) - 32;
       return Terms{b.half(0) * scale * nonlinear(b.code(8, 4, 16, i))};
     }},
    {"tq1_0", 256, 54, ternary},
    {"tq2_0", 256, 66, [](Block b, int i) { return Terms{b.half(64) * (b.code(0, 2, 32, i) - 1)}; }},
    {"mxfp4", 32, 17, [](Block b, int i) { return Terms{std::ldexp(float4(b.code(1, 4, 16, i)), b.byte(0) - 127)}; }},
    {"nvfp4", 64, 36, nvfp4},
    {"iq1_s", 256, 50},
    {"iq1_m", 256, 56},
    {"iq2_xxs", 256, 66},
    {"iq2_xs", 256, 74},
    {"iq2_s", 256, 82},
    {"iq3_xxs", 256, 98},
    {"iq3_s", 256, 110},
});

const Format& format_in(ShapeContext& c) {
  const std::string name = c.string("format");
  for (const Format& format : kFormats) {
    if (name == text("gguf:{}", format.name)) return format;
  }
  invalid_model("ONNX defines no format \"{}\"", name);
}

void infer_gguf(ShapeContext& c) {
  const Format& format = format_in(c);
  const Dims dims = c.integers("shape");
  const DType dtype = dtype_from_onnx(c.integer("output_dtype", 1));
  if (!is_float(dtype) || bits_of(dtype) < 16) invalid_model("it cannot dequantise to {}", dtype);
  if (dims.empty() || dims.back() % format.values != 0)
    invalid_model("the last axis of {} does not divide into blocks of {}", to_text(dims), format.values);
  c.set_type(dtype, shape_of(dims));
  c.set_cost(2 * product(shape_of(dims)));
  const Shape payload{Dim(count_of(dims) / format.values) * format.bytes};
  if (c.dtype(0) != DType::kUint8 || !may_be_equal(c.shape(0), payload))
    invalid_model("its input is {}, where {} needs uint8{}", c.type(0).to_text(), to_text(dims), to_text(payload));
}

// The arithmetic is float32's, whatever the type of the result.
void evaluate_gguf(EvalContext& c) {
  const Format& format = format_in(c);
  if (format.decode == nullptr) unsupported("the reference does not have the codebook of gguf:{}", format.name);
  const auto* bytes = c.elements(0).data<uint8_t>();
  const Rounding stored = c.rounding();
  const Rounding working = c.rounding(DType::kFloat32);
  c.set_output(map_rows(c.output_dtype(), c.output_dims(), format.values, format.values, [&](int64_t begin) {
    Vec products = Vec::uninitialized(format.values);
    Vec offsets = Vec::uninitialized(format.values);
    for (int i = 0; i < format.values; ++i) {
      const Terms terms = format.decode({bytes + begin / format.values * format.bytes}, i);
      products.mutable_values()[i] = terms.product;
      offsets.mutable_values()[i] = terms.offset;
    }
    Approx y = Approx(products, 0, working.is_exact() ? nullptr : &working) + Approx(offsets, 0, nullptr);
    format_of(DType::kFloat32).round(y.value.values(), y.value.mutable_values().data());
    if (y.rounding != nullptr)
      y.variance = add_square(y.variance + stored.tiny * stored.tiny, stored.unit * stored.unit, y.value);
    return y;
  }));
}

const Register kGgufOps{Kind::kCompute,
                        {{.name = "DequantizePacked", .since = 29, .infer = infer_gguf, .evaluate = evaluate_gguf}}};

}  // namespace
}  // namespace assay::ops
