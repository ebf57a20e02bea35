#include "assay/verify/detect/idle_nodes.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/inputs/made_up.h"
#include "assay/inputs/trials.h"
#include "assay/interp/evaluate.h"
#include "assay/ir/cut_out.h"
#include "assay/tensor/elements.h"
#include "assay/verify/group_tester.h"

namespace assay::verify {

using inputs::is_blank;
using inputs::is_void;
using inputs::Spread;

namespace {

// The node with its quantisers, fed the integers next to the values. None unless its input has one scale.
std::optional<Part> part_on_integers(const VerifyContext& context, const Node& dequantizer, const Node& node,
                                     const Tensor& values) {
  const auto& inputs = dequantizer.inputs();
  const Tensor* scale = inputs[1]->constant();
  const Tensor* zero_point = inputs.size() > 2 && inputs[2] != nullptr ? inputs[2]->constant() : nullptr;
  if (scale == nullptr || scale->size() != 1 || zero_point == nullptr || !is_integer(zero_point->dtype()))
    return std::nullopt;
  const DType dtype = zero_point->dtype();
  std::vector<double> steps = numbers_of(values);
  for (const auto [i, step] : std::views::enumerate(steps)) {
    const double exact = std::isnan(step) ? 0 : step / number_at(*scale, 0) + number_at(*zero_point, 0);
    step = std::clamp(i % 2 == 0 ? std::floor(exact) : std::ceil(exact), lowest_of(dtype), highest_of(dtype));
  }
  Group nodes{&dequantizer, &node};
  const auto& uses = node.outputs()[0]->uses();
  if (!uses.empty() && is_quantize(*uses.front().node)) nodes.push_back(uses.front().node);
  return part_by_reference(context, nodes, {{inputs[0]->name, tensor_of(dtype, values.dims(), steps)}});
}

}  // namespace

IdleNodes::IdleNodes(const VerifyContext& context, Evidence& evidence)
    : context_(context),
      evidence_(evidence),
      data_(inputs::names_of_data(*context.model.graph, std::bind_front(&VerifyContext::declared_type, &context))) {}

std::optional<std::string> IdleNodes::exercise_if_idle(const Group& nodes, const Value& output, const TensorMap& inputs,
                                                       const Tensor& got) {
  const Node& last = *nodes.back();
  if (!data_.contains(output.name) || evidence_.is_covered(last) || interp::is_random(last, context_.model))
    return std::nullopt;
  std::vector<std::string> blank;
  std::vector<std::string> others;
  std::vector<std::string> all_floats;
  size_t data = 0;
  for (const auto& [name, tensor] : inputs) {
    if (!data_.contains(name)) continue;
    ++data;
    if (is_blank(tensor)) blank.push_back(name);
    const bool is_free = is_float(tensor.dtype()) || tensor.dtype() == DType::kBool;
    if (is_free && (tensor.size() > 1 || !std::isfinite(tensor.size() == 1 ? number_at(tensor, 0) : 0)))
      others.push_back(name);
    if (is_float(tensor.dtype())) all_floats.push_back(name);
  }
  // A move that picks nothing has shown that it picks the right places.
  const bool picks_nothing = blank.empty() && interp::only_moves(last, context_.model);
  const bool is_idle = (data > 0 && blank.size() == data) || (is_void(got) && !picks_nothing);
  // Zeros from real inputs are some evidence, but they hide a wrong weight or gain.
  const bool is_silenced = is_blank(got) && (!blank.empty() || interp::is_elementwise(last, context_.model));
  if (!is_idle && !is_silenced) return std::nullopt;

  const bool is_empty = got.size() == 0 || std::ranges::any_of(blank, [&](const std::string& name) {
                          return inputs.at(name).size() == 0;
                        });
  std::string what = is_void(got) ? "NaN" : "zeros";
  if (is_empty) what = "an empty tensor";
  const MadeUpValues made_up(evidence_, text("the inputs left only {} here", what));
  if (context_.can_cut() && (exercise(nodes, output, inputs, blank) || exercise(nodes, output, inputs, others) ||
                             (is_idle && all_floats != others && exercise(nodes, output, inputs, all_floats))))
    return std::nullopt;
  if (!is_idle) return std::nullopt;
  return text("it saw or gave only {}, on which a wrong kernel may be right too", what);
}

void IdleNodes::try_near_its_numbers(const Node& node, const interp::Frame& frame) {
  const Value* limited = inputs::limited_input(node);
  const Value* input = limited != nullptr ? limited : inputs::tried_input(node);
  if (input == nullptr || is_constant(*input) || !context_.can_cut() || !evidence_.tried.insert(node.label).second)
    return;
  const Tensor usual = frame.get(*input).rounded();
  const Tensor values =
      limited != nullptr ? inputs::values_past_limits(node, usual) : inputs::trial_values(node, usual);
  // Nodes with the same numbers run the same kernel on these values, unless the engine has another file.
  const std::string trial = text("{} {} {}", node.op_name(), values.type_text(), values.bytes().view());
  if (!values || (limited != nullptr && !context_.setup.runs_other_file && !evidence_.tried.insert(trial).second))
    return;
  const MadeUpValues made_up(evidence_, std::string(inputs::kWhyTried));
  const bool reads_integers =
      context_.engine().computes_in_integers && input->producer() != nullptr && is_dequantize(*input->producer());
  const std::optional<Part> part = reads_integers ? part_on_integers(context_, *input->producer(), node, values)
                                                  : part_by_reference(context_, {&node}, {{input->name, values}});
  const TensorMap no_taps;
  if (std::optional<Mismatch> mismatch =
          part ? GroupTester(context_, no_taps, false).test(*part).mismatch : std::nullopt)
    evidence_.add(context_, WrongResult{WrongResult::Scope::kNodes, *std::move(mismatch), WrongResult::Alone::kWrong});
}

bool IdleNodes::exercise(const Group& nodes, const Value& output, const TensorMap& inputs,
                         const std::vector<std::string>& replaced) {
  if (replaced.empty()) return false;
  Random random(0, nodes.back()->label);
  const TensorMap no_taps;
  const bool has_empty =
      std::ranges::any_of(replaced, [&](const std::string& name) { return inputs.at(name).size() == 0; });
  for (const Spread spread : {Spread::kNormal, Spread::kBelowOne, Spread::kLarge}) {
    TensorMap values = inputs;
    for (auto& [name, tensor] : values) {
      if (std::ranges::contains(replaced, name)) {
        tensor = inputs::random_like(tensor, spread, random);
      } else if (has_empty && spread == Spread::kBelowOne) {
        tensor = inputs::with_empty_sizes_filled(tensor);
      }
    }
    std::vector<Tensor> results;
    const std::optional<Part> part = part_by_reference(context_, nodes, values, &results);
    if (!part) continue;
    const Tensor& result = results.at(std::ranges::find(part->outputs, &output) - part->outputs.begin());
    const bool picks_nothing = spread == Spread::kLarge && interp::only_moves(*nodes.back(), context_.model);
    if (!picks_nothing && (spread == Spread::kLarge ? is_void(result) : is_blank(result))) continue;
    Outcome outcome = GroupTester(context_, no_taps, false).test(*part);
    if (!outcome.is_judged) continue;
    if (outcome.mismatch)
      evidence_.add(context_,
                    WrongResult{WrongResult::Scope::kNodes, *std::move(outcome.mismatch), WrongResult::Alone::kWrong});
    for (const Node* node : nodes) evidence_.exercised.insert(node->label);
    return true;
  }
  return false;
}

}  // namespace assay::verify
