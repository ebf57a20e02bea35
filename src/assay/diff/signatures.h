#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "assay/ir/graph.h"

namespace assay::diff {

// Value numbering across graphs: two nodes or values get the same number exactly if they are equal apart from names.
class Signatures {
 public:
  // Inputs that stand for each other. Either may be null.
  void equate(const Value* a, const Value* b);

  // The graph must be in order.
  void add(const Graph& graph);

  // local() covers a node's operator, attributes and constant inputs. deep() also covers everything upstream of it.
  [[nodiscard]] size_t local(const Node& node) const { return nodes_.at(&node).first; }
  [[nodiscard]] size_t deep(const Node& node) const { return nodes_.at(&node).second; }
  size_t of(const Value& value);

  // As a user would write it; a tensor or a graph is a number after '#'. Null is "not set".
  std::string text_of(const Attribute* attribute);

 private:
  size_t of(const Tensor& tensor);
  size_t of_body(const Graph& graph);
  size_t number_for(const std::string& key) { return numbers_.emplace(key, numbers_.size()).first->second; }

  std::unordered_map<std::string, size_t> numbers_;
  std::unordered_map<size_t, std::vector<Tensor>> tensors_;  // by hash
  std::unordered_map<const Value*, size_t> values_;
  std::unordered_map<const Node*, std::pair<size_t, size_t>> nodes_;
  std::unordered_map<const Graph*, size_t> bodies_;
  int depth_ = 0;
};

}  // namespace assay::diff
