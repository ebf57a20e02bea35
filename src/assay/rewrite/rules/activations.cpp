#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "assay/rewrite/rule.h"

// Activations that were written out. Their steps come in many orders, so they are read as polynomials.
namespace assay::rewrite {
namespace {

constexpr int kDeepest = 6;
constexpr int kHighestPower = 3;

// From a sorted product of values to its coefficient.
using Polynomial = std::map<std::vector<Value*>, double>;

Polynomial times(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [x, p] : a) {
    for (const auto& [y, q] : b) {
      std::vector<Value*> factors;
      std::ranges::merge(x, y, std::back_inserter(factors));
      product[factors] += p * q;
    }
  }
  return product;
}

// The value as a polynomial, expanded through the Add, Mul, Div and Pow nodes that have no other consumer.
Polynomial expanded(const Patch& p, Value* value, int depth = 0) {
  if (p.constant(value).size() == 1 && p.rank(value) <= 1) return {{{}, p.uniform(value).value_or(NAN)}};
  const Node* node = value->producer();
  Polynomial itself{{{value}, 1}};
  if (node == nullptr || depth == kDeepest || node->inputs().size() != 2 ||
      p.made_by(value, node->op_type) == nullptr || (depth > 0 && !p.is_read_once(value)) ||
      !is_any_of(*node, {"Add", "Mul", "Div", "Pow"}) || std::ranges::contains(node->inputs(), nullptr)) {
    return itself;
  }
  Polynomial a = expanded(p, node->inputs()[0], depth + 1);
  const Polynomial b = expanded(p, node->inputs()[1], depth + 1);
  if (a.size() * b.size() > 4) return itself;
  if (node->is("Mul")) return times(a, b);
  if (node->is("Add")) {
    for (const auto& [factors, coefficient] : b) a[factors] += coefficient;
    return a;
  }
  if (b.size() != 1 || !b.contains({})) return itself;
  if (node->is("Div")) return times(a, {{{}, 1 / b.at({})}});
  Polynomial power = a;
  for (int exponent = 2; exponent <= kHighestPower; ++exponent) {
    power = times(power, a);
    if (b.at({}) == exponent) return power;
  }
  return itself;
}

// Constants are written with few digits, or in a narrow type. The check says whether that matters.
bool is_near(const Polynomial& a, const Polynomial& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && std::abs(x.second - y.second) <= 2e-3 * std::abs(y.second);
  });
}

// The two values of the one product of two that a polynomial has, in both orders.
std::vector<std::pair<Value*, Value*>> pairs_in(const Polynomial& polynomial) {
  for (const std::vector<Value*>& factors : polynomial | std::views::keys) {
    if (factors.size() == 2) return {{factors[0], factors[1]}, {factors[1], factors[0]}};
  }
  return {};
}

bool recognise(Patch& p, const std::string& op_type, Value* x, std::vector<Attribute> attributes = {}) {
  if (p.rank(x) == 0) return false;
  if (!p.allows(op_type, p.dtype(x)))
    return p.decline("opset {} or a target has no {} for {}", p.opset(), op_type, p.dtype(x));
  return p.replace(p.add(op_type, {x}, std::move(attributes)));
}

bool find_gelu(const Node& node, Patch& p, Sweep& /*sweep*/) {
  if (!is_float(p.dtype(node.outputs()[0]))) return false;
  const Polynomial whole = expanded(p, node.outputs()[0]);
  for (const auto& [x, t] : pairs_in(whole)) {
    const Node* erf = p.only_made_by(t, "Erf");
    const Node* curve = erf != nullptr ? erf : p.only_made_by(t, "Tanh");
    if (curve == nullptr || !is_near(whole, times({{{x}, 0.5}}, {{{}, 1}, {{t}, 1}}))) continue;
    const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Polynomial wanted = erf != nullptr ? Polynomial{{{x}, 1 / std::numbers::sqrt2}}
                                             : Polynomial{{{x}, slope}, {{x, x, x}, slope * 0.044715}};
    if (!is_near(expanded(p, input_of(*curve, 0)), wanted))
      return p.decline("the constants before {} are not those of GELU", curve->label);
    return recognise(p, "Gelu", x, {{"approximate", std::string(erf != nullptr ? "none" : "tanh")}});
  }
  return false;
}

bool find_hard_swish(const Node& node, Patch& p, Sweep& /*sweep*/) {
  if (!is_float(p.dtype(node.outputs()[0]))) return false;
  const Polynomial whole = expanded(p, node.outputs()[0]);
  for (const auto& [x, t] : pairs_in(whole)) {
    const Node* gate = p.only_made_by(t, "HardSigmoid");
    if (gate != nullptr && input_of(*gate, 0) == x && is_near(whole, times({{{x}, 1}}, {{{t}, 1}})) &&
        std::abs(attribute_or(*gate, "alpha", 0.2F) * 6 - 1) < 1e-6 && attribute_or(*gate, "beta", 0.5F) == 0.5F) {
      return recognise(p, "HardSwish", x);
    }
    const Node* clip = p.only_made_by(t, "Clip");
    if (clip != nullptr && p.uniform(input_of(*clip, 1)) == 0 && p.uniform(input_of(*clip, 2)) == 6 &&
        is_near(whole, times({{{x}, 1.0 / 6}}, {{{t}, 1}})) &&
        is_near(expanded(p, input_of(*clip, 0)), {{{}, 3}, {{x}, 1}})) {
      return recognise(p, "HardSwish", x);
    }
  }
  return false;
}

const Register kActivationsRules{
    {.name = "find-gelu",
     .doc = "Makes one node of GELU, in its erf or its tanh form. It needs opset 20.",
     .roots = {"Mul", "Div"},
     .propose = find_gelu,
     .rank = 5},
    {.name = "find-hard-swish",
     .doc = "The same for HardSwish, from opset 14.",
     .roots = {"Mul", "Div"},
     .propose = find_hard_swish,
     .rank = 5},
};

}  // namespace
}  // namespace assay::rewrite
