#pragma once

#include "assay/rewrite/patch.h"

// Writes a node of one opset in another.
namespace assay::conversion {

// A node that is yet to be written.
struct Step {
  std::string op_type;
  std::vector<Value*> inputs;
  std::vector<Attribute> attributes;
  size_t outputs = 1;

  [[nodiscard]] Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  void set_input(size_t index, Value* value);
  [[nodiscard]] const Attribute* find(std::string_view name) const;
  void erase(std::string_view name);
  void set(Attribute attribute);

  template <class T>
  [[nodiscard]] T get(std::string_view name, const T& fallback) const {
    return attribute_or(attributes, name, fallback);
  }
};

using Values = std::vector<Value*>;

// Adds nodes to a patch, in the patch's opset. Throws an Error for what that opset cannot express.
class Writer {
 public:
  Writer(rewrite::Patch& target, const Node& root) : patch(target), root_(root) {}

  // Writes a step whose meaning is that of opset `from`, and returns its outputs.
  Values write(Step step, int64_t from);

  // Writes a step whose meaning is that of opset 13, and returns its first output.
  Value* operator()(const std::string& op_type, Values inputs, std::vector<Attribute> attributes = {});

  // The value of one of the step's inputs. Throws unless it is constant.
  [[nodiscard]] Tensor constant(const Step& step, size_t input) const;
  [[nodiscard]] int64_t rank(const Value* value) const;
  Value* number(const Value* like, double value);
  Value* cast(Value* value, DType dtype);

  // Writes the step as its ONNX function body in opset `from`. `lack` says why it cannot stay one node, and is the
  // error if there is no usable body.
  Values write_body(const Step& step, int64_t from, const std::string& lack);

  rewrite::Patch& patch;

 private:
  const Node& root_;
};

// Bridges the differences between an operator's versions. It either edits the step in place, or writes other nodes and
// returns their outputs.
std::optional<Values> adapt(Writer& w, Step& step, int64_t from);

// For an operator or type that the opset lacks, writes the pattern that engines recognise as it, if there is one.
std::optional<Values> decompose(Writer& w, const Step& step);

}  // namespace assay::conversion
