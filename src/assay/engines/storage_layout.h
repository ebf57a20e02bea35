#pragma once

#include <optional>
#include <string>
#include <vector>

#include "assay/ir/type.h"

namespace assay::engines {

// How a chip stores one of the model's tensors.
struct StorageLayout {
  std::string file;  // or the name in an archive

  // The order of the axes: "NHWC", "channels-last", or with the channels in blocks "NCHW16c". Empty for the model's.
  std::string layout;

  std::optional<Dims> shape;   // as stored, with the padding that follows each axis
  int64_t align_channels = 1;  // or else the channels are padded to a multiple of this

  DType dtype = DType::kUndefined;

  // For floats that are stored as integers: x = (q − zero_point)·scale, with one of each, or one for each position of
  // the model's `axis`.
  std::vector<double> scale, zero_point;
  int64_t axis = 1;

  // Whether assay fitted the scale to the values, so that it has absorbed any gain in the whole tensor.
  bool is_estimated = false;

  // Whether the elements lie otherwise than in the model.
  [[nodiscard]] bool is_arranged() const { return !layout.empty() || shape.has_value() || align_channels > 1; }
};

// The values that stored integers can stand for, at each position of a tensor.
struct QuantGrid {
  Tensor step, low, high;
};

// The values, kept within the grid's range.
Tensor clipped(const Tensor& values, const QuantGrid& grid);

struct Recorded {
  Tensor tensor;
  std::optional<QuantGrid> grid;
};

bool is_layout(const std::string& layout);
bool fits_rank(const std::string& layout, size_t rank);

// The sizes of a stored tensor.
Dims stored_dims(const Dims& dims, const StorageLayout& form);

// Where it has the elements at these flat indices.
std::vector<int64_t> stored_places(const Dims& dims, const StorageLayout& form, std::vector<int64_t> indices);

Dims without_ones(Dims dims);

// The tensor as the model has it, as far as `type` is known. What does not fit the form is left as it is, for the judge
// to make a guess at.
Recorded from_stored(Tensor stored, const StorageLayout& form, const Type& type);

Tensor to_stored(const Tensor& tensor, const StorageLayout& form);

}  // namespace assay::engines
