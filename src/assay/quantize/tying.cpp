#include "assay/quantize/tying.h"

#include <algorithm>

#include "assay/quantize/editor.h"
#include "assay/quantize/layers.h"
#include "assay/tensor/rearrange.h"

namespace assay::quantize {

Model with_tied_weights(const Model& model) {
  const std::vector<Layer> layers = find_layers(model);
  std::optional<Editor> editor;
  for (const Layer& table : layers) {
    for (const Layer& head : layers) {
      if (!table.is_table() || !head.node->is("MatMul") || head.reads_transposed ||
          &table.weight->graph() != model.graph.get() || head.dims() != Dims{table.inputs(), table.outputs()} ||
          transpose(*head.weight->constant(), Dims{1, 0}) != *table.weight->constant())
        continue;
      if (!editor) editor.emplace(model);
      editor->move_to(head.output());
      Value* transposed =
          editor->add("Transpose", {editor->value(table.weight)}, editor->fresh(table.weight->name + "_transposed"));
      Graph::set_input(editor->node(*head.node), 1, transposed);
    }
  }
  return editor ? editor->finish() : model;
}

}  // namespace assay::quantize
