#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace assay::io {

struct TappedIr {
  std::string xml;
  std::vector<std::string> names;  // of the added outputs, which follow the model's own
};

// OpenVINO's IR with each tensor that has one of `names` as a further output, since its C API cannot add any. XML that
// is no IR comes back as it is, for the engine to refuse.
TappedIr tap_openvino_ir(std::string_view xml, const std::set<std::string>& names);

}  // namespace assay::io
