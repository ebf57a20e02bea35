#include "assay/quantize/inner_statistics.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "assay/base/progress.h"
#include "assay/interp/evaluate.h"
#include "assay/interp/reference.h"
#include "assay/ir/group.h"
#include "assay/ir/scopes.h"
#include "assay/tensor/elements.h"

namespace assay::quantize {
namespace {

constexpr size_t kInnerChannelSamples = 16;

// Goes on while `is_done` does not hold.
void watch_examples(const Model& model, const Examples& examples,
                    const std::function<void(const Value&, const Estimate&)>& watch,
                    const std::function<bool(size_t)>& is_done) {
  Progress progress("measuring inside branches and loops", std::ssize(examples.all));
  for (size_t i = 0; i < examples.all.size() && !is_done(i); ++i, progress.advance()) {
    within(examples.all[i].name, [&] {
      const TensorMap feeds = examples.all[i].feeds();
      for (const Value* input : model.graph->required_inputs()) watch(*input, Estimate(feeds.at(input->name)));
      interp::watch_reference(model, feeds, {}, watch);
    });
  }
}

}  // namespace

void observe_inner_channels(const Model& model, const Layers& layers, const Examples& examples, ChannelsOf& channels) {
  struct Sums {
    const Layer* layer;
    Channels totals;
    double count = 0;
  };
  std::multimap<const Value*, Sums> wanted;
  for (const Layer* layer : layers) {
    const std::vector<double> zeros(layer->inputs());
    wanted.emplace(layer->input, Sums{layer, {zeros, zeros, zeros}});
  }
  const auto watch = [&](const Value& value, const Estimate& x) {
    for (auto [each, end] = wanted.equal_range(&value); each != end; ++each) {
      auto& [layer, totals, count] = each->second;
      const int64_t width = layer->inputs();
      const int64_t stride = layer->is_product() ? 1 : count_of(x.dims(), 2, x.values.rank());
      for (int64_t i = 0; const double number : numbers_of(x.values)) {
        const int64_t channel = i++ / stride % width;
        totals.peak[channel] = std::max(totals.peak[channel], std::abs(number));
        totals.mean[channel] += number;
        totals.square[channel] += number * number;
      }
      count += static_cast<double>(x.values.size()) / static_cast<double>(width);
    }
  };
  watch_examples(model, examples, watch, [&](size_t done) { return wanted.empty() || done == kInnerChannelSamples; });
  for (auto& [layer, totals, count] : wanted | std::views::values) {
    for (auto [mean, square] : std::views::zip(totals.mean, totals.square))
      std::tie(mean, square) = std::pair(mean / count, square / count);
    const bool is_usable = std::isfinite(std::ranges::fold_left(totals.square, 0.0, std::plus{}));
    channels[layer->node->label] = is_usable ? totals : Channels();
  }
}

void observe_inner_tensors(const Model& model, std::span<const Value* const> tensors, const Examples& examples,
                           Histograms& histograms) {
  const std::set wanted(std::from_range, tensors);
  const auto watch = [&](const Value& value, const Estimate& x) {
    if (!wanted.contains(&value) || x.values.size() == 0) return;
    const Tensor floats = convert(x.values, DType::kFloat32);
    const std::span numbers(floats.data<float>(), floats.size());
    Histogram& histogram = histograms[value.name];
    histogram.add(numbers);
    for (const float end : {std::ranges::min(numbers), std::ranges::max(numbers)}) histogram.widen(end);
  };
  watch_examples(model, examples, watch, [&](size_t) { return wanted.empty(); });
}

std::set<const Graph*> subgraphs_never_run(const Model& model, const Examples& examples) {
  std::set<const Graph*> idle;
  for (const Node* node : all_nodes(*model.graph)) {
    for (const Graph* body : node->subgraphs()) {
      if (!body->nodes().empty()) idle.insert(body);
    }
  }
  if (idle.empty()) return idle;
  watch_examples(
      model, examples, [&](const Value& value, const Estimate&) { idle.erase(&value.graph()); },
      [&](size_t) { return idle.empty(); });
  return idle;
}

std::unordered_set<const Value*> values_after_subgraphs(const Model& model, const std::set<const Graph*>& subgraphs) {
  // A node that only reshapes one tensor, as exporters write an If for a Squeeze, gives the same numbers either way.
  const auto may_give_others = [&](const Node& node) {
    const auto is_idle = [&](const Graph* body) { return subgraphs.contains(body); };
    const auto has_idle_body = [&](const Node* each) { return std::ranges::any_of(each->subgraphs(), is_idle); };
    const auto computes = [&](const Node* each) {
      return !each->is("Constant") && !has_subgraphs(each) && !interp::only_moves(*each, model);
    };
    const Group nodes = with_inner_nodes(std::array{&node});
    if (std::ranges::none_of(nodes, has_idle_body)) return false;
    const std::set read(std::from_range, node.dependencies());
    // The condition is one of the two values that it may read.
    return read.size() > 2 || std::ranges::any_of(nodes, computes);
  };
  std::unordered_set<const Value*> after;
  const auto is_after = [&](const Value* value) { return after.contains(value); };
  for_each_scope(*model.graph, [&](const Scope& scope) {
    const bool is_handed = scope.owner != nullptr && std::ranges::any_of(scope.owner->inputs(), is_after);
    if (is_handed) after.insert_range(scope.graph.inputs);
    for (const Node* node : scope.graph.nodes()) {
      if (std::ranges::any_of(node->dependencies(), is_after) || may_give_others(*node))
        after.insert_range(node->outputs());
    }
  });
  return after;
}

}  // namespace assay::quantize
