#pragma once

#include <unordered_set>

#include "assay/ir/copier.h"

namespace assay::quantize {

// A copy of a model, to which nodes are added in any order.
class Editor {
 public:
  explicit Editor(const Model& model);

  // The copies of the model's own.
  [[nodiscard]] Node& node(const Node& original) const { return *nodes_.at(&original); }
  [[nodiscard]] Value* value(const Value* original) const { return copier_.copy_of(original); }
  [[nodiscard]] Graph& graph() { return *made_.graph; }

  Value* fresh(const std::string& stem);
  Value* weight(const std::string& stem, Tensor tensor);
  Value* integers(const Dims& values);

  // Gives `output`. The node is named after that.
  Value* add(const std::string& op_type, std::vector<Value*> inputs, Value* output,
             std::vector<Attribute> attributes = {});
  // Without `axes`, over all.
  Value* reduce(const std::string& op_type, Value* input, const Dims& axes = {});

  // Puts another operator in a node's place, with its name. The node's own output is then free to be made anew.
  Value* replace(const Node& original, const std::string& op_type, std::vector<Value*> inputs, Value* output);

  // In order, and without what nothing needs.
  Model finish();

 private:
  Model made_;
  Copier copier_;
  std::unordered_map<const Node*, Node*> nodes_;
  std::unordered_set<const Node*> replaced_;
  std::unordered_set<std::string> names_;
};

}  // namespace assay::quantize
