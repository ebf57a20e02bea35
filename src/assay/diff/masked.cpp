#include "assay/diff/masked.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "assay/tensor/elements.h"

namespace assay::diff {
namespace {

constexpr auto kThresholds = std::to_array<std::string_view>(
    {"Clip", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min"});

// Less than this may come of folding a constant.
constexpr double kLeastMove = 1e-3;
constexpr double kNoLimit = 1e18;

const Value* first_output(const Node& node) { return node.outputs().empty() ? nullptr : node.outputs()[0]; }

// Whether both nodes hold the same values against a number, and that number differs.
bool has_moved_threshold(const Node& node, const Node& twin, const Regions& regions) {
  if (!std::ranges::contains(kThresholds, node.op_name()) || node.inputs().size() != twin.inputs().size()) return false;
  bool has_moved = false;
  for (const auto [x, y] : std::views::zip(node.inputs(), twin.inputs())) {
    if (x == nullptr || y == nullptr) continue;
    const Tensor* own = x->constant();
    const Tensor* other = y->constant();
    if (own == nullptr || other == nullptr) {
      if (regions.partner(*x) != y) return false;
    } else if (own->size() == 1 && other->size() == 1 && is_numeric(own->dtype()) && own->dtype() == other->dtype()) {
      const double before = number_at(*own, 0);
      has_moved |=
          std::abs(number_at(*other, 0) - before) > (is_float(own->dtype()) ? kLeastMove * std::abs(before) : 0);
    }
  }
  return has_moved;
}

bool have_moved(const Tensor& own, const Tensor& other) {
  if (!is_float(own.dtype()) || own.dtype() != other.dtype() || own.dims() != other.dims() || own == other)
    return false;
  for (int64_t i = 0; i < own.size(); ++i) {
    const double before = number_at(own, i);
    if (std::abs(number_at(other, i) - before) > kLeastMove * (std::abs(before) + kLeastMove)) return true;
  }
  return false;
}

Tensor floats_in(const Attribute* attribute) {
  if (attribute == nullptr) return {};
  if (const auto* one = std::get_if<float>(&attribute->content)) return scalar_of(DType::kFloat32, *one);
  if (const auto* many = std::get_if<std::vector<float>>(&attribute->content))
    return tensor_of(DType::kFloat32, {std::ssize(*many)}, std::vector<double>(std::from_range, *many));
  const auto* stored = std::get_if<StoredTensor>(&attribute->content);
  return stored != nullptr ? stored->tensor : Tensor();
}

// Whether both nodes read the same values, with other weights, another float attribute or another modulus.
bool has_other_parameters(const Node& node, const Node& twin, const Regions& regions) {
  if (node.inputs().size() != twin.inputs().size()) return false;
  bool has_moved = std::ranges::any_of(node.attributes, [&](const Attribute& attribute) {
    return have_moved(floats_in(&attribute), floats_in(twin.attribute(attribute.name)));
  });
  for (const auto [x, y] : std::views::zip(node.inputs(), twin.inputs())) {
    if (x == nullptr || y == nullptr) continue;
    if (x->constant() != nullptr && y->constant() != nullptr) {
      has_moved |= node.is("Mod") ? *x->constant() != *y->constant() : have_moved(*x->constant(), *y->constant());
    } else if (regions.partner(*x) != y) {
      return false;
    }
  }
  return has_moved;
}

// Whether a node gave its first input back as it is.
bool did_nothing(const Node& node, const SampledRun& run, size_t input = 0) {
  const Value* x = input < node.inputs().size() ? node.inputs()[input] : nullptr;
  return x != nullptr && first_output(node) != nullptr && run.agrees(*x, run, *first_output(node));
}

// Two Slices with other ends, of which neither cut anything off.
bool are_idle_slices(const Node& node, const Node& twin, const SampledRun& run_a, const SampledRun& run_b) {
  const auto are_alike = [&](const Value* x, const Value* y) {
    if (x == nullptr || y == nullptr) return true;
    return x->constant() != nullptr && y->constant() != nullptr ? *x->constant() == *y->constant()
                                                                : !run_a.differs(*x, run_b, *y);
  };
  return node.is("Slice") && did_nothing(node, run_a) && did_nothing(twin, run_b) &&
         node.inputs().size() == twin.inputs().size() && !std::ranges::equal(node.inputs(), twin.inputs(), are_alike);
}

bool clamps(const Node* node) { return node->is("Clip") || node->is("Min") || node->is("Max"); }

// Those of one model's edited nodes that limit a value which both models have, and whose limit was not reached. None if
// an edited node of the other model may set that limit in its place.
Group unreached_limits(Group edited, const Group& edited_in_other, const Regions& regions, const SampledRun& run) {
  const auto may_limit = [](const Node* node) {
    return clamps(node) || is_quantize(*node) || node->is("Where") || node->op_type.contains("Relu") ||
           node->op_type.starts_with("Hard") || node->op_type.starts_with("Fused");
  };
  if (std::ranges::any_of(edited_in_other, may_limit)) return {};
  const auto is_limit = [&](const Value* value) {
    const std::optional<double> number = value != nullptr ? run.number_in(*value) : std::nullopt;
    return number && std::abs(*number) < kNoLimit;
  };
  std::erase_if(edited, [&](const Node* node) {
    if (!clamps(node) || node->inputs().size() < 2) return true;
    const size_t place = node->inputs()[0] != nullptr && is_constant(*node->inputs()[0]) ? 1 : 0;
    std::vector<const Value*> limits(std::from_range, node->inputs());
    limits.erase(limits.begin() + static_cast<ptrdiff_t>(place));
    if (!did_nothing(*node, run, place) || std::ranges::none_of(limits, is_limit)) return true;
    const Value& limited = *node->inputs()[place];
    return limited.producer() != nullptr && regions.partner(limited) == nullptr;
  });
  return edited;
}

}  // namespace

Group masked_changes(const Graph& a, const Graph& b, const Structure& structure, const Regions& regions,
                     const SampledRun& run_a, const SampledRun& run_b) {
  Group masked;
  Group edited_in_a;
  std::unordered_set<const Node*> kept;
  for (const Node* node : a.nodes()) {
    const auto twin = structure.twins.find(node);
    const bool has_twin = twin != structure.twins.end();
    // Parameters that differ and leave the result as it is were not put to work.
    const auto shows_nothing = [&](const Value* x, const Value* y) {
      return x == nullptr || y == nullptr || (run_a.agrees(*x, run_b, *y) && !run_a.is_blank(*x));
    };
    if (has_twin && are_idle_slices(*node, *twin->second.node, run_a, run_b)) masked.push_back(node);
    if (has_twin && !twin->second.is_alike) {
      const Node& other = *twin->second.node;
      if (has_moved_threshold(*node, other, regions) ||
          (std::ranges::equal(node->outputs(), other.outputs(), shows_nothing) &&
           has_other_parameters(*node, other, regions)))
        masked.push_back(node);
    }
    if (has_twin && (twin->second.is_alike || has_subgraphs(node))) {
      kept.insert(twin->second.node);
    } else if (!node->is("Constant")) {
      edited_in_a.push_back(node);
    }
  }
  Group edited_in_b(std::from_range, b.nodes());
  std::erase_if(edited_in_b, [&](const Node* node) { return kept.contains(node) || node->is("Constant"); });

  masked.append_range(unreached_limits(edited_in_a, edited_in_b, regions, run_a));
  masked.append_range(unreached_limits(edited_in_b, edited_in_a, regions, run_b));

  // Where one node is all that was edited, no other can undo what it does differently.
  if (!masked.empty() || edited_in_a.size() != 1 || edited_in_b.size() != 1) return masked;
  const Value* own = first_output(*edited_in_a[0]);
  const Value* other = first_output(*edited_in_b[0]);
  const bool differs =
      own != nullptr && other != nullptr && own->name == other->name && run_a.differs(*own, run_b, *other);
  return differs ? edited_in_a : Group();
}

}  // namespace assay::diff
