#include "assay/evaluate/damage.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"

namespace assay::evaluate {
namespace {

constexpr size_t kMostDiagnosed = 16;

void diagnose_worst(std::vector<Damage>& ranked, const Alignment& aligned, engines::Engine& engine,
                    const metrics::Examples& examples, const std::vector<size_t>& worst_examples) {
  const Progress progress("looking for the causes");
  const auto worst = ranked | std::views::take(kMostDiagnosed);
  std::vector<std::string> names;
  for (const Damage& damage : worst) {
    const quantize::Substitute& copied = aligned.layers[damage.layer].copied;
    for (const auto* pairs : {&copied.inputs, &copied.outputs}) {
      for (const quantize::Counterpart& pair : *pairs) names.push_back(pair.ours->name);
    }
  }
  const Model showing = with_outputs(aligned.model, names);
  const auto session = engine.load(showing);
  for (Damage& damage : worst) {
    if (damage.diagnosis) continue;
    const size_t example = worst_examples[damage.layer];
    TensorMap values = examples.all[example].feeds();
    const std::vector<Tensor> results = session->run(values);
    for (const auto [value, tensor] : std::views::zip(showing.graph->outputs, results)) values[value->name] = tensor;
    for (Damage& each : worst) {
      if (worst_examples[each.layer] == example)
        each.diagnosis = diagnose(aligned.layers[each.layer], aligned.copy, values);
    }
  }
}

}  // namespace

size_t least_moved(const std::vector<double>& moved) { return std::ranges::min_element(moved) - moved.begin(); }

DamageRanking rank_damage(const Alignment& aligned, engines::Engine& engine, const metrics::Examples& examples,
                          const std::vector<double>& moved, const Distance& distance) {
  const size_t count = aligned.layers.size();
  if (count == 0) return {};
  quantize::GatedModel gated(aligned.model);
  for (const Layer& layer : aligned.layers) gated.add(layer.copied);
  auto session = engine.load(gated.finish());
  const size_t worst = std::ranges::max_element(moved) - moved.begin();
  DamageRanking ranking{.explained = distance(worst, session->run(gated.opening_all(examples.all[worst].feeds()))) /
                                     moved[worst]};

  std::vector<double> most(count, -1);
  std::vector<size_t> worst_examples(count, worst);
  std::pair<size_t, TensorMap> fed(SIZE_MAX, {});
  const auto measure = [&](size_t layer, size_t example) {
    if (fed.first != example) fed = {example, examples.all[example].feeds()};
    const double harm = distance(example, session->run(gated.opening(fed.second, layer)));
    if (!(harm <= most[layer])) std::tie(most[layer], worst_examples[layer]) = std::tuple(harm, example);
    return harm;
  };
  const std::vector<double> harms = quantize::harms_by_halving(count, moved, examples.all.size(), measure);
  session.reset();

  const double total = std::ranges::fold_left(harms, 0.0, std::plus{});
  for (const auto [index, layer] : std::views::enumerate(aligned.layers)) {
    const std::vector<std::string> labels = layer.labels();
    const Node* first = *std::ranges::find(layer.nodes, labels[0], &Node::label);
    if (harms[index] > 0)
      ranking.layers.push_back({static_cast<size_t>(index), labels, first->op_type, harms[index] / total});
  }
  std::ranges::stable_sort(ranking.layers, std::greater{}, &Damage::share);
  if (!ranking.layers.empty()) diagnose_worst(ranking.layers, aligned, engine, examples, worst_examples);
  return ranking;
}

}  // namespace assay::evaluate
