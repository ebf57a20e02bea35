#pragma once

#include <unordered_map>
#include <unordered_set>

#include "assay/diff/structure.h"
#include "assay/ir/group.h"

namespace assay::diff {

// Tells at which nodes of A a difference can start. It cannot at one whose twin in B does the same to the same values.
class Suspects {
 public:
  Suspects(const Graph& a, const Structure& structure, const Pairs& outputs);

  // A goes on from B's `other` in place of `value`, and unless `is_as_it_is` in another layout or type.
  void match(const Value& value, const Value* other, bool is_as_it_is);

  // The suspects between a value and the last matches, the makers of constants included.
  [[nodiscard]] Group behind(const Value& value) const;

  // Those of the nodes that are suspects or follow one. The others lack a match only if B failed before it came to
  // them.
  [[nodiscard]] Group reached_among(Group nodes) const;

 private:
  [[nodiscard]] bool is_suspect(const Node& node) const;
  [[nodiscard]] bool comes_of_edited_transpose(const Value& value) const;
  [[nodiscard]] bool stands_for(const Value* value, const Value* other) const;

  const Graph& graph_;
  const Structure& structure_;
  bool has_other_opset_;
  std::unordered_map<const Value*, const Value*> outputs_;
  std::unordered_map<const Value*, const Value*> matches_;  // null unless B's value is taken as it is
  // Values that B has in another order because a Transpose was edited. They do not count as matches.
  std::unordered_set<const Value*> misplaced_;
};

}  // namespace assay::diff
