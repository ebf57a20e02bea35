#include "assay/io/test_data.h"

#include "assay/base/text.h"
#include "assay/io/model_file.h"
#include "assay/io/value_file.h"

namespace assay::io {

void save_test_set(const Graph& graph, const TensorMap& inputs, std::span<const Tensor> outputs,
                   const OutputFolder& folder, const Path& set) {
  const auto save = [&](std::string_view role, size_t index, const Value& value, const Tensor& tensor) {
    save_value({value.name, tensor}, value.type, folder.place_of(set / text("{}_{}.pb", role, index)));
  };
  for (size_t index = 0; const Value* input : graph.inputs) {
    if (const auto fed = inputs.find(input->name); fed != inputs.end()) save("input", index++, *input, fed->second);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i]) save("output", i, *graph.outputs[i], outputs[i]);
  }
}

void save_test_data(const Model& model, const TensorMap& inputs, std::span<const Tensor> outputs,
                    const OutputFolder& folder) {
  save_test_set(*model.graph, inputs, outputs, folder, "test_data_set_0");
  save_model(model, folder.place_of("model.onnx"));
}

Path fresh_test_folder(const Path& root, std::string_view name, TakenNames& taken) {
  for (;;) {
    Path folder = root / fresh_file_name(name, taken);
    if (OutputFolder::can_replace(folder, OutputFolder::Kind::kReproducer)) return folder;
  }
}

}  // namespace assay::io
