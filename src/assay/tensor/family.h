#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace assay {

// Operators that an engine computes with the same kind of kernel, and so most often in the same arithmetic.
enum class Family : uint8_t { kMatMul, kConv, kReduce, kPool, kNorm, kSoftmax };

struct FamilyName {
  Family family;
  std::string_view key;    // in a profile file
  std::string_view title;  // in a sentence
};

inline constexpr std::array kFamilies{FamilyName{Family::kMatMul, "matmul", "matrix products"},
                                      FamilyName{Family::kConv, "conv", "convolutions"},
                                      FamilyName{Family::kReduce, "reduce", "reductions"},
                                      FamilyName{Family::kPool, "pool", "average pools"},
                                      FamilyName{Family::kNorm, "norm", "norms"},
                                      FamilyName{Family::kSoftmax, "softmax", "Softmax"}};

const FamilyName& name_of(Family family);

// None for an operator that adds up no row of terms. A domain before the name is ignored.
std::optional<Family> family_of(std::string_view op_name);

}  // namespace assay
