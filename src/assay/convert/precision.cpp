#include "assay/convert/precision.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/convert/retype.h"
#include "assay/inputs/samples.h"
#include "assay/interp/reference.h"
#include "assay/ir/copier.h"
#include "assay/ir/functions.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/float_format.h"
#include "assay/tensor/statistics.h"

namespace assay::conversion {
namespace {

using Nodes = std::set<const Node*>;

constexpr size_t kMostSamples = 16;

// Other inputs may go further than the samples do.
constexpr double kHeadroom = 2;
constexpr size_t kMostPruned = 12;

double largest_in(const Tensor& tensor) {
  const Statistics s = statistics_of(tensor);
  return std::max(-s.min, s.max);
}

class Narrower {
 public:
  Narrower(const Model& model, DType half, double budget, const inputs::Options& inputs)
      : model_(with_outputs(inline_functions(model), {})), result_{.half = half, .budget = budget} {
    std::vector<Finding> notes;
    for (const inputs::Sample& sample : inputs::find_samples(model_, inputs) | std::views::take(kMostSamples)) {
      result_.samples.push_back(sample.name);
      feeds_.push_back(sample.load(notes));
    }
  }

  Narrowed run() {
    const Progress progress("choosing precisions");
    for (TensorMap& feeds : feeds_) truths_.push_back(observed(model_, feeds));
    limit_constants();
    const interp::Inference types(model_, interp::with_named_axes(*model_.graph));
    Nodes narrow;
    for (const Node* node : model_.graph->nodes()) {
      if (!can_narrow(*node, model_, types, result_.half)) continue;
      if (overflows(*node)) {
        result_.kept.push_back({node->label, "overflow"});
      } else {
        narrow.insert(node);
      }
    }
    const auto error_without = [&](std::span<const Node* const> kept) {
      Nodes rest = narrow;
      for (const Node* node : kept) rest.erase(node);
      result_.model = with_narrow_nodes(model_, types, rest, result_.half);
      result_.nodes = std::ssize(rest);
      return result_.error = error_of(result_.model, {ops::Regime::Mode::kImitate, &profile_});
    };
    if (error_without({}) <= result_.budget) return result_;

    // The shortest list of the worst nodes that is enough, and then without those of them that turn out not to matter.
    std::vector<const Node*> kept = ranked(narrow);
    const auto is_too_few = [&](size_t count) { return error_without(std::span(kept).first(count)) > result_.budget; };
    size_t enough = 1;
    while (enough < kept.size() && is_too_few(enough)) enough *= 4;
    enough = std::min(enough, kept.size());
    const auto counts = std::views::iota(std::min(enough / 4 + 1, enough), enough);
    kept.resize(*std::ranges::partition_point(counts, is_too_few));
    for (size_t i = kept.size() <= kMostPruned && kept.size() > 1 ? kept.size() - 1 : 0; i-- > 0;) {
      std::vector<const Node*> fewer = kept;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
      if (error_without(fewer) <= result_.budget) kept = fewer;
    }
    error_without(kept);
    for (const Node* node : kept) result_.kept.push_back({node->label, "accuracy"});
    return result_;
  }

 private:
  // Notes how large each tensor gets. Random nodes draw once, and their numbers are inputs from then on.
  std::vector<Estimate> observed(const Model& model, TensorMap& feeds) {
    const TensorMap given = feeds;
    for (const auto& [name, tensor] : given) largest_[name] = std::max(largest_[name], largest_in(tensor));
    return interp::run_reference(model, given, {}, [&](const Value& value, Estimate& result) {
      if (interp::is_random(*value.producer(), model)) result = Estimate(feeds[value.name] = result.rounded());
      if (result.dtype != DType::kFloat32 || !result.values.is_array()) return;
      largest_[value.name] = std::max(largest_[value.name], largest_in(result.values));
      if (&feeds == feeds_.data()) sampled_[value.name] = sample_of(result.values);
    });
  }

  [[nodiscard]] double error_of(const Model& model, const ops::Regime& regime) {
    double worst = 0;
    const auto note = [&](const Value& value, const Estimate& result) {
      const auto truth = sampled_.find(value.name);
      if (truth == sampled_.end() || !result.values.is_array() || result.values.size() == 0) return;
      errors_.try_emplace(value.name, relative_distance(truth->second, sample_of(result.values)));
    };
    errors_.clear();
    for (const auto& [feeds, truth] : std::views::zip(feeds_, truths_)) {
      try {
        for (const auto& [expected, got] : std::views::zip(truth, interp::run_reference(model, feeds, regime, note))) {
          if (!expected.values.is_array() || !is_numeric(expected.dtype)) continue;
          worst = std::max(worst,
                           expected.dims() == got.dims() ? relative_distance(expected.values, got.values) : INFINITY);
        }
      } catch (const Error&) {
        return INFINITY;  // Rounding has changed a size.
      }
    }
    return worst;
  }

  // A mask of -1e9 works as well at -32768, and an ε of 1e-12 must not become 0.
  void limit_constants() {
    const FloatFormat format = format_of(result_.half);
    const double limit = std::exp2(std::floor(std::log2(format.largest())));
    const double tiny = format.decode(1);
    const Model before = with_outputs(model_, {});
    for (const auto& value : model_.graph->values()) {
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
    // What a mask makes large needs no room to grow.
    const std::map<std::string, double> unlimited = std::exchange(largest_, {});
    for (TensorMap& feeds : feeds_) observed(model_, feeds);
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

  // By the error that each brought about in the last run. Where it is made, and where it grows, are both to blame.
  std::vector<const Node*> ranked(const Nodes& narrow) {
    std::map<const Node*, double> blame;
    const auto error_in = [&](const Value* value) {
      return value != nullptr ? std::min(errors_[value->name], 1e3) : 0;
    };
    for (const Node* node : model_.graph->nodes() | std::views::reverse) {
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
    std::ranges::copy_if(model_.graph->nodes(), std::back_inserter(nodes),
                         [&](const Node* node) { return narrow.contains(node); });
    std::ranges::stable_sort(nodes, std::greater{}, [&](const Node* node) { return blame[node]; });
    return nodes;
  }

  Model model_;
  Narrowed result_;
  Profile profile_;
  std::vector<TensorMap> feeds_;
  std::vector<std::vector<Estimate>> truths_;
  std::map<std::string, double> largest_, errors_;
  TensorMap sampled_;
};

}  // namespace

Narrowed narrowed(const Model& model, DType half, double budget, const inputs::Options& inputs) {
  const double usual = half == DType::kFloat16 ? 0.01 : 0.05;
  return Narrower(model, half, budget > 0 ? budget : usual, inputs).run();
}

}  // namespace assay::conversion
