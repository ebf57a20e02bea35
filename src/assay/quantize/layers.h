#pragma once

#include <set>

#include "assay/metrics/budget.h"

namespace assay::quantize {

using metrics::Accuracy, metrics::Criteria, metrics::Figure, metrics::Judge, metrics::Metric;
using metrics::Data, metrics::Example, metrics::Examples;

using Nodes = std::set<const Node*>;

// A node, at any depth, with a float32 weight: a convolution, a matrix product, or a look-up in a table.
struct Layer {
  const Node* node = nullptr;
  const Value* input = nullptr;  // null for a table
  const Value* weight = nullptr;
  int64_t axis = 0;  // of the weight's output channels: 0 or 1
  int64_t groups = 1;
  bool reads_transposed = false;  // It is a MatMul on a Transpose of the weight, as a head that is tied to a table is.

  // The node that adds the bias, and the index of that input, which may be omitted. A MatMul may have no such node.
  const Node* bias_node = nullptr;
  size_t bias_index = 2;

  [[nodiscard]] const Dims& dims() const { return weight->constant()->dims(); }
  [[nodiscard]] int64_t outputs() const { return dims()[axis]; }
  [[nodiscard]] int64_t inputs() const { return dims()[1 - axis] * groups; }
  [[nodiscard]] bool shares_weight() const { return reads_transposed || weight->uses().size() > 1; }
  [[nodiscard]] const Value& output() const { return *node->outputs()[0]; }
  [[nodiscard]] bool is_table() const { return input == nullptr; }
  [[nodiscard]] bool is_product() const { return node->is("MatMul") || node->is("Gemm"); }
  [[nodiscard]] bool is_depthwise() const { return groups > 1 && dims()[1] == 1 && outputs() == groups; }
  [[nodiscard]] const Value* bias() const {
    return bias_node != nullptr && bias_index < bias_node->inputs().size() ? bias_node->inputs()[bias_index] : nullptr;
  }

  // Calls visit(index, output channel, input channel) for each element of the weight.
  template <class Visit>
  void for_each_weight(const Visit& visit) const {
    const int64_t taps = count_of(dims(), 2, std::ssize(dims()));
    const int64_t rows = dims()[0];
    const int64_t columns = dims()[1];
    const bool is_by_row = axis == 0;
    for (int64_t row = 0, index = 0; row < rows; ++row) {
      const int64_t first = row / (rows / groups) * columns;
      for (int64_t column = 0; column < columns; ++column) {
        for (int64_t tap = 0; tap < taps; ++tap)
          visit(index++, is_by_row ? row : column, is_by_row ? first + column : row);
      }
    }
  }
};

using Layers = std::vector<const Layer*>;

// A convolution or a product that stays in float.
struct Kept {
  std::string node, op;
  std::string reason;  // "accuracy", "excluded", "engine" or "unsupported"
  std::string why;     // the details, if the reason is "unsupported"
};

// The quantisable layers, in graph order. Convolutions and products that cannot be quantised are added to `others`.
std::vector<Layer> find_layers(const Model& model, std::vector<Kept>* others = nullptr);

// The value's only consumer, if it has exactly one, in the same graph, and is no graph output; else null.
const Node* sole_reader(const Value& value);

// An aligned copy of a constant's float32 elements.
std::vector<float> floats_of(const Value& constant);
Tensor tensor_from(const std::vector<float>& values, Dims dims);

}  // namespace assay::quantize
