#include "assay/quantize/search.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "assay/ir/cut_out.h"
#include "assay/metrics/search.h"
#include "assay/quantize/gates.h"

namespace assay::quantize {
namespace {

using metrics::kSearchMargin;

constexpr size_t kSamplesForInner = 16;

// A weight is heavy if it is more than this share of all.
constexpr double kHeavyShare = 0.25;

double bytes_of(const Layers& layers) {
  double bytes = 0;
  for (const Value* weight : std::set(std::from_range, layers | std::views::transform(&Layer::weight)))
    bytes += static_cast<double>(weight->constant()->bytes().size());
  return bytes;
}

Choice first_that_suffice(const Layers& all, std::span<const Sensitivity> ranked, Writer& writer, Judge& judge) {
  const auto choice_of = [&](const std::vector<size_t>& places) {
    Choice choice{all};
    for (const size_t place : places) std::erase(choice.quantized, choice.kept.emplace_back(ranked[place].layer));
    return choice;
  };
  // One layer at least is quantised.
  const std::vector<size_t> places(std::from_range, std::views::iota(size_t{0}, ranked.size() - 1));
  const metrics::Selection found = metrics::fewest_that_suffice(places, [&](const std::vector<size_t>& kept) {
    const Choice choice = choice_of(kept);
    return judge.accuracy_of(writer.write(choice.quantized, choice.kept), true);
  });
  Choice choice = choice_of(found.items);
  choice.accuracy = found.accuracy;
  return choice;
}

// The layer's nodes in `written`, where it alone is quantised. The writer keeps the names of their inputs and result.
Substitute quantized_form(const Layer& layer, const Model& written) {
  const Node& last = layer.bias_node != nullptr ? *layer.bias_node : *layer.node;
  const Value* result = result_of(last);
  const Value* input = layer.is_table() ? layer.node->inputs()[1] : layer.input;
  const auto same_in_written = [&](const Value* value) {
    return std::ranges::find(written.graph->values(), value->name, &Value::name)->get();
  };
  const Counterpart from{input, same_in_written(input)};
  const Counterpart to{result, same_in_written(result)};
  return {nodes_behind({&to.theirs, 1}, [&](const Value& value) { return &value == from.theirs; }),
          is_constant(*input) ? std::vector<Counterpart>() : std::vector{from},
          {to}};
}

}  // namespace

// The layers of the main graph are tried in one gated model. One in a subgraph needs a model of its own.
std::vector<Sensitivity> rank(const Layers& layers, const Model& model, Writer& writer, Judge& judge, size_t samples) {
  const std::vector<metrics::Example>& examples = judge.examples().all;
  std::vector<Sensitivity> ranked;
  Layers outer;
  GatedModel gated(model);
  for (const Layer* layer : layers) {
    const Model written = writer.write({&layer, 1});
    if (&layer->output().graph() == model.graph.get()) {
      gated.add(quantized_form(*outer.emplace_back(layer), written));
    } else {
      ranked.push_back({layer, judge.distortion_of(written, kSamplesForInner)});
    }
  }
  if (!outer.empty()) {
    const auto session = judge.engine().load(gated.finish());
    std::vector<double> together;
    for (size_t i = 0; i < std::min(examples.size(), samples); ++i)
      together.push_back(judge.squared_distortion_at(i, session->run(gated.opening_all(examples[i].feeds()))));
    const std::vector<double> harms = harms_by_halving(outer.size(), together, samples, [&](size_t gate, size_t index) {
      return judge.squared_distortion_at(index, session->run(gated.opening(examples[index].feeds(), gate)));
    });
    for (const auto [layer, harm] : std::views::zip(outer, harms)) ranked.push_back({layer, std::sqrt(harm)});
  }
  std::ranges::stable_sort(ranked, std::greater{}, &Sensitivity::distortion);
  return ranked;
}

Choice fewest_in_float(const Layers& all, std::span<const Sensitivity> ranked, Writer& writer, Judge& judge) {
  Choice fewest = first_that_suffice(all, ranked, writer, judge);
  // One heavy weight in float, such as a table of embeddings, costs more than many light ones.
  const auto is_light = [&, total = bytes_of(all)](const Layer* layer) {
    return bytes_of({layer}) <= kHeavyShare * total;
  };
  if (!fewest.accuracy.passes(kSearchMargin) || std::ranges::all_of(fewest.kept, is_light)) return fewest;
  std::vector reordered(std::from_range, ranked);
  std::ranges::stable_partition(reordered, is_light, &Sensitivity::layer);
  const Choice lighter = first_that_suffice(all, reordered, writer, judge);
  return lighter.accuracy.passes(kSearchMargin) && bytes_of(lighter.kept) < bytes_of(fewest.kept) ? lighter : fewest;
}

}  // namespace assay::quantize
