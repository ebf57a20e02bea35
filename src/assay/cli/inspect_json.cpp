#include "assay/cli/inspect.h"

namespace assay::cli {
namespace {

// A size is a number, an expression, or null.
Datum size_datum(const Dim& dim) {
  return or_null(!dim.is_unknown(), either(dim.is_number(), dim.is_number() ? dim.value() : 0, dim.to_text()));
}

Datum symbolic_record(const inspect::TypedName& typed) {
  const auto& [name, type] = typed;
  const bool has_shape = type.is_tensor() && type.shape;
  return record("SymbolicType", "A tensor whose sizes may depend on those of the inputs.",
                {{"name", name, "The tensor's name"},
                 type_keys(type).front(),
                 {"shape", or_null(has_shape, list_of(type.shape.value_or(Shape{}), size_datum)),
                  "Each size is a number, an expression such as `2*seq`, or null if it is not known"}});
}

Datum node_view_record(const inspect::NodeView& node) {
  const Source source = node.source.value_or(Source{});
  return record("NodeView", "A node of `--node`.",
                {{"name", node.name, "Its name"},
                 {"op", node.op, "Its operator"},
                 {"inputs", list_of(node.inputs, symbolic_record), "What it reads"},
                 {"outputs", list_of(node.outputs, symbolic_record), "What it makes"},
                 {"attributes", map_of(node.attributes), "As text"},
                 {"metadata", map_of(node.metadata), "What the file says about it"},
                 {"module", source.module, "The PyTorch module that made it"},
                 {"file", source.file, "Its source file"},
                 {"line", source.line, "The line in that file"},
                 {"flops", size_datum(node.flops), "Its cost, as a number or an expression"}});
}

Datum tensor_view_record(const inspect::TensorView& tensor) {
  const Statistics s = tensor.statistics.value_or(Statistics());
  Keys keys{{"role", tensor.role, "`input`, `weight`, `constant` or `activation`"},
            {"producer", tensor.producer, "The node that makes it"},
            {"readers", tensor.readers, "The nodes that read it"},
            {"sample", tensor.sample, "The inputs that an activation's values come from"},
            {"first_values", tensor.first_values, "As text"},
            {"histogram", tensor.histogram, "Counts in equal steps from `min` to `max`"}};
  keys.append_range(
      only_if(tensor.statistics.has_value(), Keys{{"min", s.min, "The least finite value"},
                                                  {"max", s.max, "The greatest finite value"},
                                                  {"mean", finite_or_null(s.mean), "Of the finite values"},
                                                  {"std", finite_or_null(s.deviation), "Their standard deviation"},
                                                  {"zeros", s.zeros, "How many values are zero"},
                                                  {"nans", s.nans, "How many are NaN"},
                                                  {"infinities", s.infinities, "How many are infinite"}}));
  return extended(symbolic_record({tensor.name, tensor.type}), "TensorView", "A tensor of `--tensor`.", keys);
}

Datum alive_record(const inspect::Peak::LiveTensor& alive) {
  return extended(symbolic_record({alive.name, alive.type}), "Alive", "A tensor that is held at the peak.",
                  {{"bytes", alive.bytes, "Its size"}});
}

Datum peak_record(const inspect::Peak& peak) {
  return record("Peak", "The most memory that activations take at once.",
                {{"bytes", peak.bytes, "How much"},
                 {"node", peak.node, "The node that runs then"},
                 {"alive", list_of(peak.live_tensors, alive_record), "The largest first"},
                 {"unsized", peak.unsized, "How many tensors of unknown size are left out"}});
}

Datum tally_record(const inspect::Tally& tally) {
  return record("Tally", "All the nodes of one operator.",
                {{"op", tally.op, "The operator"},
                 {"nodes", tally.nodes, "How many there are"},
                 {"parameters", tally.parameters, "The parameters that they read"},
                 {"flops", tally.flops, "Their cost"}});
}

}  // namespace

Datum inspect_report(const inspect::Report& report) {
  int64_t parameters = 0;
  std::vector<std::pair<std::string, int64_t>> by_type;
  for (const auto& [dtype, count] : report.parameters) {
    by_type.emplace_back(assay::name_of(dtype), count);
    parameters += count;
  }
  return record(
      "InspectReport", "",
      {{"model", report.model, "The file"},
       {"ir_version", report.ir_version, "The version of the file's format"},
       {"opsets", map_of(report.opsets), "By domain; ONNX's own is `\"\"`"},
       {"producer", report.producer, "The program that wrote it"},
       {"metadata", map_of(report.metadata), "What the file says about the model"},
       {"inputs", list_of(report.inputs, symbolic_record), "The model's inputs"},
       {"outputs", list_of(report.outputs, symbolic_record), "The model's outputs"},
       {"nodes", report.nodes, "With its functions inlined, and with those of subgraphs"},
       {"functions", report.functions, "How many it defines"},
       {"operators", list_of(report.operators, tally_record), "The most costly first"},
       {"parameters", parameters, "How many it has"},
       {"parameters_by_type", map_of(by_type), "The same for each element type"},
       {"weight_bytes", report.weight_bytes, "Their size"},
       {"tensors", report.tensors, "How many the nodes make"},
       {"unknown_shapes", report.unknown_shapes, "Those whose shapes are not fully known"},
       {"sized_inputs", list_of(report.sized_inputs, symbolic_record), "The inputs that `flops` and `peak` hold for"},
       {"flops", report.flops, "With a multiply-add as two"},
       {"symbolic_flops", size_datum(report.symbolic_flops), "The same in terms of the dynamic axes"},
       {"uncounted", report.uncounted, "The nodes of unknown cost"},
       {"peak", peak_record(report.peak), "The memory of the activations"},
       {"ir", report.listing, "The lines of `--ir`"},
       {"shown_nodes", list_of(report.shown_nodes, node_view_record), "One for each `--node`"},
       {"shown_tensors", list_of(report.shown_tensors, tensor_view_record), "One for each `--tensor`"},
       {"written", report.written, "The part that was cut out, if any. The whole report is then about it"},
       {"findings", finding_list(report.findings), "What was noticed on the way"}});
}

}  // namespace assay::cli
