#include "assay/quantize/gates.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "assay/base/progress.h"
#include "assay/ir/cut_out.h"
#include "assay/tensor/elements.h"

namespace assay::quantize {
namespace {

// NaN counts as the worst.
double bounded(double harm) {
  constexpr double kWorstHarm = 1e12;
  return harm < kWorstHarm ? std::max(harm, 0.0) : kWorstHarm;
}

struct Draw {
  size_t sample;
  double chance;  // that one draw gives it
  size_t count;   // of the draws up to this one, with those that gave a sample again
};

// Half of a sample's chance goes by its harm, so a range that clips on few samples is tried on those if that is where
// the harm lies. The draws are evenly spread: at 1/2, 1/4, 3/4, 1/8 and so on.
std::vector<Draw> drawn_by_harm(const std::vector<double>& harms, double mean) {
  constexpr size_t kMostDrawn = 128;
  constexpr size_t kMostParts = 1024;
  std::vector<size_t> sorted(std::from_range, std::views::iota(size_t{0}, harms.size()));
  std::ranges::stable_sort(sorted, std::greater{}, [&](size_t sample) { return harms[sample]; });
  const auto chance_of = [&](size_t sample) {
    return (1 + harms[sample] / mean) / 2 / static_cast<double>(harms.size());
  };
  std::vector<double> totals;
  totals.reserve(sorted.size());
  for (const size_t sample : sorted) totals.push_back((totals.empty() ? 0 : totals.back()) + chance_of(sample));
  std::vector<Draw> drawn;
  size_t count = 0;
  for (size_t parts = 2; parts <= kMostParts; parts *= 2) {
    for (size_t part = 1; part < parts && drawn.size() < kMostDrawn; part += 2) {
      // The first draw is a little above the middle, so that it is harmed if only one sample is.
      const double at = totals.back() * (static_cast<double>(part) - 0.25) / static_cast<double>(parts);
      const size_t sample = sorted[std::ranges::lower_bound(totals, at) - totals.begin()];
      ++count;
      if (!std::ranges::contains(drawn, sample, &Draw::sample)) drawn.push_back({sample, chance_of(sample), count});
    }
  }
  return drawn;
}

// The mean of some harms on the draws, in which each counts for the samples that it stands for.
double weighted_mean(std::span<const Draw> draws, std::span<const double> harms) {
  double sum = 0;
  double weights = 0;
  for (const auto [draw, harm] : std::views::zip(draws, harms)) {
    const double weight = 1 / std::min(1.0, draw.chance * static_cast<double>(draws[harms.size() - 1].count));
    sum += weight * harm;
    weights += weight;
  }
  return sum / weights;
}

}  // namespace

void splice(Graph& to, std::span<const Node* const> nodes, Copier& copier) {
  for (const Node* node : nodes) {
    for (const Value* input : node->dependencies()) {
      if (copier.has(input) || !is_constant(*input)) continue;
      if (input->constant() == nullptr) {
        copier.copy_node(to, *input->producer()).name.clear();
        continue;
      }
      to.weights.emplace_back(&copier.add(to, *input))->weight = {*input->constant()};
    }
    copier.copy_node(to, *node);
  }
}

Attribute cast_attribute(DType to) { return {"to", int64_t{std::to_underlying(to)}}; }

GatedModel::GatedModel(const Model& model)
    : editor_(model), gates_(editor_.graph().inputs.emplace_back(editor_.fresh("open_gates"))) {
  gates_->type = Type::tensor(DType::kBool, Shape{Dim::unknown()});
}

Value* GatedModel::cast(Value* value, DType from, DType to) {
  return from == to ? value : editor_.add("Cast", {value}, editor_.fresh(value->name + "_cast"), {cast_attribute(to)});
}

std::shared_ptr<Graph> GatedModel::passing_on(const std::vector<Value*>& values, const std::vector<DType>& types) {
  auto graph = std::make_shared<Graph>();
  graph->name = text("gate_branch_{}", branches_++);
  for (const auto [value, type] : std::views::zip(values, types)) {
    Value& output = graph->add_value(text("{}/{}", graph->name, graph->outputs.size()));
    output.type = Type::tensor(type);
    graph->outputs.push_back(editor_.add("Identity", {value}, &output));
  }
  return graph;
}

void GatedModel::add_if(Value* is_open, std::shared_ptr<Graph> open, const std::vector<Value*>& shut,
                        const std::vector<Value*>& results, const std::vector<DType>& types) {
  Node& node = *editor_
                    .add("If", {is_open}, results[0],
                         {{"then_branch", std::move(open)}, {"else_branch", passing_on(shut, types)}})
                    ->mutable_producer();
  for (size_t i = 1; i < results.size(); ++i) Graph::set_output(node, i, results[i]);
}

// Casts stay outside the branch. A CPU engine drops a pair of them that it can see, and with it the rounding.
void GatedModel::add(const Substitute& substitute) {
  const auto open = std::make_shared<Graph>();
  open->name = text("gate_{}", count_);
  Value* is_open = editor_.add("Gather", {gates_, editor_.integers({count_++})}, editor_.fresh(open->name));
  Copier copier;
  copier.prefix = open->name + "/";
  for (const auto& [ours, theirs, our_type, their_type] : substitute.inputs)
    copier.map(*theirs, cast(editor_.value(ours), our_type, their_type));
  splice(*open, substitute.nodes, copier);
  for (Node* node : open->nodes()) node->name.clear();

  std::vector<Value*> results;
  std::vector<Value*> exact;
  std::vector<Value*> narrowed;
  std::vector<DType> our_types;
  std::vector<DType> their_types;
  for (const auto& [ours, theirs, our_type, their_type] : substitute.outputs) {
    Value* result = results.emplace_back(editor_.value(ours));
    Node& producer = *result->mutable_producer();
    Graph::set_output(producer, std::ranges::find(producer.outputs(), result) - producer.outputs().begin(),
                      exact.emplace_back(editor_.fresh(result->name + "_exact")));
    narrowed.push_back(cast(exact.back(), our_type, their_type));
    open->outputs.emplace_back(copier.copy_of(theirs))->type = Type::tensor(their_type);
    our_types.push_back(our_type);
    their_types.push_back(their_type);
  }
  if (our_types == their_types) return add_if(is_open, open, exact, results, our_types);
  std::vector<Value*> chosen;
  std::vector<Value*> widened;
  for (const auto [result, our_type, their_type] : std::views::zip(results, our_types, their_types))
    widened.push_back(cast(chosen.emplace_back(editor_.fresh(result->name + "_narrow")), their_type, our_type));
  add_if(is_open, open, narrowed, chosen, their_types);
  add_if(is_open, passing_on(widened, our_types), exact, results, our_types);
}

Model GatedModel::finish() {
  // From IR version 4 on, a weight need not be an input.
  Model model = editor_.finish();
  model.ir_version = std::max<int64_t>(model.ir_version, 4);
  return model;
}

TensorMap GatedModel::opening(TensorMap feeds, size_t gate) const {
  std::vector<int64_t> flags(count_);
  flags.at(gate) = 1;
  feeds[gates_->name] = tensor_of(DType::kBool, {count_}, flags);
  return feeds;
}

TensorMap GatedModel::opening_all(TensorMap feeds) const {
  feeds[gates_->name] = tensor_of(DType::kBool, {count_}, std::vector<int64_t>(count_, 1));
  return feeds;
}

std::vector<double> harms_by_halving(size_t items, std::vector<double> together, size_t samples,
                                     const std::function<double(size_t, size_t)>& measure) {
  constexpr size_t kFewestKept = 8;
  constexpr size_t kShrink = 4;
  std::ranges::transform(together, together.begin(), bounded);
  const double mean =
      std::max(std::ranges::fold_left(together, 0.0, std::plus{}) / static_cast<double>(together.size()), 1e-300);
  const std::vector<Draw> draws = drawn_by_harm(together, mean);
  size_t runs = std::clamp(3 * samples, items + (items / 4) + 24, (16 * items) + 512);
  Progress progress("ranking the layers", static_cast<int64_t>(std::min(runs, items * draws.size())));
  std::vector<size_t> kept(std::from_range, std::views::iota(size_t{0}, items));
  std::vector<std::vector<double>> measured(items);
  std::vector<double> of_all;  // on each draw so far
  std::vector<double> harms(items);
  while (of_all.size() < draws.size() && !kept.empty()) {
    const size_t more = std::max<size_t>(runs / (kept.size() <= kFewestKept ? 1 : 2) / kept.size(), 1);
    for (const Draw& draw : draws | std::views::drop(of_all.size()) | std::views::take(more)) {
      of_all.push_back(together[draw.sample]);
      for (const size_t item : kept) {
        measured[item].push_back(bounded(measure(item, draw.sample)));
        progress.advance();
      }
      runs -= kept.size();
    }
    // An item's harm is scaled as that of all together must be, to get from these samples to the whole.
    const double here = weighted_mean(draws, of_all);
    for (const size_t item : kept) harms[item] = weighted_mean(draws, measured[item]) * (here > 0 ? mean / here : 1);
    std::ranges::stable_sort(kept, std::greater{}, [&](size_t item) { return harms[item]; });
    kept.resize(std::min({kept.size(), std::max(kept.size() / kShrink, kFewestKept), runs}));
  }
  return harms;
}

}  // namespace assay::quantize
