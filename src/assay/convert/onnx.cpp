#include "assay/convert/onnx.h"

#include <ranges>

#include "assay/convert/half_state.h"
#include "assay/convert/opset.h"
#include "assay/engines/fixed_shapes.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"
#include "assay/ir/empty_axes.h"
#include "assay/ir/group.h"
#include "assay/scenario/scenario.h"

namespace assay::conversion {
namespace {

DType half_of(const std::string& target) {
  if (target == "fp16") return DType::kFloat16;
  return target == "bf16" ? DType::kBfloat16 : DType::kUndefined;
}

Path output_of(const Options& options) {
  const bool is_text = options.to == "text";
  if (!options.output.empty()) {
    if (is_text && !io::has_text_ending(options.output)) bad_input("the name of the output must end in .onnxtxt");
    return options.output;
  }
  std::string name = options.model.stem();
  if (options.opset > 0) name += text(".opset{}", options.opset);
  if (half_of(options.to) != DType::kUndefined) name += "." + options.to;
  if (!is_text && name == options.model.stem() && !io::has_text_ending(options.model)) name += ".converted";
  return name + (is_text ? ".onnxtxt" : ".onnx");
}

}  // namespace

bool gives_onnx(const Options& options) {
  if (!options.to.empty())
    return options.to == "onnx" || options.to == "text" || half_of(options.to) != DType::kUndefined;
  if (options.output.empty()) return options.opset > 0 || options.external_data || options.one_file;
  return ending_of(options.output) == ".onnx" || io::has_text_ending(options.output);
}

OnnxReport convert_onnx(const Options& options) {
  if (options.external_data && options.one_file) bad_input("--external-data and --one-file exclude each other");
  if (!options.engine.empty()) bad_input("--engine is for an engine's own file");
  if (options.halves_states && half_of(options.to) == DType::kUndefined)
    bad_input("--half-cache goes with --to fp16 or bf16");
  rewrite::Destination destination{output_of(options)};
  if (options.external_data || options.one_file) destination.has_data_file = options.external_data;
  OnnxReport report;
  rewrite::Result& result = report.result;
  const Model old = io::load_in_order(options.model, &result.findings);
  io::claim_onnx(options.output, destination.path, destination.has_data_file.value_or(io::has_external_data(old)));
  result.before = result.after = rewrite::Census::of(old);

  std::optional<Model> made = old;
  if (options.opset > 0) made = with_opset(old, static_cast<int64_t>(options.opset), options.inputs, result);
  if (!made) return report;
  if (!options.inputs.shapes.empty()) {
    interp::Types types = inputs::apply_shapes(*old.graph, options.inputs.shapes);
    for (Type& type : types | std::views::values) type = possibly_empty(type);
    made = engines::with_input_types(*made, types);
  }
  if (const DType half = half_of(options.to); half != DType::kUndefined) {
    if (options.halves_states) with_narrow_states(*made, half, options.inputs.scenario);  // for its errors
    // The error of 16 bits is measured from this model, so it must itself agree with the original.
    if (options.opset > 0 && !options.skips_verify) {
      diff::Report compared =
          diff::diff({.a = old.file, .b = destination.path, .inputs = options.inputs, .reproducers = {}}, old, *made);
      result.findings.append_range(compared.findings);
      if (compared.verdict != Verdict::kOk) result.compared = std::move(compared);
      if (has_errors(result.findings)) return report;
    }
    std::vector<inputs::Sample> samples = scenario::find_samples(old, options.inputs);
    if (std::ranges::any_of(old.graph->nodes(), has_subgraphs))
      samples.append_range(scenario::further_samples(old, options.inputs));
    result.findings.append_range(samples[0].warnings);
    remove_repeats(result.findings);
    std::function<Model(const Model&)> finish;
    if (options.halves_states)
      finish = [&](const Model& model) { return with_narrow_states(model, half, options.inputs.scenario); };
    const Narrowed& narrow = report.narrowed.emplace(
        narrowed(*made, half, options.budget / 100, samples,
                 options.metric.empty() ? metrics::Scorer() : metrics::python_scorer(), finish));
    if (narrow.unused_samples > 0) {
      result.findings.push_back(
          {.rule = Rule::kSamplesUnused,
           .severity = Severity::kNote,
           .message = text("the precisions rest on {}, which cover every shape, and not on the other {}",
                           counted(std::ssize(narrow.samples), "sample"), narrow.unused_samples),
           .help = "`assay verify` tries the result on all of them"});
    }
    if (narrow.nodes == 0 || narrow.error > narrow.budget) {
      result.findings.push_back(
          {.rule = Rule::kNotConvertible,
           .severity = Severity::kWarning,
           .message = text("no node of the model can be put in {} within the budget", half),
           .help =
               finish && narrow.error > narrow.budget
                   ? text("a cache in {} alone moves the outputs by {:.2g}%; leave out --half-cache, or raise --budget",
                          half, 100 * narrow.error)
                   : "it may not be in float32, or its opset may lack the type: bfloat16 needs --opset 22 for Conv"});
      return report;
    }
    made = narrow.model;
  }
  rewrite::deliver(old, *made, options.skips_verify || report.narrowed ? nullptr : &options.inputs, destination,
                   result);
  if (report.narrowed && !result.written.empty() && is_hardly_smaller(result)) {
    result.findings.push_back({.rule = Rule::kNoGain,
                               .severity = Severity::kWarning,
                               .message = text("the weights still take {} of {}, since their nodes stay in float32",
                                               in_short(static_cast<double>(result.after.weight_bytes), "B"),
                                               in_short(static_cast<double>(result.before.weight_bytes), "B")),
                               .help = "raise --budget, or give real --inputs"});
  }
  if (options.one_file && result.written.size() > 1) {
    result.findings.push_back({.rule = Rule::kTooLargeForOneFile,
                               .severity = Severity::kWarning,
                               .message = "the model passes protobuf's 2 GB, so its weights are in a file of their own",
                               .help = "keep the two files together"});
  }
  return report;
}

}  // namespace assay::conversion
