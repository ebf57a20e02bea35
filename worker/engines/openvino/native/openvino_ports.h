#pragma once

#include <string>
#include <vector>

#include "worker/engines/openvino/native/openvino_api.h"

// Which of a compiled model's inputs and outputs stand for which of the ONNX model's. OpenVINO keeps their order, but
// it drops inputs that nothing reads, and an input may take the name of a later tensor. Another tool's file may have
// other names throughout.
namespace assay::worker {

inline constexpr size_t kNoPort = SIZE_MAX;

// The ONNX name for each input, from the `input` and `alias` fields of the request. Throws where it would have to
// guess.
std::vector<std::string> match_inputs(const OpenVino& ov, const OpenVino::CompiledModel& compiled,
                                      const wire::Message& load);

// The place of each of `names` among the first `count` outputs, or kNoPort. Names count only in a compiled file.
std::vector<size_t> match_outputs(const OpenVino& ov, const OpenVino::CompiledModel& compiled, size_t count,
                                  const std::vector<std::string_view>& names, bool is_from_file);

}  // namespace assay::worker
