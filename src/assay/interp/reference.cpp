#include "assay/interp/reference.h"

#include <algorithm>

#include "assay/base/progress.h"
#include "assay/interp/evaluate.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"

namespace assay::interp {

std::vector<Estimate> evaluate_or_take(const Node& node, const Frame& frame, const Setting& setting,
                                       const TensorMap& feeds) {
  const auto is_given = [&](const Value* output) { return output == nullptr || feeds.contains(output->name); };
  const bool are_all_given = std::ranges::all_of(node.outputs(), is_given);
  const bool draws = are_all_given && is_random(node, setting.model);
  std::vector<Estimate> outputs(node.outputs().size());
  if (draws) outputs = evaluate(node, frame, {setting.model});
  if (!are_all_given) outputs = evaluate(node, frame, setting);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs()[i] == nullptr || !is_given(node.outputs()[i])) continue;
    const Tensor& drawn = feeds.at(node.outputs()[i]->name);
    if (draws && drawn.dims() != outputs[i].dims())
      unsupported("its shape depends on a decision that rounding can turn");
    outputs[i] = Estimate(drawn);
  }
  return outputs;
}

std::vector<Estimate> evaluate_if_possible(const Node& node, const Frame& frame, const Model& model,
                                           const TensorMap& feeds) {
  const auto is_known = [&](const Value* value) { return static_cast<bool>(frame.get(*value)); };
  try {
    if (std::ranges::all_of(node.dependencies(), is_known)) return evaluate_or_take(node, frame, {model}, feeds);
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
  }
  return std::vector<Estimate>(node.outputs().size());
}

namespace {

std::vector<Estimate> run_main_graph(const Setting& setting, const TensorMap& feeds, const Observer& observe,
                                     const std::function<void(Frame&)>& prepare = {}) {
  const Graph& graph = *setting.model.graph;
  Frame frame(graph, feeds);
  if (prepare) prepare(frame);
  Progress progress("running the reference", std::ssize(graph.nodes()));
  for (const Node* node : graph.nodes()) {
    std::vector<Estimate> results =
        within(describe(*node), [&] { return evaluate_or_take(*node, frame, setting, feeds); });
    for (size_t i = 0; observe && i < results.size(); ++i) {
      if (node->outputs()[i] != nullptr) observe(*node->outputs()[i], results[i]);
    }
    frame.finish(*node, std::move(results));
    progress.advance();
  }
  std::vector<Estimate> outputs;
  for (const Value* output : graph.outputs) outputs.push_back(frame.get(*output));
  return outputs;
}

}  // namespace

std::vector<Estimate> run_reference(const Model& model, const TensorMap& feeds, const ops::RoundingMode& rounding_mode,
                                    const Observer& observe) {
  return run_main_graph({model, rounding_mode}, feeds, observe);
}

std::vector<Estimate> watch_reference(const Model& model, const TensorMap& feeds,
                                      const ops::RoundingMode& rounding_mode,
                                      const std::function<void(const Value&, const Estimate&)>& watch,
                                      const std::function<void(Frame&)>& prepare) {
  return run_main_graph({.model = model, .rounding_mode = rounding_mode, .on_inner_value = watch}, feeds, watch,
                        prepare);
}

TensorMap all_values(const Model& model, const TensorMap& feeds) {
  TensorMap values = feeds;
  run_reference(model, feeds, {}, [&](const Value& value, Estimate& result) {
    if (!is_constant(value)) values[value.name] = result.rounded();
  });
  return values;
}

std::vector<const Value*> draws_in(const Model& model) {
  std::vector<const Value*> draws;
  for (const Node* node : model.graph->nodes()) {
    for (const Value* output : node->outputs()) {
      if (output != nullptr && is_random(*node, model)) draws.push_back(output);
    }
  }
  return draws;
}

}  // namespace assay::interp
