#pragma once

#include "assay/rewrite/patch.h"

// The nodes that `repair` writes carry a mark in their metadata, so that `optimize` leaves them as they are.
namespace assay::rewrite {

void mark_as_repair(Node& node, std::string_view rule);
bool is_repair(const Node& node);

// Whether the patch would replace a marked node, or read past one.
bool undoes_repair(const Patch& patch);

}  // namespace assay::rewrite
