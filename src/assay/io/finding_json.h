#pragma once

#include "assay/base/finding.h"
#include "assay/io/json.h"

// A finding as docs/reference/json.md describes it.
namespace assay::io {

class Datum;

Datum finding_record(const Finding& finding);
Json to_json(const Finding& finding);

// Throws the library's own exception if it is none.
Finding finding_from(const Json& json);

}  // namespace assay::io
