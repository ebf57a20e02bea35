#include "assay/repair/overflow.h"

#include <algorithm>
#include <ranges>

#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"
#include "assay/repair/editor.h"
#include "assay/rewrite/marks.h"
#include "assay/tensor/statistics.h"

namespace assay::repair {
namespace {

// Where an operator overflows in one place, it counts as overflowing wherever it comes this near to the limit.
constexpr double kHeadroom = 4;

// By name, the largest finite size of each float16 tensor. The reference computes in float64, and so goes on past an
// overflow.
std::map<std::string, double> largest_halves(const Model& model, std::span<const inputs::Sample> samples) {
  std::map<std::string, double> largest;
  std::map<std::string, double> of_any_type;
  const auto watch = [&](const Value& value, const Estimate& result) {
    if (!is_numeric(result.dtype) || !result.values.is_array() || value.producer() == nullptr) return;
    const Statistics s = statistics_of(result.values);
    double size = of_any_type[value.name] = std::max(-s.min, s.max);
    // A cast does round, so its input tells how large its result would be.
    if (value.producer()->is("Cast") && s.infinities > 0) size = of_any_type[value.producer()->inputs()[0]->name];
    if (result.dtype == DType::kFloat16) largest[value.name] = std::max(largest[value.name], size);
  };
  std::vector<Finding> ignored;
  for (const inputs::Sample& sample : samples) interp::watch_reference(model, sample.load(ignored), {}, watch);
  return largest;
}

// The float32 value that a repair has cast to this one, or else a new cast.
Value* in_float32(Draft& d, Value* value) {
  const Node* cast = value->producer();
  if (cast != nullptr && cast->is("Cast") && rewrite::is_repair(*cast) && d.dtype(cast->inputs()[0]) == DType::kFloat32)
    return cast->inputs()[0];
  return d.cast(value, DType::kFloat32);
}

bool widen(Draft& d) {
  Values inputs = d.node.inputs();
  for (Value*& input : inputs) {
    if (d.dtype(input) == DType::kFloat16 && d.patch.known(input).type.is_tensor()) input = in_float32(d, input);
  }
  const bool gives_half = d.node.is("Cast") && d.dtype(d.output()) == DType::kFloat16;
  Values results = gives_half ? Values{d.cast(inputs[0], DType::kFloat32)} : d.again(inputs);
  for (auto [old, result] : std::views::zip(d.node.outputs(), results)) {
    if (old != nullptr && d.dtype(old) == DType::kFloat16) result = d.cast(result, DType::kFloat16);
  }
  return d.give(results);
}

}  // namespace

bool is_overflow_of(DType dtype, const Finding& finding) {
  return finding.rule == Rule::kOverflow && finding.cause.ends_with(text(" {}", dtype));
}

Widened widened(const Model& model, std::span<const inputs::Sample> samples, const std::set<std::string>& labels) {
  std::vector<Finding> ignored;
  Editor editor(model, samples[0].load(ignored));
  std::map<std::string, double> largest = largest_halves(editor.model(), samples);
  const double limit = highest_of(DType::kFloat16);
  const std::vector<Node*> nodes = all_nodes(*editor.model().graph);
  const auto size_of = [&](const Value* value) {
    return value != nullptr && !is_constant(*value) ? largest[value->name] : 0;
  };
  const auto is_over = [&](const Value* value) { return size_of(value) > limit; };

  std::set<std::string> overflowing;
  Widened result;
  for (const Node* node : nodes) {
    if (std::ranges::any_of(node->outputs(), is_over)) overflowing.insert(node->op_name());
    for (const Value* output : node->outputs()) result.largest = std::max(result.largest, size_of(output));
  }
  // A value that is exactly at the limit is a mask, which does not grow with the inputs.
  const auto must_be_wide = [&](const Value* value) {
    return size_of(value) * kHeadroom > limit && size_of(value) != limit &&
           overflowing.contains(value->producer()->op_name());
  };
  // An output keeps its type, so nothing stops it from overflowing.
  const auto is_stuck = [&](const Value* value) { return is_over(value) && editor.context().is_output(*value); };
  Group chosen;
  for (const Node* node : nodes) {
    const bool only_measures = node->is("Shape") || node->is("Size");
    const bool reads_wide = std::ranges::any_of(node->inputs(), must_be_wide);
    const bool is_at_fault = std::ranges::any_of(node->outputs(), must_be_wide) || labels.contains(node->label);
    const bool is_last_cast = node->is("Cast") && rewrite::is_repair(*node);
    if (!has_subgraphs(node) && !is_last_cast && !(only_measures && !reads_wide) &&
        (reads_wide || (is_at_fault && std::ranges::none_of(node->outputs(), is_stuck))))
      chosen.push_back(node);
  }
  for (const Node* node : chosen) {
    editor.apply_as_is("float32", *node, widen);
    if (node->outputs().empty()) result.nodes.push_back(node->label);
  }
  result.model = editor.finish();
  return result;
}

}  // namespace assay::repair
