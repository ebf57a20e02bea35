#pragma once

#include <unordered_set>

#include "assay/base/random.h"
#include "assay/interp/inference.h"

// Values of assay's own, for nodes that the samples leave with nothing to do.
namespace assay::inputs {

// A tensor of up to so many values may hold sizes, axes or scales, of which few values are valid.
inline constexpr int64_t kLargestSetting = 8;

// The names of the values that depend on what the inputs hold. Any other is the same in each run of one shape.
std::unordered_set<std::string_view> names_of_data(const Graph& graph,
                                                   const std::function<const Type&(const Value&)>& type_of);

// Whether a tensor is empty, or holds several floats that are all zero or NaN.
bool is_blank(const Tensor& tensor);

// Whether a tensor is empty, or holds several floats that are all NaN. Any engine may give that, whatever it computes.
bool is_void(const Tensor& tensor);

// Operators differ in the floats that they have a result for, so these are tried in turn.
enum class Spread : uint8_t { kNormal, kBelowOne, kLarge };

// Random values of the tensor's type and shape, in which an empty axis has three places. Integers are zeros, which are
// valid as indices. A tensor that holds no numbers stays as it is.
Tensor random_like(const Tensor& tensor, Spread spread, Random& random);

// A list of sizes with three in place of each zero. Any other tensor stays as it is.
Tensor with_empty_sizes_filled(const Tensor& tensor);

// With each tensor of many floats below zero throughout.
TensorMap made_negative(TensorMap values);

// The tensor with one axis cut short, or repeated, to that size.
Tensor resized(const Tensor& tensor, int64_t axis, int64_t size);

// The same values, each one place further on, so that they are as valid as they were. A lone float is changed.
Tensor rotated(const Tensor& tensor);

// With each tensor of data rotated(). What may be a setting stays, unless there is nothing else.
TensorMap with_values_moved(TensorMap feeds);

}  // namespace assay::inputs
