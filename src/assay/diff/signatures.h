#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "assay/ir/graph.h"

namespace assay::diff {

// What a weight or a Constant node holds in the file, even if its values could not be read. Null for other values.
const StoredTensor* stored_tensor_of(const Value& value);

// The constant that a value is a copy of, or else the value itself. PyTorch writes an Identity for a repeated weight.
const Value* original_of(const Value* value);

// Value numbering across graphs: two nodes or values get the same number exactly if they are equal apart from names.
class Signatures {
 public:
  // Inputs that stand for each other. Either may be null.
  void equate(const Value* a, const Value* b);

  // From now on, all tensors of this type and shape count as equal.
  void ignore_values_like(const Tensor& tensor) { ignored_.insert(tensor.type_text()); }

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
  std::set<std::string> ignored_;
  int depth_ = 0;
};

}  // namespace assay::diff
