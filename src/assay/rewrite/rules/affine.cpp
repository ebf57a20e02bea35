#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/ops/shapes.h"
#include "assay/rewrite/layouts.h"
#include "assay/rewrite/rule.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

// A scale and a shift for each channel, taken into the weights before them.
namespace assay::rewrite {
namespace {

using Numbers = std::vector<double>;

constexpr int kMostMoves = 4;

// y = scale·x + shift. A list of one stands for all channels.
struct Affine {
  Value* x = nullptr;
  Numbers scale{1}, shift{0};
  int64_t axis = -1;  // of the channels, from the front; -1 if there is one number for all

  [[nodiscard]] bool shifts() const {
    return std::ranges::any_of(shift, [](double value) { return value != 0; });
  }
  [[nodiscard]] bool scales() const {
    return std::ranges::any_of(scale, [](double value) { return value != 1; });
  }
};

double at(const Numbers& numbers, int64_t channel) { return numbers[numbers.size() == 1 ? 0 : channel]; }

std::optional<Affine> affine_of_norm(const Node& node, const Patch& p) {
  std::array<Numbers, 4> given;
  for (size_t i = 0; i < given.size(); ++i) {
    const Tensor tensor = p.constant(input_of(node, i + 1));
    if (tensor.rank() != 1 || (i > 0 && tensor.size() != std::ssize(given[0]))) return std::nullopt;
    given[i] = numbers_of(tensor);
  }
  if (node.outputs().size() > 1 || node.integer_or("training_mode", 0) != 0) return std::nullopt;
  Affine affine{input_of(node, 0), given[0], given[1], 1};
  for (size_t i = 0; i < given[0].size(); ++i) {
    affine.scale[i] /= std::sqrt(given[3][i] + attribute_or(node, "epsilon", 1e-5F));
    affine.shift[i] -= given[2][i] * affine.scale[i];
  }
  return affine;
}

std::optional<Affine> affine_of(const Node& node, const Patch& p) {
  if (!is_float(p.dtype(node.outputs()[0]))) return std::nullopt;
  if (node.is("BatchNormalization")) return affine_of_norm(node, p);
  const size_t side = p.constant(input_of(node, 1)) || !is_any_of(node, {"Add", "Mul"}) ? 1 : 0;
  const Tensor constant = p.constant(input_of(node, side));
  Affine affine{.x = input_of(node, 1 - side)};
  const int64_t rank = p.rank(affine.x);
  if (constant.size() == 0 || constant.rank() > rank) return std::nullopt;
  if (constant.size() > 1) {
    const auto along = std::ranges::find(constant.dims(), constant.size());
    if (along == constant.dims().end()) return std::nullopt;
    affine.axis = rank - (constant.dims().end() - along);
    if (p.shape(affine.x).value_or(Shape{}).at(affine.axis) != constant.size()) return std::nullopt;
  }
  Numbers numbers = numbers_of(constant);
  for (double& number : numbers) {
    if (node.is("Sub")) number = -number;
    if (node.is("Div")) number = 1 / number;
  }
  (is_any_of(node, {"Add", "Sub"}) ? affine.shift : affine.scale) = numbers;
  return affine;
}

class AffineFolder {
 public:
  explicit AffineFolder(Patch& p) : p_(p) {}

  // Folds `affine` into the weights upstream, and returns the resulting value. Null if that cannot be done.
  Value* fold(const Affine& affine, int moves = 0) {
    const Node* node = affine.x->producer();
    if (node == nullptr || p_.made_by(affine.x, node->op_type) == nullptr) return nullptr;
    const bool is_weighted =
        is_any_of(*node, {"Conv", "ConvTranspose", "Gemm", "MatMul"}) && p_.constant(input_of(*node, 1));
    if (!p_.is_read_once(affine.x)) {
      if (is_weighted && moves == 0 && !node->is("MatMul"))
        p_.decline("other nodes read the result of {} too", node->label);
      return nullptr;
    }
    if (is_weighted) return into_weights(*node, affine);
    if (moves == kMostMoves || affine.shifts() || !affine.scales()) return nullptr;
    if (node->is("Add")) return past_bias(*node, affine, moves);
    if (affine.axis >= 0 || !(only_reshapes(*node) || node->is("Transpose"))) return nullptr;
    Affine earlier = affine;
    earlier.x = input_of(*node, 0);
    std::vector<Value*> inputs = node->inputs();
    inputs[0] = fold(earlier, moves + 1);
    return inputs[0] != nullptr ? p_.copy(*node, inputs) : nullptr;
  }

 private:
  // Null if the result would not fit its type.
  Value* weight_like(const Value* old, DType dtype, const Dims& dims, const Numbers& numbers, const std::string& stem) {
    const Tensor tensor = tensor_of(dtype, dims, numbers);
    if (is_all_finite(tensor)) return p_.weight(tensor, old != nullptr ? old->name : stem);
    p_.decline("the new weights would not be finite in {}", dtype);
    return nullptr;
  }

  Value* past_bias(const Node& add, const Affine& affine, int moves) {
    const std::optional<Affine> bias = affine_of(add, p_);
    if (!bias || (affine.axis >= 0 && bias->axis != affine.axis)) return nullptr;
    Affine earlier = affine;
    earlier.x = bias->x;
    std::vector<Value*> inputs = add.inputs();
    const size_t side = inputs[0] == bias->x ? 1 : 0;
    Numbers shift = bias->shift;
    for (const auto& [channel, number] : shift | std::views::enumerate) number *= at(affine.scale, channel);
    inputs[1 - side] = fold(earlier, moves + 1);
    if (inputs[1 - side] == nullptr) return nullptr;
    inputs[side] = weight_like(inputs[side], p_.dtype(inputs[side]), p_.constant(inputs[side]).dims(), shift, "");
    return inputs[side] != nullptr ? p_.copy(add, inputs) : nullptr;
  }

  // The weights as [outer, channels, inner], and for ConvTranspose how many groups the outer axis has.
  struct Layout {
    int64_t channels, inner, groups = 1;
  };

  static Layout layout_of(const Node& node, const Dims& dims) {
    const auto rank = std::ssize(dims);
    if (node.is("ConvTranspose")) return {dims[1], count_of(dims, 2, rank), node.integer_or("group", 1)};
    if (node.is("Conv") || node.integer_or("transB", 0) != 0) return {dims[0], count_of(dims, 1, rank)};
    return {dims.back(), 1};
  }

  Value* into_weights(const Node& node, const Affine& affine) {
    const Tensor weights = p_.constant(input_of(node, 1));
    const int64_t axis = node.is("MatMul") ? p_.rank(affine.x) - 1 : 1;
    if (weights.rank() < 2 || weights.size() == 0 || (affine.axis >= 0 && affine.axis != axis) ||
        (node.is("MatMul") && affine.shifts()))
      return nullptr;
    const auto [channels, inner, groups] = layout_of(node, weights.dims());
    const Value* old_bias = input_of(node, 2);
    const Tensor bias = p_.constant(old_bias);
    if (old_bias != nullptr &&
        (!bias || (bias.size() != 1 && (bias.size() != channels * groups || bias.dims().back() != bias.size()))))
      return nullptr;
    std::vector inputs{input_of(node, 0), input_of(node, 1), static_cast<Value*>(nullptr)};
    if (affine.scales()) {
      if (!p_.is_read_once(inputs[1]) && weights.size() > kLargestCopied) {
        p_.decline("other nodes read the weights {} too, which would then be stored twice", inputs[1]->name);
        return nullptr;
      }
      Numbers numbers = numbers_of(weights);
      const int64_t per_group = weights.size() / groups;
      for (int64_t i = 0; i < weights.size(); i += inner) {
        const double scale = at(affine.scale, i / per_group * channels + i / inner % channels);
        for (double& number : std::span(numbers).subspan(i, inner)) number *= scale;
      }
      inputs[1] = weight_like(inputs[1], weights.dtype(), weights.dims(), numbers, "");
      if (inputs[1] == nullptr) return nullptr;
    }
    if (bias || affine.shifts()) {
      const Numbers old = bias ? numbers_of(bias) : Numbers{0};
      Numbers numbers(channels * groups);
      for (const auto& [i, number] : numbers | std::views::enumerate)
        number = at(old, i) * attribute_or(node, "beta", 1.0F) * at(affine.scale, i) + at(affine.shift, i);
      inputs[2] = weight_like(old_bias, weights.dtype(), {std::ssize(numbers)}, numbers, node.label + "_bias");
      if (inputs[2] == nullptr) return nullptr;
    }
    return p_.copy(node, inputs, {{"beta"}});
  }

  static constexpr int64_t kLargestCopied = 1 << 16;

  Patch& p_;
};

bool fold_affine(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const std::optional<Affine> affine = affine_of(node, p);
  return affine && affine->x != nullptr && p.replace(AffineFolder(p).fold(*affine));
}

// Attention scales both its factors.
bool merge_scales(const Node& node, Patch& p, Sweep& /*sweep*/) {
  std::vector<Value*> inputs = node.inputs();
  double scale = 1;
  for (Value*& input : inputs) {
    const Node* product = p.only_made_by(input, "Mul");
    const std::optional<Affine> affine = product != nullptr ? affine_of(*product, p) : std::nullopt;
    // A later sweep may find weights for it.
    if (!affine || affine->axis >= 0) return false;
    scale *= affine->scale[0];
    input = affine->x;
  }
  const DType dtype = p.dtype(inputs[0]);
  // In a narrower type, each is scaled so that neither overflows.
  if (bits_of(dtype) < 32 || inputs.size() != 2) return false;
  return p.replace(p.copy(node, {p.add("Mul", {inputs[0], p.number(dtype, scale)}), inputs[1]}));
}

const Register kAffineRules{
    {.name = "fold-into-weights",
     .doc = "Takes BatchNormalization, a bias or a scale into the Conv, ConvTranspose, Gemm or MatMul before it.",
     .roots = {"BatchNormalization", "Add", "Sub", "Mul", "Div"},
     .propose = fold_affine,
     .rank = 6},
    {.name = "merge-scales",
     .doc = "Scales one factor of a MatMul in place of both.",
     .roots = {"MatMul"},
     .propose = merge_scales,
     .rank = 7},
};

}  // namespace
}  // namespace assay::rewrite
