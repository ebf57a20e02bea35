#pragma once

#include <set>
#include <unordered_set>

#include "assay/inputs/options.h"
#include "assay/interp/inference.h"

namespace assay::rewrite {

// A model that is being rewritten, with what is known of it.
class RewriteContext {
 public:
  // It works on a copy, in which functions are inlined and the inputs have the sizes of --shape.
  RewriteContext(const Model& source, const inputs::Options& inputs);

  Model model;
  // The same graph under the opsets that new nodes are written in.
  Model next;

  // The inferred types: with symbolic sizes, and at up to two sets of concrete input sizes.
  [[nodiscard]] const interp::Inference& types() const { return inferences_[0]; }
  [[nodiscard]] std::span<const interp::Inference> concrete_types() const { return std::span(inferences_).subspan(1); }

  [[nodiscard]] bool is_output(const Value& value) const { return outputs_.contains(&value); }

  Value& add_value(Graph& graph, const std::string& stem);
  Value& add_weight(Graph& graph, const std::string& stem, Tensor tensor);
  // Infers the output types of a new node, whose inputs and attributes must already be set.
  void learn(const Node& node);
  void make_weight(Value& value, Tensor tensor);

  // Reserves the node's name, adding a suffix if another node has it.
  void claim_name(Node& node);

  // Unlinks the node if nothing needs its outputs, and then those behind it.
  void drop_if_unused(Node* node);

  // Removes what is unused and sorts the nodes, so that the model can be saved.
  void tidy();

 private:
  void prepare(const inputs::Options& inputs);
  void add_concrete_types(const interp::Types& symbolic, const inputs::Options& inputs);

  std::vector<interp::Inference> inferences_;
  std::unordered_set<const Value*> outputs_;
  std::unordered_map<std::string, int64_t> value_names_;
  std::unordered_map<std::string, const Node*> node_names_;
  bool has_new_shapes_ = false;
};

}  // namespace assay::rewrite
