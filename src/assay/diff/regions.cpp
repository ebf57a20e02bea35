#include "assay/diff/regions.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/inputs/made_up.h"
#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::diff {
namespace {

constexpr int64_t kElementsKept = 32;

// Tensors that are paired by name or by structure stand for each other if they are this close.
constexpr double kLargestDistance = 1e-3;

// How often a region grows backwards, until both models read the same values in it.
constexpr int kMostSteps = 8;

}  // namespace

SampledRun::SampledRun(const Side& side) {
  for (const Value* input : side.model.graph->required_inputs()) {
    if (side.feeds.contains(input->name)) add(*input, Estimate(side.feeds.at(input->name)));
  }
  try {
    truth_ = interp::run_reference(side.model, side.feeds, {},
                                   [&](const Value& value, const Estimate& result) { add(value, result); });
  } catch (const Error& error) {
    truth_ = std::unexpected(error);
  }
}

void SampledRun::add(const Value& value, const Estimate& estimate) {
  std::vector<double> elements;
  if (is_numeric(estimate.values.dtype())) {
    for (const int64_t i : spread_indices(estimate.values.size(), kElementsKept))
      elements.push_back(number_at(estimate.values, i));
  }
  entries_[&value] = {estimate.dtype, estimate.dims(), tensor_of(DType::kFloat64, {std::ssize(elements)}, elements),
                      inputs::is_blank(estimate.values)};
}

bool SampledRun::is_blank(const Value& value) const {
  const auto found = entries_.find(&value);
  return found != entries_.end() && found->second.is_blank;
}

std::optional<double> SampledRun::number_in(const Value& value) const {
  const auto found = entries_.find(&value);
  const Tensor* numbers = found != entries_.end() ? &found->second.elements : value.constant();
  if (numbers == nullptr || numbers->size() != 1 || !is_numeric(numbers->dtype())) return std::nullopt;
  return number_at(*numbers, 0);
}

bool SampledRun::agrees(const Value& value, const SampledRun& other_run, const Value& other) const {
  if (!entries_.contains(&value) || !other_run.entries_.contains(&other)) return false;
  const Entry& a = entries_.at(&value);
  const Entry& b = other_run.entries_.at(&other);
  return a.dtype == b.dtype && a.dims == b.dims && a.is_blank == b.is_blank &&
         (a.elements == b.elements || relative_distance(a.elements, b.elements) <= kLargestDistance);
}

bool SampledRun::differs(const Value& value, const SampledRun& other_run, const Value& other) const {
  if (!entries_.contains(&value) || !other_run.entries_.contains(&other)) return false;
  const Entry& a = entries_.at(&value);
  const Entry& b = other_run.entries_.at(&other);
  return a.dtype == b.dtype && a.dims == b.dims && !agrees(value, other_run, other);
}

Regions::Regions(const Graph& a, const Graph& b, const Structure& structure, const SampledRun& run_a,
                 const SampledRun& run_b)
    : static_(static_nodes(a)) {
  static_.insert_range(static_nodes(b));
  const Interface interface(a, b);
  for (const auto& [x, y] : interface.inputs) {
    if (x != nullptr && y != nullptr && run_a.agrees(*x, run_b, *y)) pair(*x, *y);
  }
  std::unordered_map<const Value*, const Value*> outputs(std::from_range, interface.outputs);
  std::unordered_map<std::string_view, const Value*> named;
  for (const auto& value : b.values()) named.emplace(value->name, value.get());

  const auto is_same_input = [&](const Value* x, const Value* y) {
    return x == nullptr || y == nullptr ? x == y : (is_constant(*x) && is_constant(*y)) || partner(*x) == y;
  };
  for (const Node* node : a.nodes()) {
    const auto found = structure.twins.find(node);
    const Node* twin = found != structure.twins.end() ? found->second.node : nullptr;
    const bool is_unchanged =
        twin != nullptr && found->second.is_alike && std::ranges::equal(node->inputs(), twin->inputs(), is_same_input);
    if (is_unchanged) unchanged_.insert({node, twin});
    for (const auto [index, value] : std::views::enumerate(node->outputs())) {
      if (value == nullptr || is_constant(*value)) continue;
      const Value* of_twin = twin != nullptr && index < std::ssize(twin->outputs()) ? twin->outputs()[index] : nullptr;
      const Value* output = outputs.contains(value) ? outputs.at(value) : nullptr;
      if (is_unchanged && of_twin != nullptr && (output == nullptr || output == of_twin)) {
        pair(*value, *of_twin);
        continue;
      }
      // Two blank tensors agree whatever they stand for, so only the models' outputs are paired on that.
      const Value* same_name = named.contains(value->name) ? named.at(value->name) : nullptr;
      for (const Value* other : {output, same_name, of_twin}) {
        if (other == nullptr || !run_a.agrees(*value, run_b, *other)) continue;
        if (other != output && (run_a.is_blank(*value) || partners_.contains(other))) continue;
        if (other == output) outputs_.insert(value);
        pair(*value, *other);
        if (!static_.contains(node)) ends_.push_back(value);
        break;
      }
    }
  }
}

void Regions::pair(const Value& a, const Value& b) {
  partners_[&a] = &b;
  partners_.emplace(&b, &a);
}

const Value* Regions::partner(const Value& value) const {
  const auto found = partners_.find(&value);
  return found != partners_.end() ? found->second : nullptr;
}

Group Regions::nodes_before(const Value& end) const {
  return nodes_behind(std::array{&end},
                      [&](const Value& value) { return &value != &end && partners_.contains(&value); });
}

std::optional<Region> Regions::ending_at(const Value& end) const {
  Region region{.output = {&end, partner(end)}};
  std::unordered_set passed{region.output.first, region.output.second};
  const auto is_input = [&](const Value& value) {
    return partners_.contains(&value) && !passed.contains(&value) && !static_.contains(value.producer());
  };
  for (int step = 0; step < kMostSteps; ++step) {
    region.a = nodes_behind(std::array{region.output.first}, is_input);
    region.b = nodes_behind(std::array{region.output.second}, is_input);
    std::vector<const Value*> read;
    for (const Group* nodes : {&region.a, &region.b}) {
      for (const Node* node : *nodes) {
        for (const Value* value : node->dependencies()) {
          const bool is_outside = is_input(*value) || (value->producer() == nullptr && !is_constant(*value));
          if (is_outside && !std::ranges::contains(read, value)) read.push_back(value);
        }
      }
    }
    std::vector<const Value*> lone = read;
    std::erase_if(lone, [&](const Value* value) { return std::ranges::contains(read, partner(*value)); });
    // From the models' inputs to an output, the region is all that either model does.
    const bool is_whole = outputs_.contains(&end) && std::ranges::all_of(read, [&](const Value* value) {
                            return value->producer() == nullptr && partners_.contains(value);
                          });
    if (lone.empty() || is_whole) {
      for (const Value* value : read) {
        const Value* own = &value->graph() == &end.graph() ? value : partner(*value);
        if (!std::ranges::contains(region.inputs, std::pair(own, partner(*own))))
          region.inputs.emplace_back(own, partner(*own));
      }
      return region;
    }
    for (const Value* value : lone) passed.insert({value, partner(*value)});
    const auto has_producer = [](const Value* value) { return value->producer() != nullptr; };
    if (std::ranges::any_of(lone, has_producer)) {
      std::erase_if(passed, [](const Value* value) { return value == nullptr || value->producer() == nullptr; });
    } else if (outputs_.contains(&end)) {
      for (const Value* value : partners_ | std::views::keys | std::views::filter(has_producer)) passed.insert(value);
    } else {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace assay::diff
