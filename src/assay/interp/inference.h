#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "assay/base/error.h"
#include "assay/interp/evaluate.h"
#include "assay/ops/context.h"

namespace assay::interp {

using Types = std::map<std::string, Type>;

// The types, shapes and costs in a model, as far as they follow from the types of its inputs. Small tensors that depend
// only on shapes and constants are computed on the way, in symbols where sizes have names.
class Inference {
 public:
  // A node that breaks its operator's rules. The error names it.
  struct Conflict {
    const Node* node;
    Error error;
  };

  // An input that is not listed has the type that the file declares. The model must be in order.
  Inference(const Model& model, const Types& inputs);

  // What the file declares, for a value that no rule gives. The value may be a subgraph's.
  [[nodiscard]] const Type& type_of(const Value& value) const;
  [[nodiscard]] ops::Known known(const Value* value) const;

  // In arithmetic operations, of one run of a node and of the whole model. Unknown where sizes or a loop's length are.
  [[nodiscard]] Dim cost_of(const Node& node) const;
  [[nodiscard]] Dim cost() const;

  // In the main graph, in order.
  [[nodiscard]] const std::vector<Conflict>& conflicts() const { return conflicts_; }
  // Those of a subgraph, which matter only if it runs.
  [[nodiscard]] std::vector<Conflict> conflicts_in(const Graph& subgraph) const;

  // For a graph that is being edited: takes in a node or a weight that is new.
  void add(const Node& node, const Setting& setting);
  void add(const Value& weight);
  // What a run has shown.
  void set(const Value& value, ops::Known known) { known_[&value] = std::move(known); }

 private:
  using Values = std::unordered_map<const Value*, ops::Known>;

  // Of a subgraph or a function's body.
  Inference(const Graph& body, const std::vector<ops::Known>& inputs, const Inference* outer, const Setting& setting);

  void infer_nodes(const Graph& graph, const Setting& setting);
  Dim infer(const Node& node, const Setting& setting);
  Dim infer_call(const Node& node, const std::vector<ops::Known>& inputs, const Setting& setting);
  ops::GraphTypes infer_subgraph(const Graph& graph, const std::vector<Type>& types, const Setting& setting);
  void fold(const Node& node, const Setting& setting, std::vector<ops::Known>& outputs) const;
  [[nodiscard]] const ops::Known* find(const Value& value) const;

  const Inference* outer_ = nullptr;
  Values known_;
  std::unordered_map<const Graph*, Values> in_subgraphs_;
  std::unordered_map<const Node*, Dim> costs_, inner_costs_;
  std::vector<Conflict> conflicts_;
  std::unordered_map<const Graph*, std::vector<Conflict>> inner_conflicts_;
};

Types types_of(const TensorMap& tensors);

// The types of the required inputs: those that are `given`, and else the declared ones. An axis with no name gets one
// from its input and its position: "image_0".
Types with_named_axes(const Graph& graph, Types given = {});

}  // namespace assay::interp
