#pragma once

#include "assay/base/written.h"
#include "assay/ir/graph.h"

namespace assay::io {

// One set of a test's data, as input_0.pb, output_0.pb and so on under `set`.
void save_test_set(const Graph& graph, const TensorMap& inputs, std::span<const Tensor> outputs,
                   const OutputFolder& folder, const Path& set);

// Writes ONNX's layout for a test: model.onnx, and test_data_set_0 with the inputs and the right outputs.
void save_test_data(const Model& model, const TensorMap& inputs, std::span<const Tensor> outputs,
                    const OutputFolder& folder);

// A place under `root` for such a test, named after untrusted text. An unchanged one from an earlier run may be
// replaced, and any other folder is left alone.
Path fresh_test_folder(const Path& root, std::string_view name, TakenNames& taken);

}  // namespace assay::io
