#pragma once

#include <functional>
#include <initializer_list>

#include "assay/ir/attributes.h"
#include "assay/rewrite/context.h"

namespace assay::rewrite {

// What a rule sees of the graph around one node, and the change that it proposes there. Nothing that the model
// computes changes before commit().
class Patch {
 public:
  // Whether new nodes may be of an operator.
  using Allows = std::function<bool(const std::string& op_type, DType dtype)>;

  Patch(RewriteContext& context, Graph& graph, const Node& root, const Allows& allows)
      : context_(context), graph_(graph), root_(root), allows_(allows) {}
  Patch(const Patch&) = delete;
  Patch& operator=(const Patch&) = delete;
  ~Patch();

  // Queries. A value may be null, in which case nothing is known about it.
  [[nodiscard]] int64_t opset() const { return opset_version(context_.next.opsets, ""); }
  [[nodiscard]] bool allows(const std::string& op_type, DType dtype) const { return allows_(op_type, dtype); }
  [[nodiscard]] ops::Known known(const Value* value) const { return context_.types().known(value); }
  [[nodiscard]] DType dtype(const Value* value) const;
  [[nodiscard]] std::optional<Shape> shape(const Value* value) const;
  // -1 if it is not known.
  [[nodiscard]] int64_t rank(const Value* value) const;
  [[nodiscard]] bool have_same_shape(const Value* a, const Value* b) const;
  // Empty unless it is a constant of numbers.
  [[nodiscard]] Tensor constant(const Value* value) const;
  // The value of a constant whose elements are all equal.
  [[nodiscard]] std::optional<double> uniform(const Value* value) const;
  // Whether at most one node outside this patch reads the value, and it is no graph output.
  [[nodiscard]] bool is_read_once(const Value* value) const;
  // The value's producer, if it is that operator and in this graph. only_made_by() also requires is_read_once().
  [[nodiscard]] const Node* made_by(const Value* value, std::string_view op_type) const;
  [[nodiscard]] const Node* only_made_by(const Value* value, std::string_view op_type) const;
  // Integers that are an attribute in some opsets, and that input in others. None unless they are constant.
  [[nodiscard]] std::optional<Dims> moved_integers(const Node& node, std::string_view name, size_t input) const;

  // Building. A new node has the name and the metadata of the root, or of the node that it is a copy of.
  Value* weight(Tensor tensor, const std::string& stem = {});
  Value* integers(const Dims& values);
  Value* number(DType dtype, double value);
  Value* add(const std::string& op_type, std::vector<Value*> inputs, std::vector<Attribute> attributes = {});
  Value* copy(const Node& node, std::vector<Value*> inputs, const std::vector<Attribute>& changed = {});
  // Adds a node with the name and metadata of `like`, and returns its outputs: as many as `like` has if `outputs` is 0.
  std::vector<Value*> add_like(const Node& like, const std::string& op_type, std::vector<Value*> inputs,
                               std::vector<Attribute> attributes, size_t outputs = 0);
  // For Squeeze, Unsqueeze and reductions, in the form of this opset.
  Value* add_with_axes(const std::string& op_type, Value* input, const Dims& axes,
                       std::vector<Attribute> attributes = {});
  // Adds to the patch a node that the rule has put into the graph itself.
  void adopt(Node& node);
  [[nodiscard]] Graph& graph() const { return graph_; }
  [[nodiscard]] RewriteContext& context() const { return context_; }

  // These give true if there is a change to make, so that a rule can return them.
  bool replace(Value* old, Value* by);
  bool replace(Value* by) { return replace(root_.outputs()[0], by); }
  template <class... Args>
  bool decline(std::format_string<const Args&...> pattern, const Args&... args) {
    reason_ = text(pattern, args...);
    return false;
  }

  // For the driver.
  struct Replacement {
    Value *old, *by;
  };
  [[nodiscard]] const std::string& reason() const { return reason_; }
  [[nodiscard]] const std::vector<Replacement>& replacements() const { return replacements_; }
  [[nodiscard]] const std::vector<Node*>& nodes() const { return nodes_; }
  // Whether the rule has matched the node, and so may rely on what it does.
  [[nodiscard]] bool has_matched(const Node* node) const { return matched_.contains(node); }
  // Whether it would only put one Identity in the place of another, since an output must keep its name.
  [[nodiscard]] bool is_no_op() const;
  void commit();

 private:
  [[nodiscard]] bool can_take_name(const Replacement& replacement) const;

  RewriteContext& context_;
  Graph& graph_;
  const Node& root_;
  const Allows& allows_;
  std::vector<Node*> nodes_;
  std::vector<Value*> weights_;
  std::vector<Replacement> replacements_;
  mutable std::set<const Node*> matched_;
  std::string reason_;
};

// Null where the node has no such input.
Value* input_of(const Node& node, size_t index);

bool is_any_of(const Node& node, std::initializer_list<std::string_view> op_types);

}  // namespace assay::rewrite
