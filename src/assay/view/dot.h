#pragma once

#include "assay/view/page.h"

namespace assay::view {

// The first model in Graphviz's language, with blocks and subgraphs as clusters, and the reports' errors in red.
std::string dot_of(const Page& page);

// Has Graphviz render dot_of(page). The format is "svg" or "png".
std::string picture_of(const Page& page, const std::string& format);

}  // namespace assay::view
