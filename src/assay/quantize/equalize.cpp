#include "assay/quantize/equalize.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "assay/base/parallel.h"
#include "assay/quantize/editor.h"

namespace assay::quantize {
namespace {

constexpr double kMostGain = 1024;
// The typical number of quantisation steps from 0 to the largest value, across targets.
constexpr double kInputLevels = 180, kWeightLevels = 100;
// Gains are applied only if they cut the noise to this share. The limit is stricter where they need an extra Mul.
constexpr double kNoiseRatioToFold = 0.7, kNoiseRatioToAddMul = 0.5;

// The layers that read one tensor.
struct Site {
  std::vector<const Layer*> readers;
  const Layer* source = nullptr;  // for a convolution, the one before it
};

// The layer whose channels reach only this value, through nodes for which f(g·x) = g·f(x).
const Layer* source_of(const Value* value, const std::unordered_map<const Node*, const Layer*>& layers) {
  for (const Node* node = nullptr; sole_reader(*value) != nullptr && (node = value->producer()) != nullptr;
       value = node->inputs()[0]) {
    if (node->is("Conv") && layers.contains(node)) return layers.at(node)->shares_weight() ? nullptr : layers.at(node);
    const auto is = [&](const char* op) { return node->is(op); };
    if (std::ranges::none_of(std::array{"Relu", "LeakyRelu", "MaxPool", "AveragePool", "GlobalAveragePool"}, is)) break;
  }
  return nullptr;
}

std::vector<Site> sites_in(std::span<const Layer> layers) {
  std::unordered_map<const Node*, const Layer*> by_node;
  for (const Layer& layer : layers) by_node[layer.node] = &layer;
  std::vector<Site> sites;
  std::unordered_map<const Value*, size_t> by_input;
  for (const Layer& layer : layers) {
    // Gains would make two weights of one that is shared.
    if (layer.shares_weight()) continue;
    if (layer.is_product()) {
      const size_t index = by_input.try_emplace(layer.input, sites.size()).first->second;
      (index < sites.size() ? sites[index] : sites.emplace_back()).readers.push_back(&layer);
    } else if (const Layer* source = layer.node->is("Conv") ? source_of(layer.input, by_node) : nullptr) {
      sites.push_back({{&layer}, source});
    }
  }
  return sites;
}

// Rounding noise over signal, summed over the output channels, if the input's channels were independent.
double noise_to_signal(const Layer& layer, const std::vector<float>& weights, const Channels& channels,
                       const std::vector<double>& gains) {
  struct Sums {
    double signal = 0, weights = 0, largest = 0, inputs = 0;
  };
  std::vector<Sums> sums(layer.outputs());
  layer.for_each_weight([&](int64_t i, int64_t output, int64_t input) {
    const double scaled = weights[i] / gains[input];
    Sums& sum = sums[output];
    sum.signal += double{weights[i]} * weights[i] * channels.square[input];
    sum.weights += scaled * scaled;
    sum.largest = std::max(sum.largest, std::abs(scaled));
    sum.inputs += gains[input] * gains[input] * channels.square[input];
  });
  double step = 0;
  for (const auto [peak, gain] : std::views::zip(channels.peak, gains))
    step = std::max(step, peak * gain / kInputLevels);
  double total = 0;
  for (const Sums& sum : sums) {
    const double noise = (step * step * sum.weights + std::pow(sum.largest / kWeightLevels, 2) * sum.inputs) / 12;
    if (sum.signal > 0) total += std::min(1.0, noise / sum.signal);
  }
  return total;
}

std::vector<double> best_gains(const Site& site, const Channels& channels) {
  std::vector<std::vector<float>> weights;
  for (const Layer* reader : site.readers) weights.push_back(floats_of(*reader->weight));
  const double top = std::ranges::max(channels.peak);
  std::vector<double> best;
  double least = 0;
  // The exponent stays below 1, since other samples may give a small channel larger values.
  for (const double power : {0.0, 0.25, 0.5, 0.7, 0.9}) {
    std::vector<double> gains;
    for (const double peak : channels.peak)
      gains.push_back(peak > 0 ? std::min(kMostGain, std::pow(top / peak, power)) : 0);
    // The weights of an all-zero channel must not set the scale of the others.
    std::ranges::replace(gains, 0.0, std::max(1.0, std::ranges::min(gains | std::views::transform([](double gain) {
                                                                      return gain > 0 ? gain : kMostGain;
                                                                    }))));
    double noise = 0;
    for (const auto [reader, own] : std::views::zip(site.readers, weights))
      noise += noise_to_signal(*reader, own, channels, gains);
    if (power == 0) {
      least = noise * (site.source != nullptr ? kNoiseRatioToFold : kNoiseRatioToAddMul);
    } else if (noise < least) {
      least = noise;
      best = gains;
    }
  }
  return best;
}

}  // namespace

Gains choose_gains(std::span<const Layer> layers, const ChannelsOf& channels) {
  const std::vector<Site> sites = sites_in(layers);
  std::vector<std::vector<double>> found(sites.size());
  parallel_for(std::ssize(sites), 1, [&](int64_t i, int64_t /*end*/) {
    if (const Channels& own = channels.at(sites[i].readers[0]->node->label); !own.peak.empty())
      found[i] = best_gains(sites[i], own);
  });
  Gains gains;
  for (const auto& [site, own] : std::views::zip(sites, found)) {
    for (const Layer* reader : site.readers) {
      if (!own.empty()) gains[reader->node->label] = own;
    }
  }
  return gains;
}

Model equalized(const Model& model, std::span<const Layer> layers, const Gains& gains) {
  Editor editor(model);
  // A weight may be changed twice, and may be another node's too.
  const auto change = [&](const Layer& layer, size_t index, const std::function<void(std::vector<float>&)>& edit) {
    Node& node = editor.node(*layer.node);
    Value* old = node.inputs()[index];
    std::vector<float> values = floats_of(*old);
    edit(values);
    const Tensor changed = tensor_from(values, old->constant()->dims());
    if (old->is_weight() && sole_reader(*old) != nullptr) {
      old->weight = {changed};
    } else {
      Graph::set_input(node, index, editor.weight(old->name + "_equalized", changed));
    }
  };
  for (const Site& site : sites_in(layers)) {
    const auto found = gains.find(site.readers[0]->node->label);
    if (found == gains.end() || std::ssize(found->second) != site.readers[0]->inputs()) continue;
    const std::vector<float> gain(std::from_range, found->second);
    for (const Layer* reader : site.readers)
      change(*reader, 1, [&](auto& w) {
        reader->for_each_weight([&](int64_t i, int64_t, int64_t input) { w[i] /= gain[input]; });
      });
    if (const Layer* source = site.source) {
      change(*source, 1, [&](auto& w) {
        source->for_each_weight([&](int64_t i, int64_t output, int64_t) { w[i] *= gain[output]; });
      });
      if (source->bias() != nullptr)
        change(*source, 2, [&](auto& b) { std::ranges::transform(b, gain, b.begin(), std::multiplies{}); });
      continue;
    }
    editor.move_to(*site.readers[0]->input);
    Value* x = editor.value(site.readers[0]->input);
    Value* factors = editor.weight(x->name + "_gains", tensor_from(gain, {std::ssize(gain)}));
    Value* even = editor.add("Mul", {x, factors}, editor.fresh(x->name + "_equalized"));
    for (const Layer* reader : site.readers) Graph::set_input(editor.node(*reader->node), 0, even);
  }
  return editor.finish();
}

}  // namespace assay::quantize
