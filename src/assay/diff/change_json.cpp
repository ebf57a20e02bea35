#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "assay/diff/structure.h"

namespace assay::diff {

std::string_view name_of(Change::Kind kind) {
  constexpr std::array kKinds{"interface", "opset", "removed", "added", "changed", "renamed", "rewired"};
  return kKinds.at(std::to_underlying(kind));
}

io::Json to_json(std::span<const Change> changes) {
  io::Json list = io::Json::array();
  for (const Change& change : changes)
    list.push_back(
        {{"kind", name_of(change.kind)}, {"op", change.op}, {"a", change.a}, {"b", change.b}, {"text", change.text}});
  return list;
}

}  // namespace assay::diff
