#include "assay/verify/steps/divergence.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <unordered_set>

#include "assay/interp/evaluate.h"
#include "assay/interp/reference.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::verify {
namespace {

// A larger tensor is a weight in another form.
constexpr int64_t kLargestRecorded = 1 << 24;

// Masks would hide all else, and any very low score masks as well as another.
Tensor with_masks_as_infinity(const Tensor& tensor) {
  constexpr double kMasked = -9000;
  std::vector<double> values = numbers_of(tensor);
  for (double& value : values) value = value < kMasked ? -std::numeric_limits<double>::infinity() : value;
  return tensor_of(DType::kFloat64, tensor.dims(), values);
}

class StepTracer {
 public:
  StepTracer(const scenario::Decoder& decoder, const RunValues& step, const RunValues& prefill, int64_t tokens,
             double tolerance)
      : decoder_(decoder), step_(step), prefill_(prefill), tokens_(tokens), tolerance_(tolerance) {}

  StepDivergence trace(const Value& result) {
    StepDivergence found;
    std::unordered_map<const Value*, double> differing;
    std::vector<const Value*> open{&result};
    for (std::unordered_set seen{&result}; !open.empty();) {
      const Value* value = open.back();
      open.pop_back();
      if (state_of(value) != nullptr) found.states.push_back(value);
      if (value->producer() == nullptr || value->producer()->is("Shape")) continue;
      const std::optional<double> distance = distance_of(*value);
      if (distance && *distance <= tolerance_) continue;
      if (distance && !value->producer()->is("If")) differing[value] = *distance;
      std::ranges::copy_if(sources_of(*value), std::back_inserter(open),
                           [&](const Value* each) { return seen.insert(each).second; });
    }
    for (const Value* value : step_.order) {
      if (!differing.contains(value)) continue;
      if (found.first == nullptr) std::tie(found.first, found.distance) = std::pair(value, differing.at(value));
      // Positions and masks are built in a few nodes, of which a later one may be meant to correct the first.
      const bool builds_on =
          !is_float(step_.tensors.at(value).dtype()) && !interp::only_moves(*value->producer(), decoder_.model);
      if (value == found.first || builds_on) found.nodes.push_back(value->producer());
    }
    if (found.first != nullptr) add_writer(found);
    return found;
  }

 private:
  [[nodiscard]] const scenario::State* state_of(const Value* input) const {
    const auto found = std::ranges::find(decoder_.states, input, &scenario::State::input);
    return found != decoder_.states.end() ? &*found : nullptr;
  }

  [[nodiscard]] std::vector<const Value*> sources_of(const Value& value) const {
    const Node& node = *value.producer();
    if (!node.is("If")) return node.dependencies();
    const size_t place = std::ranges::find(node.outputs(), &value) - node.outputs().begin();
    std::vector<const Value*> taken;
    for (const Graph* branch : node.subgraphs()) {
      if (step_.tensors.contains(branch->outputs.at(place))) taken.push_back(branch->outputs[place]);
    }
    return taken;
  }

  // A merged decoder makes its prefill in another branch. A value is then right if any of that branch is like it.
  [[nodiscard]] std::optional<double> distance_of(const Value& value) const {
    const auto own = step_.tensors.find(&value);
    if (own == step_.tensors.end()) return std::nullopt;
    if (const auto same = prefill_.tensors.find(&value); same != prefill_.tensors.end())
      return distance_from_prefill(own->second, same->second, tokens_);
    std::optional<double> least;
    for (const Tensor& other : prefill_.tensors | std::views::values) {
      const auto distance = is_float(other.dtype()) == is_float(own->second.dtype())
                                ? distance_from_prefill(own->second, other, tokens_)
                                : std::nullopt;
      if (distance && (!least || *distance < *least)) least = distance;
      if (least && *least <= tolerance_) break;
    }
    return is_float(own->second.dtype()) || least == 0 ? least : std::nullopt;
  }

  // The last node that writes a state's next value.
  [[nodiscard]] const Node* writer_of(const scenario::State& state) const {
    const Value* value = state.output ? decoder_.model.graph->outputs[*state.output] : nullptr;
    while (value != nullptr && value->producer() != nullptr &&
           (value->producer()->is("Identity") || value->producer()->is("If") || value->producer()->is("Cast"))) {
      const std::vector<const Value*> sources = sources_of(*value);
      value = sources.empty() ? nullptr : sources[0];
    }
    return value != nullptr ? value->producer() : nullptr;
  }

  // Whether the step has fewer places than the prefill, on an axis with one for each token, and not just the last.
  [[nodiscard]] bool lacks_rows(const Value* value) const {
    if (!step_.tensors.contains(value) || !prefill_.tensors.contains(value)) return false;
    return std::ranges::any_of(
        std::views::zip(step_.tensors.at(value).dims(), prefill_.tensors.at(value).dims()), [&](const auto sizes) {
          return std::get<1>(sizes) == tokens_ && std::get<0>(sizes) > 1 && std::get<0>(sizes) < tokens_;
        });
  }

  // The nearest Slice before the node that cuts along the tokens, in this step or on the way to its cache.
  [[nodiscard]] const Node* cut_before(const Node& node) const {
    std::deque open{&node};
    for (std::unordered_set seen{&node}; !open.empty(); open.pop_front()) {
      const Node* each = open.front();
      if (each->is("Slice") && step_.tensors.contains(each->outputs()[0]) &&
          prefill_.tensors.contains(each->inputs()[0]) && step_.tensors.contains(each->inputs()[0])) {
        for (const auto [out, in, whole] :
             std::views::zip(step_.tensors.at(each->outputs()[0]).dims(), step_.tensors.at(each->inputs()[0]).dims(),
                             prefill_.tensors.at(each->inputs()[0]).dims())) {
          if (whole == tokens_ && out < in) return each;
        }
      }
      for (const Value* input : each->dependencies()) {
        const Node* before = state_of(input) != nullptr ? writer_of(*state_of(input)) : input->producer();
        if (before != nullptr && !before->is("Shape") && seen.insert(before).second) open.push_back(before);
      }
    }
    return nullptr;
  }

  void add_writer(StepDivergence& found) const {
    const Node& first = *found.nodes[0];
    const Node* other = nullptr;
    for (const Value* input : first.dependencies()) {
      if (state_of(input) != nullptr && writer_of(*state_of(input)) != &first) other = writer_of(*state_of(input));
    }
    if (other != nullptr) found.detail = text("it reads the cache that {} wrote", other->label);
    if (const Node* cut = std::ranges::any_of(first.dependencies(), std::bind_front(&StepTracer::lacks_rows, this))
                              ? cut_before(first)
                              : nullptr;
        cut != nullptr && cut != &first) {
      other = cut;
      found.detail = text("it lacks rows that {} has cut from the cache, and that the prefill sees", cut->label);
    }
    if (other != nullptr && !std::ranges::contains(found.nodes, other)) found.nodes.push_back(other);
  }

  const scenario::Decoder& decoder_;
  const RunValues& step_;
  const RunValues& prefill_;
  int64_t tokens_;
  double tolerance_;
};

}  // namespace

scenario::Run recording_run(RunValues& values) {
  return [&values](const Model& model, const TensorMap& feeds, std::span<const engines::Carry>) {
    values = {};
    const auto record = [&](const Value& value, const Estimate& result) {
      if (!result.values.is_array() || !is_numeric(result.dtype) || result.values.size() > kLargestRecorded) return;
      if (values.tensors.insert_or_assign(&value, result.values).second) values.order.push_back(&value);
    };
    // A float state goes from one run to the next in float64.
    const auto keep_states_exact = [&](interp::Frame& frame) {
      for (const Value* input : model.graph->inputs) {
        const auto fed = feeds.find(input->name);
        if (fed == feeds.end() || fed->second.dtype() != DType::kFloat64) continue;
        Estimate exact(fed->second);
        exact.dtype = input->type.dtype;
        frame.set(*input, std::move(exact));
      }
    };
    const auto unrounded = [](const Estimate& output) {
      return output.values.is_array() && is_float(output.dtype) ? convert(output.values, DType::kFloat64)
                                                                : output.rounded();
    };
    return std::vector(std::from_range,
                       interp::watch_reference(model, feeds, {.casts_exactly = true}, record, keep_states_exact) |
                           std::views::transform(unrounded));
  };
}

std::optional<double> distance_from_prefill(const Tensor& step, const Tensor& prefill, int64_t tokens) {
  const auto matches = [&](int64_t own, int64_t whole) { return own == whole || (whole == tokens && own < whole); };
  if (step.size() == 0 || !std::ranges::equal(step.dims(), prefill.dims(), matches)) return std::nullopt;
  // Sizes and counts differ by design.
  if (!is_float(step.dtype()) && step.rank() <= 1 && step.dims() == prefill.dims())
    return step == prefill ? std::optional(0.0) : std::nullopt;
  Tensor last = convert(prefill, unpacked(prefill.dtype()));
  for (const auto [axis, own] : std::views::enumerate(step.dims())) {
    if (own < last.dims()[axis])
      last = take_along(last, axis, Dims(std::from_range, std::views::iota(tokens - own, tokens)));
  }
  const double distance = relative_distance(with_masks_as_infinity(last), with_masks_as_infinity(step));
  return !is_float(step.dtype()) && distance > 0 ? std::max(distance, 1.0) : distance;
}

StepDivergence trace_divergence(const scenario::Decoder& decoder, const Value& result, const RunValues& step,
                                const RunValues& prefill, int64_t tokens, double tolerance) {
  return StepTracer(decoder, step, prefill, tokens, tolerance).trace(result);
}

}  // namespace assay::verify
