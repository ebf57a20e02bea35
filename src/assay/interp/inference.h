#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "assay/interp/evaluate.h"

namespace assay::interp {

// The types, shapes and costs in a model, as far as they follow from the types of its inputs. Small tensors that depend
// only on shapes and constants are computed on the way.
class Inference {
 public:
  // An input that is not listed has the type that the file declares. The model must be in order.
  Inference(const Model& model, const std::map<std::string, Type>& inputs);

  // What the file declares, for a value that no rule gives.
  [[nodiscard]] const Type& type_of(const Value& value) const;

  // In arithmetic operations, of one node and of them all. Unknown where sizes or a loop's length are.
  [[nodiscard]] Dim cost_of(const Node& node) const;
  [[nodiscard]] const Dim& cost() const { return cost_; }

  // What is wrong with the first node that breaks its operator's rules.
  [[nodiscard]] const std::optional<Error>& first_conflict() const { return first_conflict_; }

 private:
  // Of a subgraph or a function's body.
  Inference(const Graph& body, const std::vector<ops::Known>& inputs, const Inference* outer, const Setting& setting);

  void infer_nodes(const Graph& graph, const Setting& setting);
  Dim infer(const Node& node, const Setting& setting);
  Dim infer_call(const Node& node, const std::vector<ops::Known>& inputs, const Setting& setting);
  void fold(const Node& node, const Setting& setting);
  [[nodiscard]] ops::Known known(const Value* value) const;

  const Inference* outer_ = nullptr;
  std::unordered_map<const Value*, ops::Known> known_;
  std::unordered_map<const Node*, Dim> costs_;
  Dim cost_;
  std::optional<Error> first_conflict_;
};

std::map<std::string, Type> types_of(const TensorMap& tensors);

}  // namespace assay::interp
