#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace assay::quantize {

enum class Mode : uint8_t { kStatic, kDynamic, kInt8Weights, kInt4Weights };
inline constexpr std::array kModes{"static", "dynamic", "int8-weights", "int4-weights"};

// What an engine needs of a quantised graph in order to fuse it.
struct Target {
  std::string_view name;
  std::string_view engine;        // that measures, unless the user names one
  std::string_view weights_only;  // the option without which that engine quantises the inputs of such a model too
  bool is_symmetric = false;      // int8 with zero points of 0; else uint8
  // Its convolutions give integers and take an int32 bias, and it has no transposed one. The others fuse what
  // follows a convolution in float.
  bool has_integer_results = false;
  bool fuses_sum = false;  // of a convolution's float result and a quantised tensor
  int64_t block = 32;      // how many 4-bit weights share a scale
};

inline constexpr std::array kTargets{
    Target{.name = "ort",
           .engine = "ort",
           .weights_only = "config.session.qdq_matmulnbits_accuracy_level=1",
           .has_integer_results = true},
    Target{.name = "openvino", .engine = "openvino:precision=f32", .weights_only = "mode=accuracy", .fuses_sum = true},
    // Without its fusions ONNX Runtime computes what the nodes say, as a GPU's integer units do.
    Target{.name = "tensorrt",
           .engine = "ort:config.session.disable_quant_qdq=1",
           .is_symmetric = true,
           .fuses_sum = true,
           .block = 64},
};

}  // namespace assay::quantize
