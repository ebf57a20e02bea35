#include "assay/convert/precision.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/convert/decoding.h"
#include "assay/convert/positions.h"
#include "assay/convert/retype.h"
#include "assay/interp/reference.h"
#include "assay/ir/copier.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/functions.h"
#include "assay/ir/unused.h"
#include "assay/metrics/tasks.h"
#include "assay/scenario/decoder.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/float_format.h"
#include "assay/tensor/statistics.h"

namespace assay::conversion {
namespace {

using Nodes = std::set<const Node*>;

// More samples are used only if they have shapes that the others lack.
constexpr size_t kUsualSamples = 16;

// Real inputs may give values this many times larger than the samples do.
constexpr double kHeadroom = 2;
constexpr size_t kMostPruned = 12;

// A language model's scores may be large beside the gaps between them, so its next tokens count too. This divergence,
// in nats, counts as an error of 1%. A divergence grows with the square of the error.
constexpr double kDivergenceOfOnePercent = 1e-3;

double largest_in(const Tensor& tensor) {
  const Statistics s = statistics_of(tensor);
  return std::max(-s.min, s.max);
}

// Each sample's place among those that have the same shapes.
std::vector<size_t> ranks_within_shape(std::span<const inputs::Sample> samples) {
  std::map<std::string, size_t> counts;
  std::vector<size_t> places;
  std::vector<Finding> notes;
  for (const inputs::Sample& sample : samples) {
    std::string shapes;
    for (const auto& [name, tensor] : sample.load(notes)) {
      shapes += name + tensor.type_text();
      // A flag may choose a branch.
      if (tensor.dtype() == DType::kBool && tensor.size() == 1) shapes += element_text(tensor, 0);
    }
    places.push_back(counts[shapes]++);
  }
  return places;
}

// RMS(error) / RMS(output). If the output is mostly a constant offset, the divisor is capped at ten times its standard
// deviation.
double error_between(const Tensor& truth, const Tensor& got) {
  if (truth.dtype() == DType::kNone || got.dtype() == DType::kNone) return truth.dtype() == got.dtype() ? 0 : INFINITY;
  if (truth.dims() != got.dims() || truth.size() != got.size()) return INFINITY;
  double worst = 0;
  for (const auto& [a, b] : std::views::zip(truth.items(), got.items())) worst = std::max(worst, error_between(a, b));
  if (truth.is_sequence()) return worst;
  if (!is_numeric(truth.dtype())) return truth == got ? 0 : INFINITY;
  constexpr double kLeeway = 10;
  constexpr int64_t kFewestForSpread = 8;
  const Statistics s = statistics_of(truth);
  const double times =
      s.finite >= kFewestForSpread && s.min < s.max ? std::hypot(s.mean, s.deviation) / s.deviation : 1;
  return relative_distance(truth, got) * std::max(1.0, times / kLeeway);
}

// The constant that a value is, or is transposed from. Else null.
const Value* weight_behind(const Value* value) {
  if (value != nullptr && value->producer() != nullptr && value->producer()->is("Transpose"))
    value = value->producer()->inputs()[0];
  return value != nullptr && value->constant() != nullptr ? value : nullptr;
}

// In elements.
int64_t weights_read_by(std::span<const Node* const> nodes) {
  std::set<const Value*> seen{nullptr};
  int64_t count = 0;
  for (const Value* input : nodes | std::views::transform(&Node::inputs) | std::views::join) {
    if (const Value* weight = weight_behind(input); seen.insert(weight).second) count += weight->constant()->size();
  }
  return count;
}

// Those that hold over a tenth of all elements, in the order of their first readers.
std::vector<const Value*> heavy_weights(const std::vector<Node*>& nodes) {
  std::vector<const Value*> weights;
  std::set<const Value*> seen{nullptr};
  int64_t total = 0;
  for (const Node* node : nodes) {
    for (const Value* input : node->inputs()) {
      if (const Value* weight = weight_behind(input); seen.insert(weight).second)
        total += weights.emplace_back(weight)->constant()->size();
    }
  }
  std::erase_if(weights, [&](const Value* weight) { return weight->constant()->size() * 10 <= total; });
  return weights;
}

// A detector has a head for each size of objects, and a Concat lists the candidates of all. This gives that list, or
// else the head itself.
const Value* with_other_levels(const Value* head) {
  bool is_listed = false;
  for (const Value* value = head;;) {
    auto readers = value->uses() | std::views::filter([](const Use& use) { return !use.node->is("Shape"); });
    if (std::ranges::distance(readers) != 1) return head;
    const Node& next = *readers.front().node;
    if (next.is("Concat")) return is_listed ? next.outputs()[0] : head;
    if (!next.is("Reshape") && !next.is("Transpose")) return head;
    is_listed |= next.is("Reshape");
    value = next.outputs()[0];
  }
}

class Narrower {
 public:
  Narrower(const Model& model, DType half, double budget, std::span<const inputs::Sample> samples,
           metrics::Scorer scorer, std::function<Model(const Model&)> finish)
      : model_(with_outputs(inline_functions(model), {})),
        scorer_(std::move(scorer)),
        finish_(std::move(finish)),
        result_{.half = half, .budget = budget} {
    find_decoding();
    if (metrics::is_language_model(model_))
      token_scores_ = scenario::result_among(*model_.graph, scenario::find_states(*model_.graph, {}));
    std::vector<Finding> notes;
    // The first of each shape, then the second of each, and so on.
    const std::vector<size_t> places = ranks_within_shape(samples);
    std::vector<size_t> order(std::from_range, std::views::iota(size_t{0}, samples.size()));
    std::ranges::stable_sort(order, {}, [&](size_t index) { return places[index]; });
    order.resize(std::max<size_t>(std::ranges::count(places, 0), std::min(kUsualSamples, order.size())));
    for (const size_t index : order) {
      result_.samples.push_back(samples[index].name);
      feeds_.push_back(samples[index].load(notes));
    }
    result_.unused_samples = std::ssize(samples) - std::ssize(order);
    sampled_.resize(feeds_.size());
  }

  Narrowed run() {
    const Progress progress("choosing precisions");
    for (size_t i = 0; i < feeds_.size(); ++i) truths_.push_back(observed(i));
    for (size_t i = 0; scorer_ && i < feeds_.size(); ++i) scores_.push_back(score_of(i, truths_[i]));
    limit_constants();
    nodes_ = all_nodes(*model_.graph);
    const interp::Inference types(model_, interp::with_named_axes(*model_.graph));
    const Nodes positions = position_nodes(model_, types, result_.half);
    Nodes narrow;
    for (const Node* node : nodes_) {
      if (!can_narrow(*node, model_, types, result_.half)) continue;
      if (decoding_.contains(node->label)) {
        result_.kept.push_back({node->label, "decoding"});
      } else if (!have_run_.contains(node->label)) {
        result_.kept.push_back({node->label, "untried"});
      } else if (positions.contains(node) && !node->is("Shape") && !node->is("Size")) {
        result_.kept.push_back({node->label, "positions"});
      } else if (overflows(*node)) {
        result_.kept.push_back({node->label, "overflow"});
      } else {
        narrow.insert(node);
      }
    }
    const auto error_without = [&](std::span<const Node* const> kept) {
      Nodes rest = narrow;
      for (const Node* node : kept) rest.erase(node);
      result_.model = with_narrow_nodes(model_, types, rest, result_.half);
      if (finish_) result_.model = finish_(result_.model);
      result_.nodes = std::ssize(rest);
      return result_.error = error_of(result_.model, {ops::RoundingMode::Kind::kImitate, &profile_});
    };
    if (error_without({}) <= result_.budget) return result_;
    // Each sample may take another branch.
    if (nodes_.size() > model_.graph->nodes().size()) {
      std::map<std::string, double> worst;
      for (size_t i = 0; i < feeds_.size(); ++i) {
        std::ignore = error_on(i, measured_part(result_.model), {ops::RoundingMode::Kind::kImitate, &profile_});
        for (const auto& [name, error] : errors_) worst[name] = std::max(worst[name], error);
      }
      errors_ = worst;
    }

    // Find the shortest prefix of the ranked nodes that meets the budget, then drop those of them that do not matter.
    const auto shortest_prefix = [&](std::vector<const Node*> order) {
      const auto is_too_few = [&](size_t count) {
        return error_without(std::span(order).first(count)) > result_.budget;
      };
      size_t enough = 1;
      while (enough < order.size() && is_too_few(enough)) enough *= 4;
      enough = std::min(enough, order.size());
      order.resize(
          *std::ranges::partition_point(std::views::iota(std::min(enough / 4 + 1, enough), enough), is_too_few));
      return order;
    };
    std::vector<const Node*> kept = shortest_prefix(ranked(narrow));
    // Where each layer magnifies the error before it, the first layers are to blame, and those have few weights.
    std::vector<const Node*> in_order;
    std::ranges::copy_if(nodes_, std::back_inserter(in_order), [&](const Node* node) { return narrow.contains(node); });
    if (weights_read_by(kept) * 10 > weights_read_by(in_order))
      kept = std::min(kept, shortest_prefix(in_order),
                      [](const auto& a, const auto& b) { return weights_read_by(a) < weights_read_by(b); });
    for (size_t i = kept.size() <= kMostPruned && kept.size() > 1 ? kept.size() - 1 : 0; i-- > 0;) {
      std::vector<const Node*> fewer = kept;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
      if (error_without(fewer) <= result_.budget) kept = fewer;
    }
    // Nodes that read a heavy weight keep it in float32, so they go together if the budget allows.
    for (const Value* weight : heavy_weights(nodes_)) {
      std::vector<const Node*> fewer = kept;
      const auto reads_it = [&](const Node* node) {
        return std::ranges::any_of(node->inputs(), [&](const Value* input) { return weight_behind(input) == weight; });
      };
      if (std::erase_if(fewer, reads_it) > 0 && error_without(fewer) <= result_.budget) kept = fewer;
    }
    error_without(kept);
    for (const Node* node : kept) result_.kept.push_back({node->label, "accuracy"});
    return result_;
  }

 private:
  // NMS turns the least error into another list of boxes, so a detector is measured on what its decoding reads.
  void find_decoding() {
    const Nodes decoding = decoding_nodes(model_);
    for (const Node* node : decoding) decoding_.insert(node->label);
    if (decoding.empty() || scorer_) return;
    const interp::Inference types(model_, interp::with_named_axes(*model_.graph));
    const auto without_data = nodes_without_data(*model_.graph);
    const auto note = [&](const Value* value) {
      const Node* from = value->producer();
      if (from != nullptr && !decoding.contains(from) && !without_data.contains(from) &&
          is_float(types.type_of(*value).dtype))
        measured_.insert(with_other_levels(value)->name);
    };
    std::ranges::for_each(model_.graph->outputs, note);
    for (const Node* node : model_.graph->nodes()) {
      if (decoding.contains(node)) std::ranges::for_each(node->dependencies(), note);
    }
  }

  [[nodiscard]] Model measured_part(const Model& model) const {
    if (measured_.empty()) return model;
    Model part = with_outputs(model, {std::from_range, measured_});
    std::erase_if(part.graph->outputs, [&](const Value* output) { return !measured_.contains(output->name); });
    std::ranges::sort(part.graph->outputs, {}, &Value::name);
    remove_dead_nodes(*part.graph);
    return part;
  }

  [[nodiscard]] double score_of(size_t sample, const std::vector<Estimate>& outputs) const {
    std::vector<NamedTensor> named;
    for (const auto [value, output] : std::views::zip(model_.graph->outputs, outputs))
      named.push_back({value->name, output.rounded()});
    const std::vector<double> scores =
        scorer_({.name = result_.samples[sample], .file = result_.samples[sample]}, named);
    return std::ranges::fold_left(scores, 0.0, std::plus{}) / static_cast<double>(scores.size());
  }

  // Notes how large each tensor gets. Random nodes draw once, and their numbers are inputs from then on.
  std::vector<Estimate> observed(size_t index) {
    TensorMap& feeds = feeds_[index];
    const TensorMap given = feeds;
    for (const auto& [name, tensor] : given) {
      if (is_float(tensor.dtype())) largest_[name] = std::max(largest_[name], largest_in(tensor));
    }
    if (!interp::draws_in(model_).empty()) {
      interp::run_reference(model_, given, {}, [&](const Value& value, Estimate& result) {
        if (interp::is_random(*value.producer(), model_)) result = Estimate(feeds[value.name] = result.rounded());
      });
    }
    return interp::watch_reference(measured_part(model_), feeds, {}, [&](const Value& value, const Estimate& result) {
      if (value.producer() != nullptr) have_run_.insert(value.producer()->label);
      if (result.dtype != DType::kFloat32 || !result.values.is_array()) return;
      largest_[value.name] = std::max(largest_[value.name], largest_in(result.values));
      sampled_[index][value.name] = sample_of(result.values);
    });
  }

  // It stops at the first sample that is over the budget, so that the nodes are ranked on that one.
  [[nodiscard]] double error_of(const Model& model, const ops::RoundingMode& rounding_mode) {
    if (scorer_) {
      double lost = 0;
      for (size_t i = 0; i < feeds_.size(); ++i) lost += error_on(i, model, rounding_mode);
      const double whole = std::abs(std::ranges::fold_left(scores_, 0.0, std::plus{}));
      return std::max(lost, 0.0) / (whole > 0 ? whole : 1);
    }
    const Model part = measured_part(model);
    double worst = 0;
    for (size_t i = 0; i < feeds_.size() && worst <= result_.budget; ++i)
      worst = std::max(worst, error_on(i, part, rounding_mode));
    return worst;
  }

  // Also notes the error of each tensor.
  [[nodiscard]] double error_on(size_t sample, const Model& model, const ops::RoundingMode& rounding_mode) {
    const auto note = [&](const Value& value, const Estimate& result) {
      const auto truth = sampled_[sample].find(value.name);
      if (truth == sampled_[sample].end() || !result.values.is_array() || result.values.size() == 0) return;
      errors_[value.name] = relative_distance(truth->second, sample_of(result.values));
    };
    errors_.clear();
    TensorMap feeds = feeds_[sample];
    for (const Value* input : model.graph->inputs) {
      if (const auto fed = feeds.find(input->name);
          fed != feeds.end() && fed->second.is_array() && input->type.dtype == result_.half)
        fed->second = convert(fed->second, result_.half);
    }
    std::vector<Estimate> outputs;
    try {
      outputs = interp::watch_reference(model, feeds, rounding_mode, note);
    } catch (const Error&) {
      return INFINITY;  // Rounding has changed a size.
    }
    if (scorer_) return scores_[sample] - score_of(sample, outputs);
    double worst = 0;
    for (const auto& [truth, got] : std::views::zip(truths_[sample], outputs))
      worst = std::max(worst, error_between(truth.values, got.values));
    if (token_scores_ && measured_.empty()) {
      const double divergence =
          metrics::mean_divergence(truths_[sample][*token_scores_].values, outputs[*token_scores_].values);
      worst = std::max(worst, 0.01 * std::sqrt(divergence / kDivergenceOfOnePercent));
    }
    return worst;
  }

  // A mask of -1e9 works as well at -32768, and an ε of 1e-12 must not become 0.
  void limit_constants() {
    const FloatFormat format = format_of(result_.half);
    const double limit = std::exp2(std::floor(std::log2(format.largest())));
    const double tiny = format.decode(1);
    const Model before = with_outputs(model_, {});
    const Nodes positions = position_nodes(model_, {model_, interp::with_named_axes(*model_.graph)}, result_.half);
    std::vector<Value*> values;
    for_each_graph(*model_.graph, [&](const Graph& graph) {
      for (const auto& value : graph.values()) values.push_back(value.get());
    });
    for (Value* value : values) {
      // A limit that changes nothing at the samples' lengths may do so at others.
      if (std::ranges::any_of(value->uses(), [&](const Use& use) {
            return positions.contains(use.node) || decoding_.contains(use.node->label);
          }))
        continue;
      const Tensor* tensor = value->constant();
      if (tensor == nullptr || tensor->dtype() != DType::kFloat32 || value->uses().empty()) continue;
      const double largest = largest_in(*tensor);
      const bool is_tiny = tensor->size() == 1 && largest > 0 && largest < tiny;
      if (largest <= format.largest() && !is_tiny) continue;
      std::vector<double> numbers = numbers_of(*tensor);
      for (double& number : numbers) {
        if (std::isfinite(number)) number = is_tiny ? std::copysign(tiny, number) : std::clamp(number, -limit, limit);
      }
      const StoredTensor limited{tensor_of(DType::kFloat32, tensor->dims(), numbers)};
      if (value->is_weight()) value->weight = limited;
      if (!value->is_weight()) value->mutable_producer()->attributes = {{"value", limited}};
      result_.limited.push_back(value->name);
    }
    if (result_.limited.empty()) return;
    if (error_of(model_, {}) > result_.budget / 10) {
      model_ = before;
      result_.limited.clear();
      return;
    }
    // A tensor that is large only because of a clamped mask cannot grow further, so it needs no headroom.
    const std::map<std::string, double> unlimited = std::exchange(largest_, {});
    for (size_t i = 0; i < feeds_.size(); ++i) observed(i);
    for (auto& [name, size] : largest_) {
      if (unlimited.contains(name) && unlimited.at(name) > size * kHeadroom) size /= kHeadroom;
    }
  }

  [[nodiscard]] bool overflows(const Node& node) {
    const double limit = format_of(result_.half).largest();
    const auto is_large = [&](const Value* value) {
      if (value == nullptr) return false;
      const Tensor* constant = value->constant();
      return constant != nullptr ? constant->dtype() == DType::kFloat32 && largest_in(*constant) > limit
                                 : largest_[value->name] * kHeadroom > limit;
    };
    const auto* fill = node.is("ConstantOfShape") && !node.attributes.empty()
                           ? std::get_if<StoredTensor>(&node.attributes[0].content)
                           : nullptr;
    return std::ranges::any_of(node.inputs(), is_large) || std::ranges::any_of(node.outputs(), is_large) ||
           (fill != nullptr && largest_in(fill->tensor) > limit);
  }

  // Ranks nodes by the squared error that each added in the last run. A node that more than doubles its inputs' error
  // shares the blame with their producers.
  std::vector<const Node*> ranked(const Nodes& narrow) {
    std::map<const Node*, double> blame;
    const auto error_in = [&](const Value* value) {
      return value != nullptr ? std::min(errors_[value->name], 1e3) : 0;
    };
    for (const Node* node : nodes_ | std::views::reverse) {
      double before = 0;
      for (const Value* input : node->inputs()) before = std::max(before, error_in(input));
      const double after = node->outputs().empty() ? 0 : error_in(node->outputs()[0]);
      blame[node] = std::max(blame[node], after * after - before * before);
      for (const Value* input : node->inputs()) {
        if (input != nullptr && after > 2 * before)
          blame[input->producer()] = std::max(blame[input->producer()], blame[node] * 0.9);
      }
    }
    std::vector<const Node*> nodes;
    std::ranges::copy_if(nodes_, std::back_inserter(nodes), [&](const Node* node) { return narrow.contains(node); });
    std::ranges::stable_sort(nodes, std::greater{}, [&](const Node* node) { return blame[node]; });
    return nodes;
  }

  Model model_;
  metrics::Scorer scorer_;
  std::function<Model(const Model&)> finish_;
  std::optional<size_t> token_scores_;  // the output of a language model that has them
  std::vector<double> scores_;          // of the float model, for each sample
  std::set<std::string> decoding_;      // the labels of a detector's nodes that stay exact
  std::set<std::string> measured_;      // the tensors that are measured in place of the outputs
  std::vector<Node*> nodes_;            // those of subgraphs too
  std::set<std::string> have_run_;      // the labels of those that some sample ran
  Narrowed result_;
  Profile profile_;
  std::vector<TensorMap> feeds_;
  std::vector<std::vector<Estimate>> truths_;
  std::map<std::string, double> largest_, errors_;
  std::vector<TensorMap> sampled_;  // some values of each tensor, for each sample
};

}  // namespace

Narrowed narrowed(const Model& model, DType half, double budget, std::span<const inputs::Sample> samples,
                  const metrics::Scorer& scorer, const std::function<Model(const Model&)>& finish) {
  const double usual = half == DType::kFloat16 ? 0.01 : 0.05;
  return Narrower(model, half, budget > 0 ? budget : usual, samples, scorer, finish).run();
}

}  // namespace assay::conversion
