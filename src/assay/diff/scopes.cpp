#include "assay/diff/scopes.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "assay/diff/draws.h"
#include "assay/diff/masked.h"
#include "assay/diff/outputs.h"
#include "assay/inputs/made_up.h"
#include "assay/inputs/trials.h"
#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"

namespace assay::diff {
namespace {

using inputs::BodyRuns;
using inputs::Spread;

constexpr size_t kRoundsCompared = 2;
constexpr size_t kMostRoundsSearched = 32;
constexpr size_t kRegionNumber = SIZE_MAX;
constexpr size_t kMaskedNumber = SIZE_MAX - 1;
constexpr size_t kVoidNumber = SIZE_MAX - 2;

constexpr const char* kWhyMasked = "the models differ in it, and no sample carried that to an output";

// Gives a variable a value for as long as it lives.
template <class T>
class Temporarily {
 public:
  Temporarily(T& variable, T value) : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
  Temporarily(const Temporarily&) = delete;
  Temporarily& operator=(const Temporarily&) = delete;
  ~Temporarily() { variable_ = std::move(before_); }

 private:
  T& variable_;
  T before_;
};

TensorMap feeds_for(const Model& model, const TensorMap& values) {
  TensorMap feeds;
  for (const Value* input : model.graph->inputs) {
    if (values.contains(input->name)) feeds[input->name] = values.at(input->name);
  }
  return feeds;
}

Model body_of(const Model& model, const inputs::BodyRun& run) {
  return cut_out_body(model, *run.body, [&](const Value& value) {
    return run.feeds.contains(value.name) ? type_holding(value, run.feeds.at(value.name)) : Type();
  });
}

Model part_of(const Model& model, const Group& nodes, const std::vector<const Value*>& outputs,
              const TensorMap& values) {
  const auto type_of = [&](const Value& v) {
    return values.contains(v.name) ? type_holding(v, values.at(v.name)) : Type();
  };
  return cut_out(model, {.nodes = nodes, .outputs = outputs, .type_of = type_of});
}

// The one edited node that holds this value against its numbers, if there is just one.
const Node* only_edited_reader(const Value& value, const Regions& regions) {
  Group readers(std::from_range, value.uses() | std::views::transform(&Use::node));
  std::erase_if(readers, [&](const Node* node) {
    return inputs::tried_input(*node) != &value || regions.is_unchanged(*node) || node->outputs().empty() ||
           std::ranges::contains(node->outputs(), nullptr) || &node->outputs()[0]->graph() != &value.graph();
  });
  return readers.size() == 1 ? readers[0] : nullptr;
}

bool have_like_bodies(const Node& a, const Node& b) {
  const auto are_alike = [](const Graph* x, const Graph* y) {
    return x->inputs.size() == y->inputs.size() && x->outputs.size() == y->outputs.size();
  };
  return a.op_type == b.op_type && has_subgraphs(&a) && std::ranges::equal(a.subgraphs(), b.subgraphs(), are_alike);
}

std::map<std::string, bool> conditions_in(const Model& model, const interp::Types& inputs) {
  if (std::ranges::none_of(model.graph->nodes(), has_subgraphs)) return {};
  return inputs::fixed_conditions(model, interp::Inference(model, inputs));
}

}  // namespace

// Two models, or two parts of them, on one sample.
struct ScopeComparer::Scope {
  const Side &a, &b;
  const Structure& structure;
  bool is_whole;  // These are the models that the user gave.
  SampledRun run_a{a}, run_b{b};
  mutable std::optional<TensorMap> all_of_a, all_of_b;
  mutable std::optional<std::unordered_set<std::string_view>> data;

  // Few scopes need these, so they come from a run of their own.
  [[nodiscard]] const TensorMap& values(bool is_of_a) const {
    std::optional<TensorMap>& all = is_of_a ? all_of_a : all_of_b;
    const Side& side = is_of_a ? a : b;
    return all ? *all : all.emplace(interp::all_values(side.model, side.feeds));
  }

  [[nodiscard]] TensorMap read_by(const Node& node, bool is_of_a) const {
    TensorMap read;
    for (const Value* value : node.dependencies()) {
      const auto found = values(is_of_a).find(value->name);
      if (found != values(is_of_a).end() && !is_constant(*value)) read.insert(*found);
    }
    return read;
  }

  [[nodiscard]] BodyRuns runs_of(const Node& node, bool is_of_a, size_t most = kRoundsCompared + 1) const {
    return inputs::run_bodies((is_of_a ? a : b).model, node, read_by(node, is_of_a), most);
  }

  [[nodiscard]] bool is_handed_alike(const Value* x, const Value* y) const {
    if (x == nullptr || y == nullptr) return x == y;
    return x->constant() != nullptr && y->constant() != nullptr ? *x->constant() == *y->constant()
                                                                : run_a.agrees(*x, run_b, *y);
  }

  // Whether a blank value of A holds zeros that come from arithmetic on real values, as x - x does. That shows the
  // arithmetic to be right, while zeros from a threshold show nothing.
  [[nodiscard]] bool cancels(const Value& value) const {
    constexpr std::array kArithmetic{"Add", "Mul", "Sub", "Sum"};
    const Group blank = nodes_behind(std::array{&value}, [&](const Value& each) { return !is_idle(each); });
    const auto is_no_threshold = [&](const Node* node) {
      return std::ranges::contains(kArithmetic, node->op_type) ||
             std::ranges::any_of(node->dependencies(), [&](const Value* input) { return is_idle(*input); });
    };
    return !inputs::is_void(values(true).at(value.name)) && std::ranges::all_of(blank, is_no_threshold);
  }

  // Whether a value of A is blank, and other inputs might change that.
  [[nodiscard]] bool is_idle(const Value& value) const {
    if (!run_a.is_blank(value)) return false;
    if (data) return data->contains(value.name);
    const interp::Inference types(a.model, {});
    // The inputs of a part have the sizes of one run, and may have others in the next.
    const Type open;
    const auto type_of = [&](const Value& each) -> const Type& {
      return is_whole || each.producer() != nullptr ? types.type_of(each) : open;
    };
    return data.emplace(inputs::names_of_data(*a.model.graph, type_of)).contains(value.name);
  }
};

ScopeComparer::ScopeComparer(const Model& a, const Model& b, Collector& collector)
    : collector_(collector), fixed_in_b_(conditions_in(b, {})) {
  // B may have been made for some of the shapes that A takes, and then needs no branch for the others.
  interp::Types types;
  for (const auto& [x, y] : Interface(*a.graph, *b.graph).inputs) {
    if (x != nullptr && y != nullptr && x->type.dtype == y->type.dtype) types[x->name] = y->type;
  }
  fixed_in_a_ = conditions_in(a, types);
}

bool ScopeComparer::compare(Side a, Side b, const Structure& structure) {
  if (!share_draws(a, b, structure.changes)) return false;
  const Scope scope{a, b, structure, depth_ == 0};
  const size_t errors = collector_.errors_seen();
  compare_outputs(a, b,
                  {.structure = structure,
                   .truth_a = scope.run_a.truth(),
                   .truth_b = scope.run_b.truth(),
                   .are_of_models = depth_ == 0,
                   .report_inside = [&](const Divergence& divergence) { return report_inside(scope, divergence); }},
                  collector_);
  const bool has_failed =
      errors != collector_.errors_seen() && (collector_.has_unaccepted_error() || !scope.run_b.truth());
  if (has_failed || collector_.counts_only_errors) return true;
  const Regions regions(*a.model.graph, *b.model.graph, structure, scope.run_a, scope.run_b);
  if (errors == collector_.errors_seen()) {
    for (const Node* node :
         masked_changes(*a.model.graph, *b.model.graph, structure, regions, scope.run_a, scope.run_b))
      untried_.emplace(Subject{std::ranges::contains(a.model.graph->nodes(), node), node->label, kMaskedNumber},
                       kWhyMasked);
  }
  try_subgraphs(scope, regions);
  for (const Value* end : regions.ends()) {
    if (!is_in_region_ && !collector_.has_unaccepted_error()) try_if_idle(scope, regions, *end);
  }
  for (const Node* node : a.model.graph->nodes()) {
    if (!is_in_region_ && !collector_.has_unaccepted_error()) try_near_its_numbers(scope, regions, *node);
  }
  if (depth_ == 0 && scope.run_a.truth()) record_void_outputs(scope);
  return true;
}

// False if they could not be compared.
bool ScopeComparer::compare_parts(const Side& a, const Side& b) {
  const Temporarily deeper(depth_, depth_ + 1);
  try {
    return compare(a, b, compare_structure(a.model, b.model, Interface(*a.model.graph, *b.model.graph)));
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return false;
  }
}

// Each subgraph gets the values that its own model has for it.
void ScopeComparer::compare_bodies(const Scope& scope, const Node& node, const Node& twin, const BodyRuns& runs_a,
                                   const BodyRuns& runs_b) {
  const size_t errors = collector_.errors_seen();
  for (const auto& [x, y] : std::views::zip(runs_a.own, runs_b.own)) {
    const Model a = body_of(scope.a.model, x);
    const Model b = body_of(scope.b.model, y);
    // Results go by their places, whatever their names.
    const auto is_misplaced = [](const auto& pair) { return pair.first == nullptr || pair.second == nullptr; };
    const Pairs outputs = Interface(*a.graph, *b.graph).outputs;
    if (std::ranges::any_of(outputs, is_misplaced) ||
        !std::ranges::equal(outputs | std::views::values, b.graph->outputs))
      return;
    if (!compare_parts({a, feeds_for(a, x.feeds)}, {b, feeds_for(b, y.feeds)})) return;
    // Later rounds start from values that differ already.
    if (errors != collector_.errors_seen()) break;
  }
  record_runs(node, true, runs_a);
  record_runs(twin, false, runs_b);
}

bool ScopeComparer::report_inside(const Scope& scope, const Divergence& divergence) {
  if (divergence.nodes.empty() || divergence.other_nodes.empty() || !scope.run_b.truth()) return false;
  const Node& node = *divergence.nodes.back();
  const Node& twin = *divergence.other_nodes.back();
  if (!have_like_bodies(node, twin)) return false;
  // A difference that the node is handed, or another branch that it takes, is not one of its subgraphs.
  if (!std::ranges::equal(node.inputs(), twin.inputs(), std::bind_front(&Scope::is_handed_alike, &scope))) return false;
  const size_t errors = collector_.errors_seen();
  compare_bodies(scope, node, twin, scope.runs_of(node, true, kMostRoundsSearched),
                 scope.runs_of(twin, false, kMostRoundsSearched));
  return errors != collector_.errors_seen();
}

void ScopeComparer::record_runs(const Node& node, bool is_of_a, const BodyRuns& runs) {
  const std::map<std::string, bool>& fixed = is_of_a ? fixed_in_a_ : fixed_in_b_;
  const Graph* dead = fixed.contains(node.label) ? inputs::dead_subgraph(node, fixed.at(node.label)) : nullptr;
  for (const auto [number, body] : std::views::enumerate(node.subgraphs())) {
    const Subject subject{is_of_a, node.label, static_cast<size_t>(number)};
    if (body == dead || std::ranges::contains(runs.own, body, &inputs::BodyRun::body)) {
      tried_.insert(subject);
    } else {
      untried_.emplace(subject, "the models differ in it or before it, and a branch or loop of it did not run");
    }
  }
}

void ScopeComparer::try_subgraphs(const Scope& scope, const Regions& regions) {
  std::set<const Node*> paired;
  for (const Node* node : scope.a.model.graph->nodes() | std::views::filter(has_subgraphs)) {
    if (regions.is_unchanged(*node) || collector_.has_unaccepted_error()) continue;
    const Node* twin = scope.structure.twins.contains(node) ? scope.structure.twins.at(node).node : nullptr;
    const auto agree = [&](const Value* x, const Value* y) {
      return x == nullptr || y == nullptr || scope.run_a.agrees(*x, scope.run_b, *y);
    };
    if (twin == nullptr || !have_like_bodies(*node, *twin) ||
        !std::ranges::equal(node->outputs(), twin->outputs(), agree)) {
      record_runs(*node, true, scope.runs_of(*node, true));
      const auto counts_otherwise = [&](const Value* x, const Value* y) {
        return x != nullptr && y != nullptr && scope.run_a.differs(*x, scope.run_b, *y) &&
               !is_float(scope.values(true).at(x->name).dtype());
      };
      if (twin != nullptr && have_like_bodies(*node, *twin) &&
          std::ranges::equal(node->inputs(), twin->inputs(), std::bind_front(&Scope::is_handed_alike, &scope)) &&
          !std::ranges::equal(node->outputs(), twin->outputs(), std::not_fn(counts_otherwise)))
        untried_.emplace(Subject{true, node->label, kMaskedNumber}, kWhyMasked);
      continue;
    }
    paired.insert(twin);
    try_both_ways(scope, *node, *twin);
  }
  for (const Node* node : scope.b.model.graph->nodes() | std::views::filter(has_subgraphs)) {
    if (!regions.is_unchanged(*node) && !paired.contains(node)) record_runs(*node, false, scope.runs_of(*node, false));
  }
}

void ScopeComparer::try_both_ways(const Scope& scope, const Node& node, const Node& twin) {
  const BodyRuns runs_a = scope.runs_of(node, true);
  const BodyRuns runs_b = scope.runs_of(twin, false);
  record_runs(node, true, runs_a);
  record_runs(twin, false, runs_b);
  compare_bodies(scope, node, twin, runs_a, runs_b);
  if (runs_a.own.size() >= kRoundsCompared || collector_.has_unaccepted_error()) return;
  const auto a = inputs::run_untaken(scope.a.model, node, scope.read_by(node, true), fixed_in_a_.contains(node.label));
  const auto b = inputs::run_untaken(scope.b.model, twin, scope.read_by(twin, false), fixed_in_b_.contains(twin.label));
  // Each model's values may have been given other sizes, and then both must have got the same.
  const auto is_resized_alike = [&](const auto& entry) {
    const auto other = b.values.find(entry.first);
    return other != b.values.end() ? other->second.dims() == entry.second.dims()
                                   : entry.second.dims() == scope.values(true).at(entry.first).dims();
  };
  if (a.runs.own.size() != b.runs.own.size() || !std::ranges::all_of(a.values, is_resized_alike)) return;
  const Temporarily why(collector_.why_made_up,
                        node.is("If") ? text("{} did not take this branch", describe(node))
                                      : text("{} ran {}", describe(node), counted(std::ssize(runs_a.own), "round")));
  compare_bodies(scope, node, twin, a.runs, b.runs);
}

// For an edited node that agreed with B's on the sample.
void ScopeComparer::try_near_its_numbers(const Scope& scope, const Regions& regions, const Node& node) {
  const Value* x = inputs::tried_input(node);
  const Value* y = x != nullptr ? regions.partner(*x) : nullptr;
  const Node* twin = y != nullptr ? only_edited_reader(*y, regions) : nullptr;
  const auto agree = [&](const Value* own, const Value* other) {
    return scope.run_a.agrees(*own, scope.run_b, *other);
  };
  if (twin == nullptr || only_edited_reader(*x, regions) != &node ||
      !std::ranges::equal(node.outputs(), twin->outputs(), agree))
    return;
  const Tensor& usual = scope.values(true).at(x->name);
  const Tensor values = inputs::trial_values(node, usual);
  // Folding may move a float bound by its last digit, and the two sides of a Where usually meet at its bound.
  const auto selects = [](const Use& use) { return use.node->is("Where"); };
  if (!values ||
      (inputs::is_comparison(node) && is_float(values.dtype()) &&
       (values != inputs::trial_values(*twin, usual) || std::ranges::any_of(node.outputs()[0]->uses(), selects))))
    return;
  const Temporarily why(collector_.why_made_up, std::string(inputs::kWhyTried));
  const Temporarily inside(is_in_region_, true);
  const TensorMap values_a{{x->name, values}};
  const TensorMap values_b{{y->name, values}};
  const Model a = part_of(scope.a.model, {&node}, {std::from_range, node.outputs()}, values_a);
  const Model b = part_of(scope.b.model, {twin}, {std::from_range, twin->outputs()}, values_b);
  compare_parts({a, values_a}, {b, values_b});
}

void ScopeComparer::record_void_outputs(const Scope& scope) {
  for (const auto [place, output, truth] :
       std::views::zip(std::views::iota(size_t{0}), scope.a.model.graph->outputs, *scope.run_a.truth())) {
    // An empty result does not make up for NaN on another sample, nor does another output of the same node.
    if (output->producer() == nullptr || !truth.values.is_array() || truth.values.size() == 0) continue;
    const Subject subject{true, output->producer()->label, kVoidNumber - place};
    if (inputs::is_void(truth.values)) {
      untried_.emplace(subject, "it gave only NaN, which any other model may give too");
    } else {
      tried_.insert(subject);
    }
  }
}

void ScopeComparer::try_if_idle(const Scope& scope, const Regions& regions, const Value& end) {
  const Subject subject{true, end.producer()->label, kRegionNumber};
  if (tried_.contains(subject) || has_subgraphs(end.producer())) return;
  const auto is_idle_input = [&](const Value* value) {
    return regions.partner(*value) != nullptr && scope.is_idle(*value);
  };
  const bool reads_blank = std::ranges::any_of(regions.nodes_before(end), [&](const Node* node) {
    return std::ranges::any_of(node->dependencies(), is_idle_input);
  });
  if (!reads_blank && !scope.is_idle(end)) {
    tried_.insert(subject);
    return;
  }
  if (const std::optional<Region> region = regions.ending_at(end)) {
    std::vector<const Value*> blank;
    std::vector<const Value*> floats;
    const bool is_empty = scope.values(true).at(end.name).size() == 0;
    for (const Value* input : region->inputs | std::views::keys) {
      const Tensor& tensor = scope.values(true).at(input->name);
      if (scope.is_idle(*input)) blank.push_back(input);
      if (is_float(tensor.dtype()) && (tensor.size() > 1 || is_empty)) floats.push_back(input);
    }
    if (try_region(scope, *region, blank) || (scope.is_idle(end) && try_region(scope, *region, floats)))
      tried_.insert(subject);
  }
  // An edited node may give nothing, and a later one still a whole tensor, as where a scatter gathers several routes.
  const auto is_edited_and_empty = [&](const Node* node) {
    const auto twin = scope.structure.twins.find(node);
    const Value* result = node->outputs().empty() ? nullptr : node->outputs()[0];
    return twin != scope.structure.twins.end() && !twin->second.is_alike && result != nullptr &&
           scope.is_idle(*result) && scope.values(true).at(result->name).size() == 0;
  };
  if (depth_ == 0 && ((scope.is_idle(end) && !scope.cancels(end)) ||
                      std::ranges::any_of(regions.nodes_before(end), is_edited_and_empty)))
    untried_.emplace(subject, "the models differ in it or before it, and it gave only an empty tensor, zeros or NaN");
}

// Whether values were found on which the region gives a real result.
bool ScopeComparer::try_region(const Scope& scope, const Region& region, const std::vector<const Value*>& replaced) {
  if (replaced.empty() || region.b.empty()) return false;
  const Temporarily why(collector_.why_made_up, std::string("the inputs left only an empty tensor, zeros or NaN here"));
  const Temporarily inside(is_in_region_, true);
  Random random(0, region.output.first->name);
  // The values come from nodes that both models have, and B may rely on those never giving a negative one.
  const auto may_be_negative = [](const Value* value) {
    constexpr std::array kAnySign{"Add", "Compress", "Concat", "Conv", "Gemm", "MatMul", "Sub"};
    return value->producer() == nullptr || std::ranges::contains(kAnySign, value->producer()->op_type);
  };
  for (const Spread spread : {Spread::kNormal, Spread::kBelowOne, Spread::kLarge}) {
    TensorMap values_a;
    TensorMap values_b;
    for (const auto& [x, y] : region.inputs) {
      Tensor tensor = scope.values(true).at(x->name);
      if (std::ranges::contains(replaced, x))
        tensor = inputs::random_like(
            tensor, spread == Spread::kNormal && !may_be_negative(x) ? Spread::kBelowOne : spread, random);
      values_a[x->name] = values_b[y->name] = tensor;
    }
    const Model a = part_of(scope.a.model, region.a, {region.output.first}, values_a);
    const Model b = part_of(scope.b.model, region.b, {region.output.second}, values_b);
    const Side side_a{a, feeds_for(a, values_a)};
    const SampledRun trial(side_a);
    if (!trial.truth() || trial.is_blank(*a.graph->outputs[0])) continue;
    return compare_parts(side_a, {b, feeds_for(b, values_b)});
  }
  return false;
}

void ScopeComparer::finish() {
  for (const auto& [subject, reason] : untried_) {
    const auto names_it = [&](const Finding& finding) { return std::ranges::contains(finding.nodes, subject.label); };
    if (tried_.contains(subject) || collector_.has_unaccepted_error() ||
        std::ranges::any_of(collector_.findings, names_it))
      continue;
    if (subject.is_of_a)
      collector_.coverage.record(Coverage::Subject::kNode, subject.label, Coverage::State::kNotJudged, {reason});
    collector_.add({.rule = Rule::kNodeNotJudged,
                    .severity = Severity::kWarning,
                    .nodes = subject.is_of_a ? std::vector{subject.label} : std::vector<std::string>(),
                    .tensor = subject.is_of_a ? "" : subject.label,
                    .message = text("{}{} could not be compared", subject.is_of_a ? "" : "B's ", subject.label),
                    .details = {reason},
                    .help = "give inputs that put it to work, with --inputs"});
  }
}

}  // namespace assay::diff
