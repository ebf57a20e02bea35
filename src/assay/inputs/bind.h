#pragma once

#include <map>
#include <vector>

#include "assay/base/finding.h"
#include "assay/io/tensor_file.h"
#include "assay/ir/graph.h"

namespace assay::inputs {

// One tensor as the input `name` takes it, by the rules of bind().
Tensor adapt(const std::string& name, Tensor tensor, const Type& wanted, std::vector<Finding>& notes);

// Matches tensors to the graph's inputs, by name or, where they have none, in order. `types` are those of the required
// inputs. A tensor of another float type, of another integer type that loses nothing, or without the batch axis is
// adapted, which adds to `notes`. Any other mismatch throws. An optional input that is not given holds nothing.
TensorMap bind(const Graph& graph, const std::map<std::string, Type>& types, const io::TensorSet& given,
               std::vector<Finding>& notes);

}  // namespace assay::inputs
