#include "assay/quantize/inner_statistics.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/interp/reference.h"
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

std::set<const Graph*> subgraphs_never_run(const Model& model, std::span<const Layer> layers,
                                           const Examples& examples) {
  std::set<const Graph*> idle;
  for (const Layer& layer : layers) idle.insert(&layer.output().graph());
  idle.erase(model.graph.get());
  watch_examples(
      model, examples, [&](const Value& value, const Estimate&) { idle.erase(&value.graph()); },
      [&](size_t) { return idle.empty(); });
  return idle;
}

}  // namespace assay::quantize
