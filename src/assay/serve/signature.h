#pragma once

#include <unordered_map>

#include "assay/io/tensor_file.h"
#include "assay/ir/graph.h"

// What a model takes and gives, in the protocol's terms.
namespace assay::serve {

struct Port {
  std::string name;
  DType dtype = DType::kUndefined;
  std::optional<Dims> dims;  // -1 for a dynamic axis; none if even the rank is unknown
  size_t index = 0;          // among the graph's outputs

  // As in Triton's configuration: "TYPE_FP32", and the sizes without the batch's.
  [[nodiscard]] std::string triton_type() const;
  [[nodiscard]] Dims triton_dims(bool is_batched) const;
};

struct Signature {
  // Throws if the protocol cannot carry an input, or any output.
  explicit Signature(const Model& model);

  // Throws if a tensor does not fit its input. Nothing is converted: a client with the wrong type most likely has the
  // wrong data.
  [[nodiscard]] TensorMap feeds_of(const io::TensorSet& given) const;
  [[nodiscard]] const Port& output_named(const std::string& name) const;

  std::vector<Port> inputs, outputs;
  std::vector<std::string> left_out;  // outputs that are no tensors of the protocol's types

 private:
  std::unordered_map<std::string, size_t> input_places_, output_places_;
};

}  // namespace assay::serve
