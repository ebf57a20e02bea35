#pragma once

#include <nlohmann/json_fwd.hpp>

#include "assay/base/finding.h"

// A finding as docs/json.md describes it.
namespace assay::io {

using Json = nlohmann::ordered_json;

Json to_json(const Finding& finding);

// Throws the library's own exception if it is none.
Finding finding_from(const Json& json);

}  // namespace assay::io
