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

  // The types in symbols, and at up to two sets of real sizes.
  [[nodiscard]] const interp::Inference& types() const { return inferences_[0]; }
  [[nodiscard]] std::span<const interp::Inference> trials() const { return std::span(inferences_).subspan(1); }

  [[nodiscard]] bool is_output(const Value& value) const { return outputs_.contains(&value); }

  Value& add_value(Graph& graph, const std::string& stem);
  Value& add_weight(Graph& graph, const std::string& stem, Tensor tensor);
  // Of a node that has been linked and filled in.
  void learn(const Node& node);
  void make_weight(Value& value, Tensor tensor);

  // Gives a node the name that it has, or one like it if another has that.
  void claim_name(Node& node);

  // Unlinks the node if nothing needs its outputs, and then those behind it.
  void drop_if_unused(Node* node);

  // Makes the graphs fit to be saved.
  void tidy();

 private:
  void prepare(const inputs::Options& inputs);
  void add_trials(const interp::Types& symbolic, const inputs::Options& inputs);

  std::vector<interp::Inference> inferences_;
  std::unordered_set<const Value*> outputs_;
  std::unordered_map<std::string, int64_t> value_names_;
  std::unordered_map<std::string, const Node*> node_names_;
  bool has_new_shapes_ = false;
};

}  // namespace assay::rewrite
