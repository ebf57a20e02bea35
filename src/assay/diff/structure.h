#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "assay/io/finding_json.h"
#include "assay/ir/graph.h"

namespace assay::diff {

using Pairs = std::vector<std::pair<const Value*, const Value*>>;

// The inputs and outputs of two models that stand for each other: by name, and the rest in order.
struct Interface {
  Interface(const Graph& a, const Graph& b);

  Pairs inputs, outputs;  // one side is null for a value that only the other model has
};

struct Change {
  enum class Kind : uint8_t { kInterface, kOpset, kRemoved, kAdded, kChanged, kRenamed, kRewired };

  Kind kind;
  std::string op;
  std::string a, b;  // the node in each model, where it has one
  std::string text;
  // For a changed node, `text` without any weight's values, for a page that may be shared.
  std::string without_weights;
};

std::string_view name_of(Change::Kind kind);
io::Datum change_list(std::span<const Change> changes);

struct Structure {
  std::vector<Change> changes;
  std::vector<Change> inner_changes;  // in the subgraphs of changed nodes

  [[nodiscard]] std::vector<Change> all_changes() const;

  struct Twin {
    const Node* node = nullptr;
    bool is_alike = false;  // in its operator, its attributes and its constants
  };
  std::unordered_map<const Node*, Twin> twins;  // B's node for each of A's that has one

  // Whether the outputs are the same functions of the inputs, node for node and bit for bit.
  bool is_identical = false;
};

// Nodes are paired by what they do and read, so names may differ throughout.
Structure compare_structure(const Model& a, const Model& b, const Interface& interface);

}  // namespace assay::diff
