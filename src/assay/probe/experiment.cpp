#include "assay/probe/experiment.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/engines/fixed_shapes.h"
#include "assay/interp/reference.h"
#include "assay/numerics/pooling.h"
#include "assay/tensor/elements.h"

namespace assay::probe {
namespace {

constexpr int64_t kOpset = 20;
constexpr int64_t kIrVersion = 9;

// Several experiments share a graph, so each name starts with the experiment's place in it.
std::string name_in(size_t place, const std::string& name) { return text("e{}_{}", place, name); }

Model model_of(std::span<const Experiment> experiments) {
  Model model{.ir_version = kIrVersion, .opsets = {{.version = kOpset}}};
  Graph& graph = *model.graph;
  graph.name = "probe";
  for (const auto [place, experiment] : std::views::enumerate(experiments)) {
    std::map<std::string, Value*> values;
    const auto add = [&](const std::string& name) { return values[name] = &graph.add_value(name_in(place, name)); };
    for (const auto& [name, tensor] : experiment.inputs) graph.inputs.emplace_back(add(name))->type = Type::of(tensor);
    for (const auto& [name, tensor] : experiment.weights) graph.weights.emplace_back(add(name))->weight.tensor = tensor;
    for (const Step& step : experiment.steps) {
      std::vector<Value*> inputs;
      for (const std::string& name : step.inputs) inputs.push_back(values.at(name));
      Node& node = graph.add_node(inputs, {add(step.output)});
      node.op_type = step.op_type;
      node.name = node.label = name_in(place, step.op_type + "_" + step.output);
      node.attributes = step.attributes;
    }
    graph.outputs.push_back(values.at("y"));
  }
  return engines::with_input_types(model, {});
}

TensorMap feeds_of(std::span<const Experiment> experiments) {
  TensorMap feeds;
  for (const auto [place, experiment] : std::views::enumerate(experiments)) {
    for (const auto& [name, tensor] : experiment.inputs) feeds[name_in(place, name)] = tensor;
  }
  return feeds;
}

// Gives the engine's failure on them, if there is one.
std::optional<Finding> run_together(engines::Runner& runner, std::span<Experiment> experiments) {
  const Model model = model_of(experiments);
  const engines::RunResult outputs = runner.run(model, feeds_of(experiments));
  if (!outputs) return outputs.error().failure.finding();
  const std::shared_ptr<const engines::Engine> engine = runner.last_engine();
  for (const auto [place, experiment] : std::views::enumerate(experiments)) {
    const auto is_elsewhere = [&](const Node* node) {
      // Kernels that leave the quantisers to the reference have no requantiser to measure.
      if (node->label.starts_with(name_in(place, "QuantizeLinear_")))
        return !engine->why_left_to_reference(*node).empty();
      return node->label.starts_with(name_in(place, experiment.op_type + "_")) &&
             (outputs->nodes_on_cpu.contains(node->label) || !engine->why_left_to_reference(*node).empty());
    };
    const Tensor& result = outputs->tensors.at(place);
    if (std::ranges::any_of(model.graph->nodes(), is_elsewhere)) continue;
    if (result && Type::of(result) == model.graph->outputs[place]->type) {
      experiment.result = result.clone();
    } else {
      experiment.failure = {.rule = Rule::kUnknownArithmetic, .message = "its result has a wrong type or shape"};
    }
  }
  return std::nullopt;
}

// A failure that no part of the graph repeats is put down to the first experiment in it.
void trace(engines::Runner& runner, std::span<Experiment> experiments, Finding failure) {
  const size_t middle = experiments.size() / 2;
  for (const std::span half : {experiments.first(middle), experiments.subspan(middle)}) {
    if (middle == 0 || runner.final_failure()) break;
    if (const std::optional<Finding> own = run_together(runner, half)) trace(runner, half, *own);
  }
  if (std::ranges::any_of(experiments, [](const Experiment& each) { return each.failure.has_value(); })) return;
  if (middle > 0) failure.details.push_back(text("only in one graph with {} other kernels", experiments.size() - 1));
  experiments[0].failure = std::move(failure);
  experiments[0].fails_alone = middle == 0;
}

}  // namespace

Estimate Experiment::expected(const ops::RoundingMode& rounding_mode) const {
  return interp::run_reference(model_of({this, 1}), feeds_of({this, 1}), rounding_mode).at(0);
}

double Experiment::share_imitated_by(const Profile& profile) const {
  const std::vector<double> imitated = numbers_of(expected({ops::RoundingMode::Kind::kImitate, &profile}).values);
  const bool is_narrowed = dtype == DType::kFloat32 && short_name_of(profile.storage) != "fp32";
  int64_t same = 0;
  for (const auto [got, right] : std::views::zip(numbers_of(result), imitated)) {
    const bool is_near =
        is_narrowed && std::isfinite(right) && std::abs(got - right) <= kConversionSlack * std::abs(right);
    same += got == right || is_near || (std::isnan(got) && std::isnan(right)) ? 1 : 0;
  }
  return static_cast<double>(same) / static_cast<double>(imitated.size());
}

numerics::Comparison Experiment::judged_by(const Profile& profile) const {
  const Profile at_tap = profile.at_tap();
  const Model model = model_of({this, 1});
  const Estimate right = expected({ops::RoundingMode::Kind::kBars, &at_tap});
  numerics::Comparison comparison = numerics::compare(right, result, numerics::rounding_of(right, profile));
  const std::vector<const Node*> nodes(std::from_range, model.graph->nodes());
  if (comparison.is_right() && (topic == Topic::kFunction || topic == Topic::kRows))
    comparison.pooled = numerics::pooled_fault(nodes, right, result, profile);
  return comparison;
}

std::vector<const Experiment*> results_on(const Experiments& all, Experiment::Topic topic, DType dtype) {
  std::vector<const Experiment*> found;
  for (const Experiment& each : all) {
    if (each.topic == topic && each.dtype == dtype && each.result) found.push_back(&each);
  }
  return found;
}

void run_experiments(engines::Runner& runner, std::span<Experiment> experiments) {
  const std::optional<Finding> failure = run_together(runner, experiments);
  if (!failure) return;
  // An engine that fails on the first kernel and on the last is taken to lack the type.
  const auto fails_alone = [&](Experiment& each) {
    return (each.failure = run_together(runner, {&each, 1})).has_value();
  };
  if (fails_alone(experiments.front()) && fails_alone(experiments.back())) return;
  trace(runner, experiments, *failure);
}

Tensor filled(DType dtype, const Dims& dims, const std::function<double(int64_t)>& value_at) {
  std::vector<double> values;
  for (int64_t i = 0; i < count_of(dims); ++i) values.push_back(value_at(i));
  return tensor_of(dtype, dims, values);
}

double allowance_above(double error) {
  constexpr double kMargin = 1.25;
  return parse_number(text("{:.2e}", kMargin * error)).value_or(error);
}

double full_number(Random& random) {
  const double size = std::exp2(2 * random.uniform() - 1);
  return random.uniform() < 0.5 ? -size : size;
}

}  // namespace assay::probe
