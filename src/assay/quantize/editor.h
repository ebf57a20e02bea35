#pragma once

#include <unordered_set>

#include "assay/ir/copier.h"

namespace assay::quantize {

// A copy of a model, to which nodes are added in any order.
class Editor {
 public:
  explicit Editor(const Model& model);

  // These map a node or value of the original model to its copy.
  [[nodiscard]] Node& node(const Node& original) const { return *nodes_.at(&original); }
  [[nodiscard]] Value* value(const Value* original) const { return copier_.copy_of(original); }
  [[nodiscard]] Graph& graph() { return *made_.graph; }

  // From now on, fresh values and their nodes go into the graph that has this value of the original model.
  void move_to(const Value& original) { current_ = &value(&original)->graph(); }
  Value* fresh(const std::string& stem);
  // Weights go into the main graph. A large one that was added before under this stem is not stored again.
  Value* weight(const std::string& stem, const Tensor& tensor);
  // A weight of the current graph.
  Value* local_weight(const std::string& stem, Tensor tensor);
  Value* integers(const Dims& values);

  // Makes the model import version 1 of the domain, and gives that back.
  std::string imported(const std::string& domain);

  // Adds a node that is named after `output`, and returns `output`.
  Value* add(const std::string& op_type, std::vector<Value*> inputs, Value* output,
             std::vector<Attribute> attributes = {});
  // With no `axes`, it reduces over all of them.
  Value* reduce(const std::string& op_type, Value* input, const Dims& axes = {});

  // Puts another operator in a node's place, with its name. The node's own output is then free to be made anew.
  Value* replace(const Node& original, const std::string& op_type, std::vector<Value*> inputs, Value* output);

  // Returns the model, topologically sorted and without dead nodes or unused weights.
  Model finish();

 private:
  std::string unused_name(const std::string& stem);

  Model made_;
  Copier copier_;
  Graph* current_ = nullptr;
  std::unordered_multimap<std::string, Value*> weights_;  // the large ones that were added, by stem
  std::unordered_map<const Node*, Node*> nodes_;
  std::unordered_set<const Node*> replaced_;
  std::unordered_set<std::string> names_;
};

}  // namespace assay::quantize
