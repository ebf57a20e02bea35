#include "assay/quantize/gates.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "assay/base/progress.h"
#include "assay/ir/cut_out.h"
#include "assay/tensor/elements.h"

namespace assay::quantize {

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

size_t runs_for_ranking(size_t items, size_t samples) {
  return std::clamp(3 * samples, items + (items / 4) + 24, (16 * items) + 64);
}

std::vector<double> harms_by_halving(size_t items, size_t samples, size_t runs,
                                     const std::function<double(size_t, size_t)>& measure) {
  constexpr size_t kFewestKept = 8, kShrink = 4;
  constexpr double kWorstHarm = 1e12;
  Progress progress("ranking the layers", static_cast<int64_t>(std::min(runs, items * samples)));
  std::vector<size_t> kept(std::from_range, std::views::iota(size_t{0}, items));
  std::vector<double> sums(items);
  std::vector<double> harms(items);
  for (size_t seen = 0; seen < samples && !kept.empty() && runs >= kept.size();) {
    const bool is_last = kept.size() <= kFewestKept;
    const size_t more = std::min(std::max<size_t>(runs / (is_last ? 1 : 2) / kept.size(), 1), samples - seen);
    for (const size_t sample : std::views::iota(seen, seen + more)) {
      for (const size_t item : kept) {
        const double harm = measure(item, sample);
        sums[item] += harm < kWorstHarm ? std::max(harm, 0.0) : kWorstHarm;
        progress.advance();
      }
    }
    seen += more;
    runs -= more * kept.size();
    // Samples differ in how much any harm shows, so the items that were dropped are rescaled with those that were kept.
    double before = 0;
    double after = 0;
    for (const size_t item : kept) {
      before += std::exchange(harms[item], sums[item] / static_cast<double>(seen));
      after += harms[item];
    }
    for (size_t item = 0; item < items && before > 0; ++item) {
      if (!std::ranges::contains(kept, item)) harms[item] *= std::min(after / before, 1.0);
    }
    std::ranges::stable_sort(kept, std::greater{}, [&](size_t item) { return harms[item]; });
    kept.resize(std::min({kept.size(), std::max(kept.size() / kShrink, kFewestKept), runs}));
  }
  return harms;
}

}  // namespace assay::quantize
