#include "assay/quantize/tying.h"

#include <algorithm>

#include "assay/ir/attributes.h"
#include "assay/quantize/editor.h"
#include "assay/quantize/layers.h"
#include "assay/tensor/rearrange.h"

namespace assay::quantize {
namespace {

// onnxruntime-genai stores the head, and transposes that for the table.
Model with_stored_tables(const Model& model) {
  std::optional<Editor> editor;
  for (const Node* node : model.graph->nodes()) {
    const Tensor* head = node->is("Transpose") ? node->inputs()[0]->constant() : nullptr;
    const auto looks_up = [](const Use& use) { return use.node->is("Gather") && use.index == 0; };
    const bool swaps_axes =
        head != nullptr && head->rank() == 2 && attribute_or(*node, "perm", Dims{1, 0}) == Dims{1, 0};
    if (!swaps_axes || !std::ranges::all_of(node->outputs()[0]->uses(), looks_up)) continue;
    if (!editor) editor.emplace(model);
    editor->move_to(*node->outputs()[0]);
    Value* table = editor->weight(node->inputs()[0]->name + "_rows", transpose(*head, Dims{1, 0}));
    for (const Use& use : node->outputs()[0]->uses()) Graph::set_input(editor->node(*use.node), 0, table);
  }
  return editor ? editor->finish() : model;
}

}  // namespace

Model with_tied_weights(const Model& source) {
  const Model model = with_stored_tables(source);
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
