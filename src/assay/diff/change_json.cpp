#include <array>
#include <utility>

#include "assay/diff/structure.h"
#include "assay/io/datum.h"

namespace assay::diff {
namespace {

constexpr std::array kChangeKinds{"interface", "opset", "removed", "added", "changed", "renamed", "rewired"};

io::Datum change_record(const Change& change) {
  return io::record("Change", "A difference in structure, from A to B.",
                    {{"kind", io::one_of("ChangeKind", kChangeKinds, change.kind), "What has changed"},
                     {"op", change.op, "The node's operator"},
                     {"a", change.a, "The node in A, or empty"},
                     {"b", change.b, "The node in B, or empty"},
                     {"text", change.text, "The change in words, where the rest does not tell it"}});
}

}  // namespace

std::string_view name_of(Change::Kind kind) { return kChangeKinds.at(std::to_underlying(kind)); }

io::Datum change_list(std::span<const Change> changes) { return io::list_of(changes, change_record); }

}  // namespace assay::diff
