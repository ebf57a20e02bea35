#include "assay/conform/examiner.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/conform/open.h"
#include "assay/engines/catalogue.h"
#include "assay/ir/labels.h"
#include "assay/tensor/elements.h"
#include "assay/verify/culprit.h"
#include "assay/verify/explain.h"
#include "assay/verify/reproducer.h"

namespace assay::conform {
namespace {

using verify::Mismatch;

constexpr int64_t kMostValuesShown = 8;

// The whole of a case.
verify::Part part_of(const Case& example) {
  const Graph& graph = *example.model.graph;
  return {{std::from_range, graph.nodes()},
          {std::from_range, graph.outputs},
          example.inputs,
          std::make_shared<Model>(example.model)};
}

// The bars let any engine flush, since few models can tell. One step of IEEE 754 leaves no such room.
std::optional<Mismatch> flushed_result(const verify::Trial& trial, const Case& example, const Tensor& got) {
  const verify::Part part = part_of(example);
  const Tensor right = tensor_in(example, part.outputs[0]);
  const Profile& profile = trial.profile();
  if (part.nodes.size() > 1 || !is_single_step(*part.nodes[0], example.model) || !is_float(right.dtype()) ||
      profile.flushes || profile.storage != Profile().storage) {
    return std::nullopt;
  }
  const FloatFormat format = format_of(right.dtype());
  std::vector<double> values = numbers_of(got);
  for (auto [value, exact] : std::views::zip(values, numbers_of(right))) {
    if (value == 0 && std::abs(exact) < format.smallest_normal() && std::abs(exact) > format.smallest_normal() / 16)
      value = exact;
  }
  const Estimate expected(tensor_of(right.dtype(), right.dims(), values));
  const numerics::Comparison comparison = numerics::compare(expected, got, trial.rounding(expected));
  return comparison.is_right() ? std::nullopt : std::optional(Mismatch{part, 0, expected, got, comparison});
}

void excuse_if_open(Result& result) {
  if (!result.mismatch) return;
  const Mismatch& mismatch = *result.mismatch;
  const bool has_values = mismatch.comparison.outside > 0 && is_numeric(mismatch.got.dtype());
  const double right = has_values ? number_at(mismatch.expected.values, mismatch.comparison.worst) : 0;
  const double got = has_values ? number_at(mismatch.got, mismatch.comparison.worst) : 2;
  for (const Node* node : mismatch.part.nodes) {
    result.reason = why_open(*node, result.example, right, got);
    if (result.reason.empty()) continue;
    result.status = Status::kOpen;
    return;
  }
}

std::string text_of(const Tensor& tensor) {
  if (!tensor.is_array() || tensor.size() > kMostValuesShown || tensor.size() == 0) return tensor.type_text();
  std::vector<std::string> values;
  for (int64_t i = 0; i < tensor.size(); ++i) values.push_back(element_text(tensor, i));
  return text("{} {{{}}}", tensor.type_text(), join(values, ", "));
}

std::string text_of(const Attribute& attribute) {
  return std::visit(
      []<class T>(const T& x) -> std::string {
        if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
          return text("{}", x);
        } else if constexpr (std::is_same_v<T, Dims>) {
          return to_text(x);
        } else if constexpr (std::is_same_v<T, StoredTensor>) {
          return text_of(x.tensor);
        } else {
          return "...";
        }
      },
      attribute.content);
}

}  // namespace

std::vector<std::string> describe(const Case& example, const Group& nodes) {
  std::vector<std::string> lines;
  for (const Node* node : nodes) {
    std::vector<std::string> attributes;
    std::vector<std::string> inputs;
    for (const Attribute& attribute : node->attributes) attributes.push_back(attribute.name + "=" + text_of(attribute));
    for (const Value* input : node->inputs()) {
      if (input == nullptr || std::ranges::contains(nodes, input->producer())) {
        inputs.push_back(input == nullptr ? "none" : input->producer()->label);
      } else {
        inputs.push_back((input->is_weight() ? "constant " : "") + text_of(tensor_in(example, input)));
      }
    }
    lines.push_back(text("{}{}({})", node->label, attributes.empty() ? "" : "<" + join(attributes, ", ") + ">",
                         join(inputs, ", ")));
  }
  lines.back() += text(" in opset {}", example.plan.opset);
  return lines;
}

Edge Result::edge() const {
  std::vector<Tensor> tensors = example.data;
  if (mismatch) tensors.append_range(mismatch->part.inputs | std::views::values);
  for (const Edge each : {Edge::kEmpty, example.plan.edge}) {
    if (std::ranges::any_of(tensors, [&](const Tensor& tensor) { return has(tensor, each); })) return each;
  }
  return Edge::kOrdinary;
}

bool is_common_cause(const Explanation& explanation) {
  return explanation.kind == "flushed-subnormals" || explanation.kind == "narrowed-type";
}

Result judge(verify::Trial& trial, Case example, const std::vector<Tensor>& results) {
  const verify::Outcome outcome = verify::Prober(trial, example.values, false).judge(part_of(example), results);
  Result result{.example = std::move(example), .mismatch = outcome.mismatch};
  if (outcome.is_judged && !outcome.mismatch) result.mismatch = flushed_result(trial, result.example, results[0]);
  if (outcome.is_judged) result.status = result.mismatch ? Status::kWrong : Status::kRight;
  excuse_if_open(result);
  return result;
}

Examiner::Examiner(engines::Spec spec, const engines::TimeLimits& limits, Path reproducers, TakenNames& folders)
    : spec_(std::move(spec)), limits_(limits), reproducers_(std::move(reproducers)), folders_(folders) {}

engines::Engine& Examiner::engine() {
  is_fresh_ |= !engine_;
  if (!engine_) engine_ = engines::open(spec_, limits_);
  return *engine_;
}

verify::Trial Examiner::trial_of(const Case& example) {
  return {example.model, example.model, engine(), {.spec = spec_, .reproducers = reproducers_}, folders_};
}

Result Examiner::examine(Case example) {
  const bool is_first = !engine_ || is_fresh_;
  Result result = run(std::move(example));
  if (is_first || result.crash.rule != Rule::kEngineCrash) return result;
  Result again = run(result.example);
  if (again.crash.rule == Rule::kNone) again.late_crash = result.crash;
  return again;
}

Result Examiner::run(Case example) {
  engines::Engine& running = engine();
  is_fresh_ = false;
  std::vector<Tensor> results;
  try {
    results = running.load(example.model)->run(example.inputs);
  } catch (const engines::EngineFailure& failure) {
    if (failure.kind() == engines::EngineFailure::Kind::kRefusal)
      return {std::move(example), Status::kUnsupported, failure.what()};
    if (failure.finding().severity != Severity::kError) throw;
    engine_.reset();
    Mismatch mismatch{.part = part_of(example), .comparison = {.has_wrong_type = true}};
    mismatch.expected = Estimate(tensor_in(example, mismatch.part.outputs[0]));
    Result result{std::move(example), Status::kCrashed, "", std::move(mismatch), failure.finding()};
    excuse_if_open(result);
    return result;
  }
  std::string reason = running.why_left_to_reference(*example.model.graph->nodes().back());
  if (!std::ranges::all_of(results, &Tensor::operator bool)) reason = "the engine gave no tensor for an output";
  if (!reason.empty()) return {std::move(example), Status::kUnsupported, reason};
  verify::Trial trial = trial_of(example);
  return judge(trial, example, results);
}

void Examiner::isolate(Result& result) {
  if (result.status != Status::kWrong || !result.mismatch || result.mismatch->part.nodes.size() == 1) return;
  try {
    verify::Trial trial = trial_of(result.example);
    result.mismatch = verify::Prober(trial, result.example.values, false).shrink(*result.mismatch);
    excuse_if_open(result);
  } catch (const engines::EngineFailure&) {
    engine_.reset();
  }
}

std::vector<Explanation> Examiner::explain(const Result& result) {
  std::string help;
  if (result.status != Status::kWrong || !result.mismatch || result.mismatch->comparison.is_right()) return {};
  return verify::explain(trial_of(result.example), *result.mismatch, help);
}

Finding Examiner::report(const Result& result, const std::vector<Explanation>& before) {
  const Mismatch& mismatch =
      result.mismatch.value();  // NOLINT(bugprone-unchecked-optional-access): each failure has one
  const Group& nodes = mismatch.part.nodes;
  const std::string subject = nodes.size() == 1 ? nodes[0]->op_type : join(labels_of(nodes), " -> ");
  const Edge edge = result.edge();
  const std::string where =
      text("in {}{}", result.example.plan.type, edge == Edge::kOrdinary ? "" : text(", with {}", describe(edge)));
  Finding finding = result.crash;
  if (result.status == Status::kCrashed) {
    verify::Trial trial = trial_of(result.example);
    finding.nodes = labels_of(nodes);
    finding.message = text("{} {}: {}", subject, where, finding.message);
    verify::write_reproducer(trial, mismatch, nodes[0]->label, finding);
  } else {
    verify::Remedy remedy;
    try {
      verify::Trial trial = trial_of(result.example);
      remedy = verify::find_remedy(trial, verify::Prober(trial, result.example.values, false), mismatch);
    } catch (const engines::EngineFailure&) {
      engine_.reset();
    }
    verify::Trial trial = trial_of(result.example);
    verify::report_rewrite(trial, {mismatch, remedy}, false);
    finding = trial.findings.at(0);
    if (finding.rule != Rule::kLostPrecision)
      finding.message = text("{} is wrong {}{}", subject, where, nodes.size() > 1 ? ", when the engine fuses it" : "");
    const auto is_chance = [&](const Explanation& each) {
      return !is_common_cause(each) && !remedy.setting.meaning &&
             !std::ranges::contains(before, each.kind, &Explanation::kind);
    };
    const bool has_lost_help = std::erase_if(finding.explanations, is_chance) > 0 && finding.workaround.empty();
    if (has_lost_help || finding.help.starts_with("it was judged"))
      finding.help = "send the reproducer to the engine's makers";
  }
  finding.details.insert_range(finding.details.begin(), describe(result.example, nodes));
  return finding;
}

}  // namespace assay::conform
