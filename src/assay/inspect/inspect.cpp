#include "assay/inspect/inspect.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "assay/inputs/samples.h"
#include "assay/inputs/sizes.h"
#include "assay/inspect/listing.h"
#include "assay/inspect/lookup.h"
#include "assay/inspect/views.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"
#include "assay/ir/functions.h"
#include "assay/ir/order.h"
#include "assay/scenario/scenario.h"

namespace assay::inspect {

bool is_parameter(const Value& value) {
  const Tensor* tensor = value.is_weight() ? &value.weight.tensor : value.constant();
  return tensor != nullptr &&
         (is_float(tensor->dtype()) || (is_integer(tensor->dtype()) && bits_of(tensor->dtype()) < 64));
}

bool is_fully_known(const Type& type) {
  return type.dtype != DType::kUndefined && type.shape && std::ranges::none_of(*type.shape, &Dim::is_unknown);
}

namespace {

void describe_file(const Model& model, Report& report) {
  report.ir_version = model.ir_version;
  for (const Opset& opset : model.opsets)
    report.opsets[std::string(canonical_domain(opset.domain))] = opset_version(model.opsets, opset.domain);
  report.producer = io::producer_of(model);
  report.metadata = io::properties_of(model);
  report.functions = std::ssize(model.functions);
}

// A weight that several nodes read is counted once, for the first of them.
std::map<std::string, Tally> count_nodes(const Model& model, const interp::Inference& types, Report& report) {
  std::map<std::string, Tally> tallies;
  std::unordered_set<const Value*> counted;
  for (const Node* node : all_nodes(*model.graph)) {
    Tally& tally = tallies.try_emplace(node->op_name(), node->op_name()).first->second;
    ++tally.nodes;
    ++report.nodes;
    for (const Value* input : node->inputs()) {
      if (input == nullptr || !is_parameter(*input) || !counted.insert(input).second) continue;
      const Tensor& tensor = input->is_weight() ? input->weight.tensor : *input->constant();
      tally.parameters += tensor.size();
      report.parameters[tensor.dtype()] += tensor.size();
      report.weight_bytes += static_cast<int64_t>(tensor.bytes().size());
    }
    for (const Value* output : node->outputs()) {
      if (output == nullptr) continue;
      ++report.tensors;
      if (!is_fully_known(types.type_of(*output))) report.unknown_shapes.push_back(output->name);
    }
  }
  return tallies;
}

std::optional<interp::Types> sizes_for(const Model& model, const Options& options, Report& report) {
  if (!options.inputs.path.empty() || !options.inputs.scenario.prompt.empty())
    return interp::types_of(scenario::first_sample(model, options.inputs).load(report.findings));
  const interp::Types asked = inputs::apply_shapes(*model.graph, options.inputs.shapes);
  try {
    return inputs::choose_sizes(model, asked);
  } catch (const Error&) {
    return std::nullopt;  // An input has no rank, and the rest of the report holds without sizes.
  }
}

void measure(const Model& model, const interp::Types& sizes, std::map<std::string, Tally>& tallies, Report& report) {
  const interp::Inference sized(model, sizes);
  for (const Value* input : model.graph->required_inputs())
    report.sized_inputs.push_back({input->name, sized.type_of(*input)});
  for (const Node* node : model.graph->nodes()) {
    const Dim cost = sized.cost_of(*node);
    if (!cost.is_number()) {
      report.uncounted.push_back(node->label);
      continue;
    }
    report.flops = (cost + report.flops).value();
    tallies[node->op_name()].flops += cost.value();
  }
  report.peak = peak_of(*model.graph, sized);
  for (const auto& conflict : sized.conflicts() | std::views::take(1)) {
    report.findings.push_back(
        {.rule = Rule::kShapeConflict,
         .severity = Severity::kWarning,
         .nodes = {conflict.node->label},
         .message = conflict.error.what(),
         .help = "the figures leave out what follows it; give other sizes with --shape, or run `assay lint`"});
  }
}

}  // namespace

Report inspect(const Options& options) {
  Report report{.model = options.model};
  io::Absences absences;
  Model file = io::load_model(options.model, &absences);
  report.findings = within(options.model.string(), [&] { return put_in_order(file); });
  const bool cuts = !options.from.empty() || !options.to.empty() || !options.output.empty();
  for (const auto& [location, error] : absences) {
    if (cuts || !options.tensors.empty()) throw error.within(options.model.string());
    report.findings.push_back({.rule = Rule::kMissingData,
                               .severity = Severity::kWarning,
                               .message = error.within(options.model.string()).what(),
                               .help = error.help()});
  }
  describe_file(file, report);
  Model model = inline_functions(file);
  if (cuts) {
    if (options.output.empty()) bad_input("--from and --to cut a part out, so say where it goes with -o");
    io::claim_model(options.output, io::NamedBy::kUser);
    model = part_between(model, options.from, options.to, inputs::apply_shapes(*model.graph, options.inputs.shapes));
    io::save_model(model, options.output);
    report.written = options.output;
  }
  Options own = options;
  if (cuts) own.inputs = {};

  const interp::Inference types(
      model, interp::with_named_axes(*model.graph, inputs::apply_shapes(*model.graph, own.inputs.shapes)));
  for (const Value* input : model.graph->required_inputs())
    report.inputs.push_back({input->name, types.type_of(*input)});
  for (const Value* output : model.graph->outputs) {
    const Type& type = types.type_of(*output);
    report.outputs.push_back(
        {output->name, is_fully_known(type) || !is_fully_known(output->type) ? type : output->type});
  }
  report.symbolic_flops = types.cost();
  std::map<std::string, Tally> tallies = count_nodes(model, types, report);
  if (const std::optional<interp::Types> sizes = sizes_for(model, own, report)) measure(model, *sizes, tallies, report);
  report.operators.assign_range(tallies | std::views::values);
  std::ranges::stable_sort(report.operators, std::greater{},
                           [](const Tally& t) { return std::tuple(t.flops, t.parameters, t.nodes); });

  if (options.lists) report.listing = listing_of(model, types);
  for (const std::string& name : options.nodes)
    report.shown_nodes.push_back(view_of(node_named(model, name), model, types));
  for (const std::string& name : options.tensors)
    report.shown_tensors.push_back(view_of(tensor_named(model, name), model, types, own.inputs));
  return report;
}

}  // namespace assay::inspect
