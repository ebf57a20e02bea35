#include "assay/inputs/bodies.h"

#include <algorithm>
#include <ranges>

#include "assay/inputs/made_up.h"
#include "assay/interp/evaluate.h"
#include "assay/ir/cut_out.h"
#include "assay/tensor/elements.h"

namespace assay::inputs {
namespace {

constexpr double kMadeUpRounds = 3;
constexpr size_t kMostVariations = 40;

// The values as they are, with empty tensors filled, and then with one size changed wherever an axis has it. A branch
// is often guarded by a size, and does not fit the tensors that take the other one.
std::vector<std::function<Tensor(const Tensor&)>> variations_of(const Node& node, const TensorMap& values) {
  std::vector<std::function<Tensor(const Tensor&)>> variations{std::identity()};
  std::set<int64_t> sizes;
  for (const Value* value : node.dependencies()) {
    if (const auto found = values.find(value->name); found != values.end()) sizes.insert_range(found->second.dims());
  }
  if (sizes.erase(0) > 0) {
    variations.emplace_back([random = Random(0)](const Tensor& x) mutable {
      return x.size() == 0 ? random_like(x, Spread::kNormal, random) : x;
    });
  }
  for (const int64_t size : sizes | std::views::reverse) {
    for (const int64_t other : std::set{int64_t{1}, size / 2, size * 2}) {
      if (other == 0 || other == size || variations.size() == kMostVariations) continue;
      variations.emplace_back([=](Tensor x) {
        for (int64_t axis = 0; x.is_array() && axis < x.rank(); ++axis) {
          if (x.dims()[axis] == size && x.dtype() != DType::kBool) x = resized(x, axis, other);
        }
        return x;
      });
    }
  }
  return variations;
}

}  // namespace

BodyRuns run_bodies(const Model& model, const Node& node, const TensorMap& values, size_t most) {
  interp::Frame frame;
  for (const Value* value : node.dependencies()) {
    if (const auto found = values.find(value->name); found != values.end()) {
      frame.set(*value, Estimate(found->second));
    } else if (value->constant() != nullptr) {
      frame.set(*value, Estimate(*value->constant()));
    } else if (is_constant(*value) && value->producer() != nullptr) {  // strings, or a sparse tensor
      frame.set(*value, interp::evaluate(*value->producer(), frame, {model}).at(0));
    } else {
      return {};
    }
  }
  BodyRuns runs;
  const std::vector<Graph*> own = node.subgraphs();
  interp::Setting setting{model};
  setting.on_subgraph = [&](const Graph& body, const std::vector<Estimate>& inputs) {
    runs.all.insert(&body);
    if (!std::ranges::contains(own, &body)) return;
    if (runs.own.size() == most) runs.own.pop_back();
    BodyRun& run = runs.own.emplace_back(&body);
    for (const auto [input, given] : std::views::zip(body.inputs, inputs)) run.feeds[input->name] = given.rounded();
  };
  try {
    interp::evaluate(node, frame, setting);
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    runs.is_valid = error.cause() == Cause::kUnsupported;
  }
  for (BodyRun& run : runs.own) run.feeds.insert_range(values);
  return runs;
}

UntakenRuns run_untaken(const Model& model, const Node& node, const TensorMap& values, bool is_fixed) {
  // The new values of the condition, and for a Loop of the number of rounds.
  TensorMap controls;
  const auto control = [&](size_t place, const std::function<double(double)>& change) {
    const Value* input = place < node.inputs().size() ? node.inputs()[place] : nullptr;
    const auto found = input != nullptr ? values.find(input->name) : values.end();
    if (found == values.end() || !is_numeric(found->second.dtype()) || found->second.size() != 1) return;
    const Tensor& old = found->second;
    controls[input->name] = scalar_of(old.dtype(), change(number_at(old, 0))).reshaped(old.dims());
  };
  if (node.is("If")) {
    if (!is_fixed) control(0, [](double condition) { return 1 - condition; });
    if (controls.empty()) return {};
  } else if (node.is("Loop")) {
    control(0, [](double) { return kMadeUpRounds; });
    if (!is_fixed) control(1, [](double) { return 1; });
  }
  UntakenRuns best;
  for (const auto& vary : variations_of(node, values)) {
    UntakenRuns trial{.values = values};
    for (const Value* value : node.dependencies()) {
      if (const auto found = trial.values.find(value->name); found != trial.values.end())
        found->second = controls.contains(value->name) ? controls.at(value->name) : vary(found->second);
    }
    trial.runs = run_bodies(model, node, trial.values);
    if (trial.runs.is_valid && trial.runs.own.size() > best.runs.own.size()) best = std::move(trial);
    if (best.runs.own.size() >= (node.is("If") ? 1 : 2)) break;
  }
  return best;
}

std::map<std::string, bool> fixed_conditions(const Model& model, const interp::Inference& types) {
  std::map<std::string, bool> conditions;
  for (const Node* node : all_nodes(*model.graph)) {
    const size_t place = node->is("Loop") ? 1 : 0;
    if (!(node->is("If") || node->is("Loop")) || node->inputs().size() <= place) continue;
    const Tensor condition = types.known(node->inputs()[place]).elements;
    if (condition.dtype() == DType::kBool && condition.size() == 1)
      conditions[node->label] = integer_at(condition, 0) != 0;
  }
  return conditions;
}

Graph* dead_subgraph(const Node& node, bool condition) {
  if (node.is("If")) return node.subgraph(condition ? "else_branch" : "then_branch");
  return condition ? nullptr : node.subgraph("body");
}

}  // namespace assay::inputs
