#pragma once

#include <string>

#include "assay/ir/graph.h"

namespace assay::io {

// Identifies a model in a report: a hash of its graphs, a dash, and a hash of its weights. It stays the same when the
// weights move to a data file or the metadata changes. Nothing follows the dash if some weights could not be read.
// Stored reports hold it, so it must not change.
std::string digest_of(const Model& model);

// Empty if the path is no file that holds a model.
std::string digest_of_file(const Path& path);

// Whether nothing that both digests know of tells the models apart.
bool may_be_same_model(std::string_view digest, std::string_view other);

}  // namespace assay::io
