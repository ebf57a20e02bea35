#pragma once

#include "assay/numerics/patterns.h"
#include "assay/verify/part.h"

// What an engine gives if it keeps tensors in less than their type.
namespace assay::verify {

// The texts of the hypotheses that may hold for a whole engine.
inline constexpr const char* kNarrowedToFloat32 = "float64 is computed in float32";
inline constexpr const char* kNarrowedToInt32 = "the integers are narrowed to int32";
inline constexpr const char* kFlushed = "subnormal values are flushed to zero";

using Change = std::function<Tensor(const Tensor&)>;

// With each input and weight changed.
Part with_values_changed(Part part, const Change& change);

// Whether the engine's result is right if subnormal inputs, weights and results are zero.
bool is_right_if_flushed(const VerifyContext& context, const Mismatch& mismatch);

// float64 in float32, and wide integers in 32 bits or in a float.
numerics::Guess narrowed_type(const VerifyContext& context, const Mismatch& mismatch, const numerics::Errors& errors);

}  // namespace assay::verify
