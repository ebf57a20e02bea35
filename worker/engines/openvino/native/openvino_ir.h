#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace assay::worker {

struct TappedIr {
  std::string xml;
  std::vector<std::string> names;  // of the outputs that it has after its own
};

// OpenVINO's IR with each tensor that has one of `names` as a further output. The C API cannot add any.
TappedIr with_outputs(std::string_view xml, const std::set<std::string>& names);

}  // namespace assay::worker
