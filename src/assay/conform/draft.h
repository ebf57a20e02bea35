#pragma once

#include <map>

#include "assay/conform/values.h"
#include "assay/interp/frame.h"
#include "assay/io/schemas.h"

namespace assay::conform {

// All that a case is made from. The same plan gives the same case, and one with lower choices a simpler case.
struct Plan {
  DType type = DType::kFloat32;
  EdgeCase edge = EdgeCase::kOrdinary;
  int64_t opset = 0;
  uint64_t seed = 0;
  bool has_real_sizes = false;                  // Its sizes lie around the edges of the tiles that kernels work in.
  size_t form = 0;                              // of a recipe that copies a model's nodes
  std::optional<std::vector<int64_t>> choices;  // drawn from the seed, unless they are given
  std::map<size_t, Tensor> replaced;            // overrides the entries of Case::data at these indices
};

struct Case {
  Plan plan;  // with its choices
  Model model;
  TensorMap inputs;
  TensorMap values;          // the reference's, of each input and result
  std::vector<Tensor> data;  // the tensors that may hold any values
};

using Attributes = std::vector<std::pair<std::string, Attribute::Content>>;

// Builds one random test graph. Every random choice is recorded, and its first alternative is the simplest, so a case
// shrinks by lowering its choices. A draft that turns out invalid throws an Error.
class Draft {
 public:
  // A tensor with more than `most_elements` elements makes the draft invalid.
  explicit Draft(const Plan& plan, int64_t most_elements = 20'000);

  [[nodiscard]] DType type() const { return case_.plan.type; }
  [[nodiscard]] EdgeCase edge() const { return case_.plan.edge; }
  [[nodiscard]] int64_t opset() const { return case_.plan.opset; }

  int64_t between(int64_t low, int64_t high);
  bool maybe() { return between(0, 1) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  // The size of an axis: small, or just past a SIMD width. It may be 0 only in a case about empty tensors.
  int64_t size();
  // In a case with real sizes, one around the edge of a tile, of at most `most`. Else `usual`.
  int64_t real_size(int64_t usual, int64_t most);
  [[nodiscard]] bool has_real_sizes() const { return case_.plan.has_real_sizes; }
  Dims dims(int64_t least_rank, int64_t most_rank);
  Dims integers_between(int64_t count, int64_t low, int64_t high);
  // A shape that broadcasts to `whole`.
  Dims broadcastable_to(const Dims& whole);
  // These three may give an axis in its negative form, counted from the end.
  int64_t axis(int64_t rank) { return maybe_from_end(between(0, rank - 1), rank); }
  int64_t maybe_from_end(int64_t index, int64_t count) { return maybe() ? index - count : index; }
  Dims axes(int64_t rank);
  Dims permutation(int64_t rank);

  // A tensor with values of the plan's edge case. Shrinking may replace its values.
  Tensor data(const Dims& dims) { return data(dims, type()); }
  Tensor data(const Dims& dims, DType dtype);
  Tensor ranged(const Dims& dims, double low, double high) { return ranged(dims, low, high, type()); }
  Tensor ranged(const Dims& dims, double low, double high, DType dtype);

  Value* input(const Tensor& tensor);
  Value* constant(const Tensor& tensor);
  // Adds either an initializer or an input, at random, since engines treat constants differently.
  Value* operand(const Tensor& tensor) { return maybe() ? constant(tensor) : input(tensor); }
  Value* list(const Dims& values, DType dtype = DType::kInt64);
  Value* scalar(double value) { return scalar(value, type()); }
  Value* scalar(double value, DType dtype);

  // Adds a node, and returns its first output. An attribute that the operator lacks in this opset is dropped, unless it
  // is a list of integers that the operator takes as an input of the same name.
  Value* node(const std::string& op, std::vector<Value*> inputs, Attributes attributes = {}, size_t outputs = 1);

  // An attribute for node() with one of these values. Half of the time it is left out.
  template <class T>
  Attributes::value_type optional(const std::string& name, std::initializer_list<T> choices) {
    const int64_t choice = between(0, 2 * std::ssize(choices) - 1) - std::ssize(choices);
    if (choice < 0) return {};
    const T& chosen = choices.begin()[choice];
    if constexpr (std::is_integral_v<T>) {
      return {name, int64_t{chosen}};
    } else if constexpr (std::is_floating_point_v<T>) {
      return {name, static_cast<float>(chosen)};
    } else if constexpr (std::is_pointer_v<T>) {
      return {name, std::string(chosen)};
    } else {
      return {name, chosen};
    }
  }
  Attributes::value_type flag(const std::string& name) { return optional(name, {1, 0}); }

  // A type that the operator takes for that input.
  DType type_for(const std::string& op, size_t input);

  [[nodiscard]] Dims dims_of(const Value* value) const { return frame_.get(*value).dims(); }

  // The values that no node reads become the graph's outputs.
  Case finish();

 private:
  [[nodiscard]] const io::Schema& schema(const std::string& op) const;
  Value& add(const std::string& prefix, const Tensor& tensor);

  Case case_;
  int64_t most_elements_;
  int long_axes_ = 0;
  std::vector<int64_t> made_;
  Random choices_;
  Random values_;
  interp::Frame frame_;
};

// A subgraph from ONNX's text, with T for the case's type.
std::shared_ptr<Graph> body_from(std::string source, DType type);

}  // namespace assay::conform
