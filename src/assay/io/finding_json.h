#pragma once

#include "assay/base/finding.h"
#include "assay/io/json.h"

// A finding as docs/reference/json.md describes it.
namespace assay::io {

class Datum;

Datum finding_record(const Finding& finding);
Json to_json(const Finding& finding);

// Throws nlohmann's exception if the JSON is not a finding.
Finding finding_from(const Json& json);

}  // namespace assay::io
