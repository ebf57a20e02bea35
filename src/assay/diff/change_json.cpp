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
  for (const auto& [kind, op, a, b, words] : changes)
    list.push_back({{"kind", name_of(kind)}, {"op", op}, {"a", a}, {"b", b}, {"text", words}});
  return list;
}

}  // namespace assay::diff
