#include <algorithm>
#include <bit>

#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

// Pack and Unpack. Along an axis, each group of codes is one number in base `radix`, whose first code is the lowest
// digit. These numbers follow each other in a stream of words, from the lowest bit on.
namespace assay::ops {
namespace {

struct Packing {
  int64_t axis;
  int64_t word_bits;
  int64_t radix = 0;
  int64_t group_size = 1;
  int64_t limit = 1;  // radix ^ group_size
  int64_t group_bits = 0;

  Packing(ShapeContext& c, DType codes, DType words)
      : axis(axis_in(c.integer("axis", -1), c.rank(0))), word_bits(bits_of(words)) {
    if (codes != DType::kUint8 || (words != DType::kUint8 && words != DType::kUint32))
      invalid_model("its codes must be uint8 and its words uint8 or uint32, not {} and {}", codes, words);
    if (c.has("bits") == (c.has("radix") || c.has("group_size")))
      invalid_model("it needs either bits, or radix and group_size");
    if (c.has("bits")) {
      if (c.integer("bits") < 1 || c.integer("bits") > 8) invalid_model("bits cannot be {}", c.integer("bits"));
      radix = int64_t{1} << c.integer("bits");
    } else {
      radix = c.integer("radix");
      group_size = c.integer("group_size");
    }
    bool fits = radix >= 2 && radix <= 256 && group_size >= 1;
    for (int64_t i = 0; fits && i < group_size; ++i) fits = !__builtin_mul_overflow(limit, radix, &limit);
    if (!fits) invalid_model("it cannot make groups of {} codes in base {}", group_size, radix);
    group_bits = std::bit_width(static_cast<uint64_t>(limit - 1));
  }

  [[nodiscard]] Dim words_for(const Dim& codes) const {
    return ((codes + (group_size - 1)) / group_size * group_bits + (word_bits - 1)) / word_bits;
  }
};

using Row = std::span<int64_t>;

// Sets the output from convert(a row of the input, that row of the output), which starts as zeros.
void map_along(EvalContext& c, int64_t axis, const std::function<void(Row, Row)>& convert) {
  const Dims swap = swap_with_last(axis, c.rank(0));
  Dims from = integers_of(c.input(0).transposed(swap).values);
  Dims dims = c.output_dims();
  std::swap(dims[axis], dims.back());
  require_memory_for(byte_size(DType::kInt64, count_of(dims)));
  Dims to(count_of(dims));
  const int64_t length = c.dims(0)[axis];
  for (int64_t row = 0; row * dims.back() < std::ssize(to); ++row)
    convert(Row(from).subspan(row * length, length), Row(to).subspan(row * dims.back(), dims.back()));
  c.set_output(Estimate(tensor_of(c.output_dtype(), dims, to)).transposed(swap));
}

void infer_pack(ShapeContext& c) {
  const DType words = dtype_from_onnx(c.integer("output_type", 2));
  const Packing p(c, c.dtype(0), words);
  Shape shape = c.shape(0);
  shape[p.axis] = p.words_for(shape[p.axis]);
  c.set_type(words, shape);
}

void evaluate_pack(EvalContext& c) {
  const Packing p(c, c.dtype(0), c.output_dtype());
  map_along(c, p.axis, [&](Row codes, Row words) {
    for (int64_t first = 0, at = 0; first < std::ssize(codes); first += p.group_size) {
      int64_t group = 0;
      for (int64_t i = std::min(first + p.group_size, std::ssize(codes)) - 1; i >= first; --i) {
        if (codes[i] >= p.radix)
          unsupported("it packs {} in base {}, for which ONNX gives no result", codes[i], p.radix);
        group = group * p.radix + codes[i];
      }
      for (int64_t bit = 0; bit < p.group_bits; ++bit, ++at)
        words[at / p.word_bits] |= (group >> bit & 1) << at % p.word_bits;
    }
  });
}

void infer_unpack(ShapeContext& c) {
  const Packing p(c, DType::kUint8, c.dtype(0));
  c.require_rank(1, 0, 0);
  const Dim count = c.input_sizes(1).at(0);
  Shape shape = c.shape(0);
  if ((count.is_number() && count.value() < 0) || conflict(p.words_for(count), shape[p.axis]))
    invalid_model("{} words do not hold exactly {} codes", shape[p.axis].to_text(), count.to_text());
  shape[p.axis] = count;
  c.set_type(DType::kUint8, shape);
}

void evaluate_unpack(EvalContext& c) {
  const Packing p(c, DType::kUint8, c.dtype(0));
  map_along(c, p.axis, [&](Row words, Row codes) {
    for (int64_t first = 0, at = 0; first < std::ssize(codes); first += p.group_size) {
      int64_t group = 0;
      for (int64_t bit = 0; bit < p.group_bits; ++bit, ++at)
        group |= (words[at / p.word_bits] >> at % p.word_bits & 1) << bit;
      if (group >= p.limit)
        unsupported("it unpacks {} as {} digits in base {}, for which ONNX gives no result", group, p.group_size,
                    p.radix);
      for (int64_t i = first; i < std::min(first + p.group_size, std::ssize(codes)); ++i, group /= p.radix)
        codes[i] = group % p.radix;
    }
  });
}

const Register kPackingOps{Kind::kCompute,
                           {
                               {.name = "Pack", .since = 29, .infer = infer_pack, .evaluate = evaluate_pack},
                               {.name = "Unpack", .since = 29, .infer = infer_unpack, .evaluate = evaluate_unpack},
                           }};

}  // namespace
}  // namespace assay::ops
