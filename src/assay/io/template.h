#pragma once

#include <string>
#include <string_view>

#include "assay/io/json.h"

// Templates in Inja's syntax, which is close to Jinja's. A line that holds only a {% statement %} leaves no trace.
namespace assay::io {

// Values go in as they are. `json(value)` writes one as JSON, and `indent(lines, spaces)` indents each line.
std::string render_text(std::string_view source, const Json& data);

// Every value is escaped, so a model's strings stay text.
std::string render_html(std::string_view source, const Json& data);

}  // namespace assay::io
