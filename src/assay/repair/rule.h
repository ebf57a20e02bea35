#pragma once

#include <set>

#include "assay/convert/steps.h"

// A repair rule writes one node in another way. It knows nothing of engines: the search tries each rule that applies.
namespace assay::repair {

using conversion::Values;

// The new nodes that take the place of one. Calling it, as in d("Add", {a, b}), adds a node as opset 13 has it, in the
// model's opset. Each helper throws an Error if it needs a size or a value that is not known.
class Draft : public conversion::Writer {
 public:
  Draft(rewrite::Patch& target, const Node& root, int which, std::set<const Value*> shared)
      : Writer(target, root), node(root), form(which), links(std::move(shared)) {}

  const Node& node;
  const int form;                      // of a rule that has several, counted from 0
  const std::set<const Value*> links;  // the values that join the nodes of the fault

  // Null if the node lacks that input.
  [[nodiscard]] Value* input(size_t index = 0) const { return rewrite::input_of(node, index); }
  [[nodiscard]] Value* output(size_t index = 0) const;
  [[nodiscard]] DType dtype(const Value* value) const { return patch.dtype(value); }
  [[nodiscard]] bool flag(std::string_view name, bool fallback = false) const;
  [[nodiscard]] std::string word(std::string_view name, const std::string& fallback = {}) const;
  [[nodiscard]] double real(std::string_view name, float fallback) const;
  // The attribute `axis`, counted from the front of input 0.
  [[nodiscard]] int64_t axis(int64_t fallback) const;
  // Integers that are an attribute in some opsets, and that input in others.
  [[nodiscard]] Dims integers(std::string_view name, size_t index) const;
  // Empty unless the value is constant.
  [[nodiscard]] Tensor elements(const Value* value) const { return patch.known(value).elements; }
  [[nodiscard]] Tensor require_elements(const Value* value) const;
  [[nodiscard]] int64_t fixed_size(const Value* value, int64_t axis) const;

  Value* scalar(int64_t value);
  Value* list(const Dims& values) { return patch.integers(values); }
  // An int64 scalar, which is a constant if the size is.
  Value* size(Value* value, int64_t axis);
  // The sizes of the axes in [first, last), as a list.
  Value* sizes(Value* value, int64_t first, int64_t last);
  // 0, 1, ..., count - 1
  Value* positions(Value* count);
  // A list as a tensor of that rank, which lies along one axis.
  Value* along(Value* values, int64_t axis, int64_t rank);
  Value* unsqueeze(Value* value, const Dims& axes);
  Value* squeeze(Value* value, const Dims& axes);
  Value* transpose(Value* value, const Dims& order);
  Value* slice(Value* value, int64_t axis, int64_t begin, int64_t end, int64_t step = 1);
  Value* gather(Value* value, Value* indices, int64_t axis = 0);
  Value* concat(const Values& parts, int64_t axis);
  Value* reduce(const std::string& op_type, Value* value, const Dims& axes, bool keeps_axes);

  // The node itself on other inputs. An attribute with no content is taken away.
  Values again(Values inputs, const std::vector<Attribute>& changed = {});

  // What takes the place of the node's outputs. A rule returns this.
  bool give(const Values& results);
  bool give(Value* result) { return give(Values{result}); }
};

inline Attribute with(std::string name, int64_t value) { return {std::move(name), value}; }
inline Attribute without(std::string name) { return {std::move(name)}; }

struct RepairRule {
  std::string_view name;
  std::string_view text;                    // It ends the sentence "The nodes are now ...".
  std::vector<std::string_view> operators;  // as Node::op_name() has them; none for any
  // False if it has nothing to change in this node. It throws an Error if it would, but cannot.
  bool (*write)(Draft&);
  int forms = 1;
  int rank = 2;  // Lower ones are tried first, and are preferred among equally fast ones.

  [[nodiscard]] bool is_for(const Node& node) const;
};

// A source file registers its rules by defining a static Register.
struct Register {
  Register(std::initializer_list<RepairRule> rules);
};

// In the order in which they are tried.
const std::vector<RepairRule>& all_repair_rules();

}  // namespace assay::repair
