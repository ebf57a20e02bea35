#pragma once

#include <algorithm>

#include "assay/ir/graph.h"

namespace assay {

// `fallback` unless there is an attribute of that name and type.
template <class T>
T attribute_or(const std::vector<Attribute>& attributes, std::string_view name, const T& fallback) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  const T* value = found != attributes.end() ? std::get_if<T>(&found->content) : nullptr;
  return value != nullptr ? *value : fallback;
}

template <class T>
T attribute_or(const Node& node, std::string_view name, const T& fallback) {
  return attribute_or(node.attributes, name, fallback);
}

}  // namespace assay
