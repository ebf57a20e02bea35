#pragma once

#include "assay/compare/compare.h"
#include "assay/conform/draft.h"

// The cases that a chip team writes itself, with the test library.
namespace assay::conform {

struct OwnInput {
  DType type = DType::kFloat32;
  Dims dims;
  Tensor given;                                    // if empty, it is generated
  std::optional<std::pair<double, double>> range;  // if empty, it gets the case's edge values
};

struct OwnCase {
  std::string name, op;
  std::string attributes;  // as in ONNX's text format: `axis = 1, mode = "edge"`
  int64_t opset = 0;       // 0 for the newest
  size_t outputs = 1;
  std::vector<OwnInput> inputs;  // one with an undefined type is an omitted optional input
  EdgeCase edge = EdgeCase::kOrdinary;
  uint64_t seed = 0;

  // With any of these the results are compared as by `assay compare`, and else judged by their error bars.
  std::string mode;
  std::optional<double> rtol, atol;
};

// Its graph has the inputs and the outputs in order. Throws if the case is not valid ONNX.
Case prepare(const OwnCase& own);

// The results are right if none of the findings is an error.
std::vector<Finding> judge(const OwnCase& own, const Case& example, const std::vector<Tensor>& results,
                           const Profile& profile);

}  // namespace assay::conform
