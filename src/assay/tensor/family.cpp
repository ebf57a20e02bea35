#include "assay/tensor/family.h"

#include <algorithm>
#include <utility>

namespace assay {

const FamilyName& name_of(Family family) { return kFamilies.at(std::to_underlying(family)); }

std::optional<Family> family_of(std::string_view op_name) {
  const std::string_view op = op_name.substr(op_name.rfind('.') + 1);
  const auto has = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return op.contains(word); });
  };
  if (has({"MatMul", "Gemm", "Einsum", "Attention", "LSTM", "GRU", "RNN"})) return Family::kMatMul;
  if (has({"Conv"})) return Family::kConv;
  if (has({"ReduceSum", "ReduceMean", "ReduceL", "CumSum"})) return Family::kReduce;
  if (has({"AveragePool", "LpPool"})) return Family::kPool;
  if (has({"Normalization", "GroupNorm"})) return Family::kNorm;
  if (has({"Softmax"})) return Family::kSoftmax;
  return std::nullopt;
}

}  // namespace assay
