#include "assay/conform/case_runner.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/conform/open.h"
#include "assay/conform/recipe.h"
#include "assay/engines/descriptor.h"
#include "assay/ir/labels.h"
#include "assay/probe/probe.h"
#include "assay/tensor/elements.h"
#include "assay/verify/explain/hypotheses.h"
#include "assay/verify/localize/shrink.h"
#include "assay/verify/report/findings.h"
#include "assay/verify/report/reproducer.h"

namespace assay::conform {
namespace {

using verify::Mismatch;

constexpr int64_t kMostValuesShown = 8;
constexpr const char* kAnyGraph = "any-graph";
constexpr int64_t kUsualOpset = 14;

// Wraps the case's whole graph as a Part, the unit that `verify` judges.
verify::Part as_one_part(const Case& example) {
  const Graph& graph = *example.model.graph;
  return {{std::from_range, graph.nodes()},
          {std::from_range, graph.outputs},
          example.inputs,
          std::make_shared<Model>(example.model)};
}

// The error bars let any engine flush subnormals to zero, since few models are affected. A single IEEE 754 operation
// has one right result, so there a flush is reported.
std::optional<Mismatch> flushed_result(const verify::VerifyContext& context, const Case& example, const Tensor& got) {
  const verify::Part part = as_one_part(example);
  const Tensor right = tensor_in(example, part.outputs[0]);
  const Profile& profile = context.profile();
  if (part.nodes.size() > 1 || !is_single_step(*part.nodes[0], example.model) || !is_float(right.dtype()) ||
      profile.flushes_in(right.dtype()) || profile.storage != Profile().storage) {
    return std::nullopt;
  }
  const FloatFormat format = format_of(right.dtype());
  std::vector<double> values = numbers_of(got);
  for (auto [value, exact] : std::views::zip(values, numbers_of(right))) {
    if (value == 0 && std::abs(exact) < format.smallest_normal() && std::abs(exact) > format.smallest_normal() / 16)
      value = exact;
  }
  const Estimate expected(tensor_of(right.dtype(), right.dims(), values));
  const numerics::Comparison comparison = numerics::compare(expected, got, context.rounding(expected));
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

EdgeCase Result::edge() const {
  std::vector<Tensor> tensors = example.data;
  if (mismatch) tensors.append_range(mismatch->part.inputs | std::views::values);
  for (const EdgeCase each : {EdgeCase::kEmpty, example.plan.edge}) {
    if (std::ranges::any_of(tensors, [&](const Tensor& tensor) { return has(tensor, each); })) return each;
  }
  return EdgeCase::kOrdinary;
}

bool is_common_cause(const Explanation& explanation) {
  return explanation.kind == "flushed-subnormals" || explanation.kind == "narrowed-type" ||
         explanation.kind == kAnyGraph;
}

Result judge(const verify::VerifyContext& context, Case example, const std::vector<Tensor>& results) {
  const verify::Outcome outcome =
      verify::GroupTester(context, example.values, false).judge(as_one_part(example), results);
  Result result{.example = std::move(example), .mismatch = outcome.mismatch};
  if (outcome.is_judged && !outcome.mismatch) result.mismatch = flushed_result(context, result.example, results[0]);
  if (outcome.is_judged) result.status = result.mismatch ? Status::kWrong : Status::kRight;
  excuse_if_open(result);
  return result;
}

CaseRunner::CaseRunner(engines::Spec spec, const engines::TimeLimits& limits, Path reproducers, TakenNames& folders)
    : spec_(std::move(spec)), limits_(limits), reproducers_{std::move(reproducers), folders} {}

engines::Runner& CaseRunner::runner() {
  if (runner_) return *runner_;
  return runner_.emplace([this] { return probe::open_measured(spec_, limits_); },
                         engines::Budgets{.restarts = SIZE_MAX});
}

verify::VerifyContext CaseRunner::context_of(const Case& example) {
  return {example.model, example.model, runner(), {.spec = spec_}};
}

Result CaseRunner::examine(Case example, bool runs_twice) {
  const bool is_first = is_fresh_;
  Result result = run(std::move(example), runs_twice);
  if (is_first || result.crash.rule != Rule::kEngineCrash) return result;
  Result again = run(result.example);
  if (again.crash.rule == Rule::kNone) again.late_crash = result.crash;
  return again;
}

Result CaseRunner::run(Case example, bool runs_twice) {
  engines::RunResult outputs = runner().run(example.model, example.inputs, {.stays_loaded = runs_twice});
  const engines::RunResult next = outputs && runs_twice ? runner().run(example.model, example.inputs) : outputs;
  if (!next) outputs = next;
  is_fresh_ = !outputs && outputs.error().is_fatal();
  if (!outputs) {
    const engines::EngineFailure& failure = outputs.error().failure;
    if (!outputs.error().is_fatal()) return {std::move(example), Status::kUnsupported, failure.what()};
    if (failure.finding().severity != Severity::kError) throw engines::EngineFailure(failure);
    Mismatch mismatch{.part = as_one_part(example), .comparison = {.has_wrong_type = true}};
    mismatch.expected = Estimate(tensor_in(example, mismatch.part.outputs[0]));
    Result result{std::move(example), Status::kCrashed, "", std::move(mismatch), failure.finding()};
    excuse_if_open(result);
    return result;
  }
  const Node& last = *example.model.graph->nodes().back();
  std::string reason = runner().last_engine()->why_left_to_reference(last);
  if (outputs->nodes_on_cpu.contains(last.label)) reason = "the provider leaves it to the CPU";
  if (!std::ranges::all_of(outputs->tensors, &Tensor::operator bool))
    reason = "the engine gave no tensor for an output";
  if (!reason.empty()) return {std::move(example), Status::kUnsupported, reason};
  Result result = judge(context_of(example), example, outputs->tensors);
  result.is_wrong_next_time = result.status == Status::kRight && runs_twice && next->tensors != outputs->tensors &&
                              judge(context_of(example), example, next->tensors).fails();
  if (result.is_wrong_next_time) result.status = Status::kWrong;
  return result;
}

void CaseRunner::isolate(Result& result) {
  if (result.status != Status::kWrong || !result.mismatch || result.mismatch->part.nodes.size() == 1) return;
  const verify::VerifyContext context = context_of(result.example);
  result.mismatch = verify::shrink(verify::GroupTester(context, result.example.values, false), *result.mismatch);
  excuse_if_open(result);
}

const std::string& CaseRunner::crash_of_plain(const std::string& op, DType type, int64_t opset) {
  const auto [known, is_new] = plain_crashes_.try_emplace({op, type, opset});
  const Recipe plain{op, [](Draft& d, const std::string& name) {
                       std::vector<Value*> inputs{d.input(d.data({2, 3}))};
                       if (name == "Add") inputs.push_back(d.input(d.data({2, 3})));
                       d.node(name, inputs);
                     }};
  if (const std::optional<Case> example = is_new ? make_case(plain, {.type = type, .opset = opset}) : std::nullopt)
    known->second = examine(*example).crash.message;
  return known->second;
}

std::vector<Explanation> CaseRunner::explain_crash(const Result& result) {
  const auto crashes_alike = [&](const char* op, DType type, int64_t opset) {
    return crash_of_plain(op, type, opset) == result.crash.message;
  };
  for (const char* op : {"Transpose", "Add", "Sin", "ArgMax"}) {
    if (crashes_alike(op, DType::kFloat32, kUsualOpset)) return {};
    for (const Tensor& input : result.example.inputs | std::views::values) {
      if (input.is_array() && crashes_alike(op, input.dtype(), kUsualOpset))
        return {{kAnyGraph, text("it also crashes on a lone {} of {}", op, input.dtype())}};
    }
    if (crashes_alike(op, DType::kFloat32, result.example.plan.opset))
      return {{kAnyGraph, text("it also crashes on a lone {} in so new an opset", op)}};
  }
  return {};
}

std::vector<Explanation> CaseRunner::explain(const Result& result) {
  if (result.crash.rule == Rule::kEngineCrash && info().converts) return explain_crash(result);
  if (result.status != Status::kWrong || !result.mismatch) return {};
  return verify::find_hypotheses(context_of(result.example), *result.mismatch).fits;
}

Finding CaseRunner::report(const Result& result, const std::vector<Explanation>& before) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): each failure has one
  const Mismatch& mismatch = result.mismatch.value();
  const Group& nodes = mismatch.part.nodes;
  const std::string subject = nodes.size() == 1 ? nodes[0]->op_type : join(labels_of(nodes), " -> ");
  const EdgeCase edge = result.edge();
  const std::string where =
      text("in {}{}", result.example.plan.type, edge == EdgeCase::kOrdinary ? "" : text(", with {}", describe(edge)));
  const verify::VerifyContext context = context_of(result.example);
  Finding finding = result.crash;
  if (result.status == Status::kCrashed) {
    finding.nodes = labels_of(nodes);
    finding.explanations = before;
    finding.message = text("{} {}: {}", subject, where, finding.message);
  } else {
    verify::Hypotheses hypotheses = verify::find_hypotheses(context, mismatch);
    const auto is_coincidence = [&](const Explanation& each) {
      return !is_common_cause(each) && !std::ranges::contains(before, each.kind, &Explanation::kind);
    };
    if (std::erase_if(hypotheses.fits, is_coincidence) > 0) hypotheses.help.clear();
    finding = verify::finding_for(context, {verify::WrongResult::Scope::kFusion, mismatch}, hypotheses,
                                  verify::find_remedy(context, mismatch), "send the reproducer to the engine's makers");
    if (!mismatch.comparison.is_right())
      finding.message = text("{} is wrong {}{}", subject, where, nodes.size() > 1 ? ", when the engine fuses it" : "");
  }
  verify::write_reproducer(context, mismatch, reproducers_, steps_of(nodes)[0]->label, finding);
  finding.details.insert_range(finding.details.begin(), describe(result.example, nodes));
  return finding;
}

}  // namespace assay::conform
