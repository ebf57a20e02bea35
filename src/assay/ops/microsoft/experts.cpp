#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/ops/approx.h"
#include "assay/ops/compose.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

// Mixtures of experts. Each token goes through the few experts to which the router gives its highest scores.
namespace assay::ops {
namespace {

// The places of one layer's inputs. Those that an operator lacks are 0.
struct ExpertLayer {
  size_t weights = 0, bias = 0, scales = 0, zeros = 0;
  std::string_view bits;
};

// The first layer, the second, and the one beside the first.
using ExpertLayers = std::array<ExpertLayer, 3>;
constexpr ExpertLayers kFloatLayers{{{2, 3}, {4, 5}, {6, 7}}};
constexpr ExpertLayers kQuantizedLayers{{{2, 4, 3, 11, "fc1_expert_weight_bits"},
                                         {5, 7, 6, 12, "fc2_expert_weight_bits"},
                                         {8, 10, 9, 13, "fc3_expert_weight_bits"}}};
constexpr size_t kMixingWeights = 14;

class Mixture {
 public:
  Mixture(Composer& composer, const ExpertLayers& layers) : k_(composer), c_(composer.c), layers_(layers) {
    c_.require_float(0);
    c_.require_rank(0, 2, 3);
    c_.require_rank(1, 2, 2);
    tokens_ = product(std::span(c_.shape(0)).first(c_.rank(0) - 1));
    unify(c_.shape(1)[0], tokens_, "the rows of the router and the tokens");
    for (const ExpertLayer& layer : layers) {
      if (&layer == &layers[2] && !c_.has_input(layer.weights)) continue;
      c_.require_rank(layer.weights, 3, 3);
      unify(c_.shape(layer.weights)[0], c_.shape(1)[1], "the experts of the weights and of the router");
    }
    chosen_ = c_.integer("k", 1);
    if (chosen_ < 1 || (c_.shape(1)[1].is_number() && chosen_ > c_.shape(1)[1].value()))
      invalid_model("it cannot choose {} experts", chosen_);
    if (c_.flag("use_sparse_mixer") || c_.flag("swiglu_limit_after_activation"))
      unsupported("the reference has no sparse mixer, and no limit after the activation");
    if (layers[0].scales != 0 && (c_.string("quant_type", "int") != "int" || c_.integer("weights_prepacked", 0) > 0))
      unsupported("the reference has it with integers that are in no device's own order");
  }

  void compose() {
    const Item x = Composer::reshape(k_.input(0), {tokens_, c_.shape(0).back()});
    const bool normalizes = c_.flag("normalize_routing_weights");
    if (!k_.computes() || tokens_ == 0) {
      unify(expert_on(x, 0).shape()[1], x.shape()[1], "the widths of the input and of the output");
      return k_.set_output(k_.zeros(x.dtype(), c_.shape(0)));
    }
    const Item choices = choose();
    const auto of_chosen = [&](const Item& all) { return k_("GatherElements", {all, choices}, {with("axis", 1)}); };
    Item shares = normalizes ? k_("Softmax", {of_chosen(k_.input(1))}) : of_chosen(k_("Softmax", {k_.input(1)}));
    if (c_.has_input(kMixingWeights)) {
      shares = of_chosen(k_.input(kMixingWeights));
      if (normalizes) shares = k_("Div", {shares, k_("ReduceSum", {shares, list({1})})});
    }
    // Each expert works on its own tokens, whose results are then put back in order.
    const Dims experts = integers_of(choices.estimate.values);
    std::vector<Item> results;
    Dims places(experts.size());
    for (int64_t expert = 0, done = 0; expert < c_.shape(1)[1].value(); ++expert) {
      Dims rows;
      for (const auto [i, own] : std::views::enumerate(experts)) {
        if (own != expert) continue;
        rows.push_back(i / chosen_);
        places[i] = done++;
      }
      if (!rows.empty()) results.push_back(expert_on(k_("Gather", {x, list(rows)}), expert));
    }
    const Item each = Composer::reshape(k_("Gather", {k_("Concat", results, {with("axis", 0)}), list(places)}),
                                        {tokens_, chosen_, x.shape()[1]});
    k_.set_output(
        Composer::reshape(k_("MatMul", {Composer::reshape(shares, {tokens_, 1, chosen_}), each}), c_.shape(0)));
  }

 private:
  // [tokens, k]. An engine may rank the scores after its Softmax, which can round two of them alike.
  [[nodiscard]] Item choose() const {
    const Estimate scores = k_.input(1).estimate;
    const std::vector<double> values = numbers_of(scores.values);
    const int64_t count = scores.dims()[1];
    Dims all;
    for (int64_t first = 0; first < std::ssize(values); first += count) {
      Dims order(std::from_range, std::views::iota(first, first + count));
      std::ranges::stable_sort(order, std::greater{},
                               [&](int64_t i) { return std::isnan(values[i]) ? -INFINITY : values[i]; });
      if (chosen_ < count && k_.wants_bars()) {
        const auto [last, next] = std::pair(order[chosen_ - 1], order[chosen_]);
        if (!(values[last] - values[next] >
              2e-7 + (kBar * std::sqrt(scores.variance_at(last) + scores.variance_at(next)))))
          near_tie();
      }
      for (const int64_t i : order | std::views::take(chosen_)) all.push_back(i - first);
    }
    return Item(tensor_of(DType::kInt64, {tokens_.value(), chosen_}, all));
  }

  [[nodiscard]] Item part_of(size_t input, int64_t expert) const {
    if (input == 0 || !c_.has_input(input)) return {};
    c_.require_rank(input, 1);
    return Composer::reshape(k_.slice(k_.input(input), 0, expert, expert + 1),
                             {std::from_range, c_.shape(input) | std::views::drop(1)});
  }

  [[nodiscard]] Item product_with(const Item& x, const ExpertLayer& layer, int64_t expert) const {
    const Item weights = part_of(layer.weights, expert);
    if (layer.scales == 0) return k_("Gemm", {x, weights, part_of(layer.bias, expert)}, {with("transB", 1)});
    const int64_t bits = c_.integer(layer.bits, c_.integer("expert_weight_bits", 4));
    const int64_t block = c_.integer("block_size", 0);
    // Blocks of 8 bits have no kernel that keeps the inputs in float.
    const int64_t level = c_.integer("accuracy_level", 0) == 4 || bits == 8 ? 4 : 0;
    const Dim& depth = x.shape()[1];
    const Dim& width = weights.shape()[0];
    if (!depth.is_number() || !width.is_number()) throw NotKnown();
    const bool has_blocks = block > 0 && c_.rank(layer.scales) == 3;
    if (!has_blocks && c_.has_input(layer.zeros)) unsupported("the reference has zero points only for blocks");
    return k_(
        "com.microsoft.MatMulNBits",
        {x, weights, part_of(layer.scales, expert), part_of(layer.zeros, expert), {}, part_of(layer.bias, expert)},
        {with("K", depth.value()), with("N", width.value()), with("bits", bits),
         with("block_size", has_blocks ? block : depth.value()), with("accuracy_level", has_blocks ? level : 0)});
  }

  [[nodiscard]] Item expert_on(const Item& x, int64_t expert) const {
    const std::string kind =
        c_.choice("activation_type", {"relu", "gelu", "silu", "swiglu", "identity", "relu2", "geglu"});
    const int64_t fusion = c_.integer("swiglu_fusion", 0);
    const auto number = [&](double value) { return Composer::number(x, value); };
    const double alpha = c_.number("activation_alpha", 1);
    const double beta = c_.number("activation_beta", 0);
    const double limit = c_.number("swiglu_limit", INFINITY);
    Item gate = product_with(x, layers_[0], expert);
    Item linear = c_.has_input(layers_[2].weights) ? product_with(x, layers_[2], expert) : Item();
    if (kind.ends_with("glu") && !linear) {
      const Dim half = gate.shape()[1] / 2;
      const Item pairs =
          Composer::reshape(gate, fusion == 2 ? Shape{x.shape()[0], 2, half} : Shape{x.shape()[0], half, 2});
      const auto side = [&](int64_t i) {
        return Composer::reshape(k_.slice(pairs, fusion == 2 ? 1 : 2, i, i + 1), {x.shape()[0], half});
      };
      gate = side(0);
      linear = side(1);
    }
    if (kind == "swiglu") {
      if (std::isfinite(limit))
        std::tie(gate, linear) =
            std::pair(k_("Min", {gate, number(limit)}), k_("Clip", {linear, number(-limit), number(limit)}));
      gate = k_("Mul", {gate, k_("Sigmoid", {k_("Mul", {gate, number(alpha)})})});
      linear = k_("Add", {linear, number(beta)});
    }
    if (kind.starts_with("relu")) gate = k_("Relu", {gate});
    if (kind == "relu2") gate = k_("Mul", {gate, gate});
    if (kind == "silu") gate = k_("Mul", {gate, k_("Sigmoid", {gate})});
    if (kind.starts_with("ge")) gate = k_("Gelu", {gate}, {with_text("approximate", "tanh")});
    return product_with(linear ? k_("Mul", {gate, linear}) : gate, layers_[1], expert);
  }

  Composer& k_;
  ShapeContext& c_;
  const ExpertLayers& layers_;
  Dim tokens_;
  int64_t chosen_ = 1;
};

const Register kExpertOps{
    Kind::kCompute,
    {
        composite("com.microsoft.MoE", 1, [](Composer& k) { Mixture(k, kFloatLayers).compose(); }),
        composite("com.microsoft.QMoE", 1, [](Composer& k) { Mixture(k, kQuantizedLayers).compose(); }),
    }};

}  // namespace
}  // namespace assay::ops
