#include "assay/repair/rule.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

// MatMulNBits with smaller blocks. Each part of an old block keeps its scale and zero point, so the weights are the
// same.
namespace assay::repair {
namespace {

constexpr int64_t kLargestUsualBlock = 128;

bool split_blocks(Draft& d) {
  const int64_t block = d.node.integer_or("block_size", 0);
  const int64_t smaller = d.form == 0 ? kLargestUsualBlock : 32;
  if (block <= smaller) return false;
  if (d.input(4) != nullptr) unsupported("it has indices of groups");
  const int64_t bits = d.node.integer_or("bits", 4);
  const int64_t rows = d.node.integer_or("N", 0);
  const int64_t depth = d.node.integer_or("K", 0);
  const int64_t old_count = (depth - 1) / block + 1;
  const int64_t count = (depth - 1) / smaller + 1;
  Dims own(count);
  Dims parents(count);
  for (int64_t i = 0; i < count; ++i) std::tie(own[i], parents[i]) = std::pair(i, i * smaller / block);
  const auto by_block = [&](const Tensor& old) {
    return take_along(old.reshaped({rows, old_count}), 1, parents).reshaped({rows * count});
  };

  Values inputs = d.node.inputs();
  const Dims finer{rows, old_count * block / smaller, smaller * bits / 8};
  inputs[1] = d.patch.weight(take_along(d.require_elements(d.input(1)).reshaped(finer), 1, own));
  inputs[2] = d.patch.weight(by_block(d.require_elements(d.input(2))));
  if (d.dtype(d.input(3)) == DType::kUint8) {
    // These zero points are packed, and each row starts on a new byte.
    const int64_t in_byte = 8 / bits;
    const Dims old = integers_of(d.require_elements(d.input(3)));
    const int64_t width = (count - 1) / in_byte + 1;
    Dims packed(rows * width);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t byte = old.at(row * (std::ssize(old) / rows) + parents[i] / in_byte);
        packed[row * width + i / in_byte] |= (byte >> (parents[i] % in_byte * bits) & ((1 << bits) - 1))
                                             << (i % in_byte * bits);
      }
    }
    inputs[3] = d.patch.weight(tensor_of(DType::kUint8, {rows * width}, packed));
  } else if (d.input(3) != nullptr) {
    inputs[3] = d.patch.weight(by_block(d.require_elements(d.input(3))));
  }
  return d.give(d.again(inputs, {with("block_size", smaller)}));
}

const Register kBlocks{{.name = "smaller-blocks",
                        .text = "given the same weights in smaller blocks",
                        .operators = {"com.microsoft.MatMulNBits"},
                        .write = split_blocks,
                        .forms = 2}};

}  // namespace
}  // namespace assay::repair
