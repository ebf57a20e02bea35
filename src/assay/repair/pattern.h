#pragma once

#include <set>

#include "assay/interp/inference.h"
#include "assay/ir/group.h"

namespace assay::repair {

// As Editor::no_ops() gives them.
using NoOps = std::map<const Value*, const Value*>;

// The operators of a fault, their element types, and how they are connected. Sizes and values are no part of it.
class Pattern {
 public:
  // The nodes of a model that match, in the order of nodes(), and the values that join them.
  struct Place {
    Group nodes;
    std::set<const Value*> links;
  };

  // The nodes of the fault that are connected with `anchor`, which becomes the first. They must outlive the pattern.
  Pattern(const Model& fault, const interp::Inference& types, const Node& anchor);

  [[nodiscard]] const Group& nodes() const { return nodes_; }

  // At any depth, and one for each node that can be the first. A link may lead through `no_ops`.
  [[nodiscard]] std::vector<Place> places_in(const Model& model, const interp::Inference& types, NoOps no_ops) const;

 private:
  struct Haystack {
    const interp::Inference& types;
    NoOps no_ops;
  };

  [[nodiscard]] bool extend(Group& found, const Haystack& in) const;
  [[nodiscard]] bool fits(const Node& node, const Group& found, const Haystack& in) const;

  const interp::Inference& types_;
  Group nodes_;  // Each but the first reads from one before it, or is read by one.
  std::set<const Value*> links_;
};

// The values that one node of a fault makes and another reads, or that several read.
std::set<const Value*> links_in(const Model& fault);

// Whether another node has what this attribute stands for: the same mode or flag, or any sizes but the default ones.
bool has_trait(const Node& node, const Attribute& attribute);

}  // namespace assay::repair
