#include "assay/diff/divergence.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_set>

#include "assay/base/progress.h"
#include "assay/diff/suspects.h"
#include "assay/diff/tensor_index.h"
#include "assay/inputs/made_up.h"
#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"

namespace assay::diff {
namespace {

// How close two tensors must be to match, in units of roundoff: first loosely, since a folded weight may have lost some
// digits, and then tightly, if that finds no divergence.
constexpr std::array kTolerances{256.0, 16.0};

// Up to kMostCandidates nodes past the last match are tried as the point of divergence. Up to kLookAhead nodes after
// each are computed, to see whether the models agree again.
constexpr size_t kMostCandidates = 24;
constexpr size_t kLookAhead = 16;
constexpr size_t kMostTriesPerValue = 4;
constexpr size_t kNodesPerEdit = 20;

// A value of A, and the one of B that takes its place.
using ValueMap = std::unordered_map<const Value*, const Value*>;

// B's value of the same name for each of A's, if B is A with a few edits. Else none, since numbered names may have
// moved.
ValueMap namesakes_in(const Graph& a, const Graph& b) {
  std::unordered_map<std::string_view, const Value*> named;
  for (const auto& value : b.values()) named.emplace(value->name, value.get());
  ValueMap namesakes;
  size_t others = 0;
  for (const auto& value : a.values()) {
    if (value->producer() == nullptr) continue;
    const auto found = named.find(value->name);
    const Node* maker = found != named.end() ? found->second->producer() : nullptr;
    if (maker != nullptr) namesakes[value.get()] = found->second;
    if (maker == nullptr || maker->op_type != value->producer()->op_type) ++others;
  }
  return others <= a.nodes().size() / kNodesPerEdit ? namesakes : ValueMap();
}

bool is_added_or_removed(const Change& change) {
  return change.kind == Change::Kind::kAdded || change.kind == Change::Kind::kRemoved;
}

// Runs A once, matching each of its tensors with those of B.
class DivergenceSearch {
 public:
  DivergenceSearch(const Side& a, const TensorIndex& b, const Interface& interface, const Structure& structure,
                   const Pairs& outputs, const ValueMap& hints, const ValueMap& namesakes, double units)
      : a_(a),
        b_(b),
        suspects_(*a.model.graph, structure, outputs),
        outputs_(outputs),
        namesakes_(namesakes),
        units_(units),
        has_other_count_(std::ranges::count_if(structure.changes, is_added_or_removed) > 1),
        static_(static_nodes(*a.model.graph)) {
    for (const auto& [x, y] : interface.inputs) {
      partners_[x] = y;
      if (x != nullptr) suspects_.match(*x, y, y != nullptr && x->type.dtype == y->type.dtype);
    }
    ends_.insert_range(outputs);
    const auto observe = [&](const Value& value, Estimate& result) {
      const auto hint = hints.find(&value);
      std::optional<Match> match =
          hint != hints.end() ? Match{hint->second, b.tensor(*hint->second)} : find(value, result);
      if (match) {
        partners_[&value] = match->value;
        suspects_.match(value, match->value, !match->is_transposed);
        result.values = std::move(match->tensor);
      }
      values_[&value] = result;
    };
    try {
      interp::run_reference(a.model, a.feeds, {}, observe);
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      is_whole_ = false;  // A cannot go on from B's value, which has another shape.
    }
  }

  std::optional<Divergence> first_divergence() {
    std::vector<const Value*> ends;
    std::vector<const Value*> other_ends;
    for (const auto& [x, y] : outputs_) {
      if (!is_whole_ || partners_.contains(x) || x->producer() == nullptr) continue;
      ends.push_back(x);
      other_ends.push_back(y);
    }
    if (ends.empty()) return std::nullopt;
    region_ = nearest_first(suspects_.reached_among(behind(ends)));
    const std::unordered_set<const Value*> matched(std::from_range, partners_ | std::views::values);
    for (const Node* node : nearest_first(
             nodes_behind(other_ends, [&](const Value& v) { return matched.contains(&v) || !b_.tensor(v); }))) {
      for (const Value* output : node->outputs()) {
        if (output != nullptr && b_.tensor(*output).is_array() && others_.size() < kMostCandidates)
          others_.push_back(output);
      }
    }
    // B may have dropped nodes, and go on from one of its inputs.
    for (const Node* node : region_ | std::views::take(kMostCandidates)) {
      for (const Value* input : node->dependencies()) {
        const auto partner = partners_.find(input);
        if (partner != partners_.end() && partner->second != nullptr && b_.tensor(*partner->second).is_array() &&
            !std::ranges::contains(bypasses_, partner->second))
          bypasses_.push_back(partner->second);
      }
    }
    for (const bool needs_proof : {true, false}) {
      for (const Node* node : region_ | std::views::take(kMostCandidates)) {
        for (const Value* value : node->outputs()) {
          if (const Value* other = value != nullptr ? counterpart(*value, needs_proof) : nullptr)
            return divergence_at(*value, other);
        }
      }
    }
    const auto is_there = [](const Value* value) { return value != nullptr; };
    return divergence_at(**std::ranges::find_if(region_[0]->outputs(), is_there), nullptr);
  }

 private:
  [[nodiscard]] bool may_stand_for(const Value& value, const Value& other) const {
    const auto namesake = namesakes_.find(&value);
    return namesake == namesakes_.end() || namesake->second == &other;
  }

  [[nodiscard]] std::optional<Match> find(const Value& value, const Estimate& result) const {
    if (static_.contains(value.producer())) return std::nullopt;
    const auto end = ends_.find(&value);
    // Zeros are like any other zeros, so only a name can tell which of B's they stand for.
    const bool is_blank = inputs::is_blank(result.values);
    return b_.find(result, {units_, is_dequantize(*value.producer())}, [&](const Value& other) {
      if (is_blank && end == ends_.end()) return other.name == value.name;
      return end == ends_.end() ? may_stand_for(value, other) : end->second == &other;
    });
  }

  [[nodiscard]] Group behind(std::span<const Value* const> values) const {
    return nodes_behind(values,
                        [&](const Value& v) { return partners_.contains(&v) || static_.contains(v.producer()); });
  }

  // Sorts the nodes by their longest path from a tensor that both models have.
  static Group nearest_first(Group nodes) {
    std::unordered_map<const Node*, int> depths;
    for (const Node* node : nodes) {
      int depth = 0;
      for (const Value* value : node->dependencies()) depth = std::max(depth, depths[value->producer()]);
      depths[node] = depth + 1;
    }
    std::ranges::stable_sort(nodes, {}, [&](const Node* node) { return depths[node]; });
    return nodes;
  }

  [[nodiscard]] Estimate value_of(const Value& value) const {
    if (const auto computed = values_.find(&value); computed != values_.end()) return computed->second;
    const auto fed = a_.feeds.find(value.name);
    return Estimate(fed != a_.feeds.end() ? fed->second : value.weight.tensor);
  }

  // Whether the models agree again soon, if A goes on from B's `other` in place of `value`.
  [[nodiscard]] bool reconverges(const Value& value, const Value& other) const {
    interp::Frame frame;
    std::unordered_set changed{&value};
    Estimate start = value_of(value);
    start.values = b_.tensor(other);
    frame.set(value, start);
    size_t computed = 0;
    for (const Node* node : region_) {
      const std::vector<const Value*> inputs = node->dependencies();
      if (std::ranges::none_of(inputs, [&](const Value* v) { return changed.contains(v); })) continue;
      if (++computed > kLookAhead) break;
      for (const Value* input : inputs) {
        if (!changed.contains(input)) frame.set(*input, value_of(*input));
      }
      std::vector<Estimate> results;
      try {
        results = interp::evaluate(*node, frame, {a_.model});
      } catch (const Error&) {
        return false;
      }
      for (const auto& [output, result] : std::views::zip(node->outputs(), results)) {
        if (output == nullptr) continue;
        if (result.values != value_of(*output).values &&
            b_.find(result, {units_}, [&](const Value& v) { return &v != &other && v.producer() != nullptr; }))
          return true;
        changed.insert(output);
        frame.set(*output, result);
      }
    }
    return false;
  }

  // The value of B that corresponds to `value`. With `needs_proof` the models must agree again after it; otherwise an
  // equal name or a cosine above 0.9 is enough.
  [[nodiscard]] const Value* counterpart(const Value& value, bool needs_proof) const {
    const Tensor own = value_of(value).values;
    if (!own.is_array()) return nullptr;
    if (const auto end = ends_.find(&value); end != ends_.end()) {
      return needs_proof || !b_.tensor(*end->second) ? nullptr : end->second;
    }
    std::vector<std::pair<double, const Value*>> ranked;
    for (const Value* other : others_) {
      if (is_float(b_.tensor(*other).dtype()) != is_float(own.dtype()) || !may_stand_for(value, *other)) continue;
      // Numbered names move where nodes are added.
      const bool is_namesake =
          other->name == value.name && (!has_other_count_ || b_.tensor(*other).dims() == own.dims());
      ranked.emplace_back((is_namesake ? 2 : 0) + cosine_similarity(own, b_.tensor(*other)), other);
    }
    std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.first; });
    for (const auto& [rank, other] : ranked | std::views::take(kMostTriesPerValue)) {
      if (needs_proof ? reconverges(value, *other) : rank > 0.9) return other;
    }
    const auto bypass = std::ranges::find_if(bypasses_, [&](const Value* other) {
      return needs_proof && may_stand_for(value, *other) && b_.tensor(*other).dims() == own.dims() &&
             is_float(own.dtype()) && is_float(b_.tensor(*other).dtype()) && reconverges(value, *other);
    });
    return bypass != bypasses_.end() ? *bypass : nullptr;
  }

  [[nodiscard]] Divergence divergence_at(const Value& value, const Value* other) const {
    Divergence divergence{.nodes = behind(std::array{&value}),
                          .suspects = suspects_.behind(value),
                          .value = &value,
                          .in_a = value_of(value),
                          .other = other};
    for (const Node* node : divergence.nodes) {
      for (const Value* input : node->dependencies()) {
        if (is_constant(*input) || std::ranges::contains(divergence.nodes, input->producer())) continue;
        const Tensor tensor = divergence.inputs[input->name] = value_of(*input).rounded();
        const auto partner = partners_.find(input);
        if (partner != partners_.end() && partner->second != nullptr &&
            b_.tensor(*partner->second).dims() == tensor.dims()) {
          divergence.shared[partner->second] = input->name;
        }
      }
    }
    if (other == nullptr) return divergence;
    const std::unordered_set<const Value*> matched(std::from_range, partners_ | std::views::values);
    divergence.in_b = b_.tensor(*other);
    divergence.other_nodes = nodes_behind(std::array{other}, [&](const Value& v) { return matched.contains(&v); });
    return divergence;
  }

  const Side& a_;
  const TensorIndex& b_;
  Suspects suspects_;
  const Pairs& outputs_;
  const ValueMap& namesakes_;
  ValueMap ends_;  // outputs_ as a map
  double units_;
  bool has_other_count_;  // of nodes, by more than one
  std::unordered_set<const Node*> static_;
  ValueMap partners_;
  std::unordered_map<const Value*, Estimate> values_;
  bool is_whole_ = true;
  Group region_;                        // A's nodes between the last matches and the outputs that differ
  std::vector<const Value*> bypasses_;  // B's values for those that the first nodes there read
  std::vector<const Value*> others_;    // the first of B's values there
};

}  // namespace

std::vector<Divergence> find_divergences(const Side& a, const Side& b, const Structure& structure, const Pairs& outputs,
                                         size_t most, bool is_sure) {
  const Progress progress("looking for where the models part");
  const Interface interface(*a.model.graph, *b.model.graph);
  const TensorIndex index(b.model, b.feeds);
  const ValueMap namesakes = namesakes_in(*a.model.graph, *b.model.graph);
  std::vector<Divergence> divergences;
  for (const double units : kTolerances) {
    for (ValueMap hints; divergences.size() < most;) {
      std::optional<Divergence> divergence =
          DivergenceSearch(a, index, interface, structure, outputs, hints, namesakes, units).first_divergence();
      if (!divergence) break;
      hints[divergence->value] = divergence->other;
      if (divergences.emplace_back(*std::move(divergence)).other == nullptr) break;
    }
    if (!divergences.empty() || !is_sure) break;
  }
  return divergences;
}

}  // namespace assay::diff
