#pragma once

#include <set>

#include "assay/ir/type.h"

// Sizes that may be 0. What only shows a model takes a named size to be at least 1, which gives short expressions. What
// changes a model may not, since a cache starts empty.
namespace assay {

// The same type, in which each named size may be 0, but for those that are `filled`.
Type possibly_empty(Type type, const std::set<std::string>& filled = {});

// The size with `value` in the place of a named one.
Dim substituted(const Dim& dim, const std::string& name, const Dim& value);

// Whether `a` can be shown to be 0 whenever `b` is.
bool vanishes_with(const Dim& a, const Dim& b);

// What two sizes broadcast to. That is not always the larger, since 1 and 0 give 0.
Dim broadcast_size(const Dim& a, const Dim& b);

// `size`, or `other` where that is 0, as in the target of a Reshape.
Dim nonzero_or(const Dim& size, const Dim& other);

}  // namespace assay
