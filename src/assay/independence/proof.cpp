#include "assay/independence/proof.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "assay/independence/rules.h"
#include "assay/interp/inference.h"
#include "assay/io/schemas.h"
#include "assay/ir/copier.h"
#include "assay/ir/functions.h"
#include "assay/ir/labels.h"
#include "assay/ir/unused.h"
#include "assay/ops/op.h"

namespace assay::independence {
namespace {

// The rules were written for the operators as these opsets define them.
constexpr int64_t kNewestOpset = 27, kNewestMlOpset = 5;

// Thrown to abandon the proof. Its message is the complete reason, for Proof::why_not.
struct ProofFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

bool is_known(const Node& node, const Model& model) {
  if (model.function_called_by(node) != nullptr) return false;
  const std::string_view domain = canonical_domain(node.domain);
  const int64_t opset = opset_version(model.opsets, domain);
  const bool has_reference = ops::find_op(node.op_name(), opset) != nullptr;
  const bool has_rule = rule_for(node.op_name()) != nullptr;
  if (domain == "com.microsoft") return opset == 1 && (has_reference || has_rule);
  if (domain == "ai.onnx.ml") return opset <= kNewestMlOpset && has_rule;
  if (!domain.empty()) return false;
  // The reference computes these two through their function bodies.
  if (!has_reference && !node.is("Attention") && !node.is("RotaryEmbedding")) return false;
  if (opset <= kNewestOpset) return has_reference || io::find_schema(node.op_type, opset) != nullptr;
  const io::Schema* schema = opset <= io::newest_opset() ? io::find_schema(node.op_type, opset) : nullptr;
  // The later versions of these only add types and special values.
  const RowRule rule = rule_for(node.op_name());
  const bool is_elementwise = rule == broadcasting || rule == quantization;
  return schema != nullptr && (is_elementwise || schema == io::find_schema(node.op_type, kNewestOpset));
}

// Walks the graph alongside shape inference. Every unknown size gets a symbol of its own, so a size that depends on the
// batch always contains the batch's symbol.
class Prover {
 public:
  explicit Prover(const Model& model)
      : model_(model), setting_{.model = model, .bodies = std::make_shared<int64_t>()}, inference_(Model(), {}) {}

  // Axes get names of their own, unless they are in one of the groups.
  void take_inputs(const Graph& declared, const std::vector<std::vector<InputAxis>>& equal_axes) {
    std::map<std::pair<std::string, size_t>, Dim> sizes;
    for (const std::vector<InputAxis>& group : equal_axes) {
      const Dim size = new_size();
      for (const auto& [input, axis] : group) sizes[{input, axis}] = size;
    }
    for (const auto [input, original] : std::views::zip(model_.graph->inputs, declared.inputs)) {
      if (input->is_weight()) continue;
      Shape shape = original->type.shape.value_or(Shape{});
      if (!original->type.is_tensor() || shape.empty() || shape[0].is_number())
        throw ProofFailure(text("the first axis of \"{}\" is not dynamic", input->name));
      for (size_t axis = 1; axis < shape.size(); ++axis) {
        const auto grouped = sizes.find({input->name, axis});
        if (!shape[axis].is_number()) shape[axis] = grouped != sizes.end() ? grouped->second : new_size();
      }
      record_value(*input, {Type::tensor(original->type.dtype, shape)}, {.rows = RowLayout()});
    }
  }

  void walk(const Graph& graph) {
    for (const Value* weight : graph.weights) inference_.add(*weight);
    const std::unordered_set dead(std::from_range, find_unused(graph).nodes);
    for (Node* node : graph.nodes()) {
      try {
        if (!dead.contains(node)) visit(*node);
      } catch (const Error& error) {
        const bool is_refusal = error.cause() == Cause::kUnsupported;
        throw ProofFailure(text("{}{} {}", describe(*node), is_refusal ? "" : " cannot be followed:", error.what()));
      } catch (const ops::NotKnown&) {
        throw ProofFailure(text("{} has ranks or axes that are not known before it runs", describe(*node)));
      } catch (const std::out_of_range&) {
        throw ProofFailure(text("{} has lists whose lengths do not fit", describe(*node)));
      }
    }
  }

  void check_outputs() const {
    for (const Value* output : model_.graph->outputs) {
      const Fact fact = fact_of(output);
      if (fact.rows != RowLayout())
        throw ProofFailure(text("the first axis of the output \"{}\" is not the batch", output->name));
      if (fact.numbered_by != nullptr)
        throw ProofFailure(text("{} numbers the rows, so an answer may depend on its place in the batch",
                                describe(*fact.numbered_by)));
    }
  }

 private:
  Dim new_size() { return Dim::named(text("size{}", ++sizes_)); }

  [[nodiscard]] Fact fact_of(const Value* value) const {
    const auto found = facts_.find(value);
    return found != facts_.end() ? found->second : Fact();
  }

  void record_value(const Value& value, ops::Known known, Fact fact) {
    std::optional<Shape>& shape = known.type.shape;
    if (fact.rows && (!known.type.is_tensor() || !shape)) throw ops::NotKnown();
    for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
      Dim& size = (*shape)[axis];
      if (size.is_unknown() || mentions_batch(size)) size = new_size();
    }
    if (fact.rows && shape) {
      const Dim size = fact.rows->size();
      if (size.is_unknown()) throw ops::NotKnown();
      if (!mentions_batch(size)) unsupported("leaves no rows");
      shape->at(fact.rows->axis) = size;
      known = {known.type};
    }
    inference_.set(value, std::move(known));
    facts_[&value] = std::move(fact);
  }

  void visit(const Node& node) {
    if (!is_known(node, model_)) unsupported("is an operator, or a version of one, that assay cannot follow");
    if (interp::is_random(node, model_)) unsupported("draws random numbers, which would differ in a batch");
    if (node.is("If")) return visit_if(node);
    if (!node.subgraphs().empty()) unsupported("runs a subgraph, through which the rows are not followed");

    inference_.add(node, setting_);
    std::vector<ops::Known> inputs;
    std::vector<Fact> facts;
    for (const Value* input : node.inputs()) {
      inputs.push_back(inference_.known(input));
      facts.push_back(node.is("CastLike") && !facts.empty() ? Fact() : fact_of(input));  // It reads only a type there.
    }
    const bool is_shared =
        std::ranges::all_of(facts, &Fact::is_shared) || ((node.is("Shape") || node.is("Size")) && !facts.at(0).rows);
    Step step({node, setting_.opset_of(node), std::move(inputs)}, std::move(facts),
              inference_.known(node.outputs().at(0)).type);
    const bool gives_sizes = computes_sizes(step);
    Fact first;
    if (!is_shared && !gives_sizes) {
      const RowRule rule = rule_for(node.op_name());
      if (rule == nullptr) unsupported("is not known to keep the rows of a batch apart");
      rule(step);
      first = step.finish();
    }
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      if (node.outputs()[i] == nullptr) continue;
      ops::Known known = inference_.known(node.outputs()[i]);
      if (i < step.output_types.size()) known.type = step.output_types[i];
      Fact fact = gives_sizes ? follow_sizes(step, known) : first;
      if (fact.rows && !step.output_axes.empty()) fact.rows->axis = step.output_axes.at(i);
      if (i == 0) follow_indices(step, known, fact);
      record_value(*node.outputs()[i], std::move(known), std::move(fact));
    }
  }

  // With a shared condition, a request takes the same branch alone as in a batch.
  void visit_if(const Node& node) {
    if (!fact_of(node.inputs().at(0)).is_shared()) refuse_mixing("chooses one branch for the whole batch");
    ops::ShapeContext c(node, setting_.opset_of(node), {inference_.known(node.inputs()[0])});
    const auto branch = [&](bool condition) -> const Graph& {
      const bool taken = c.knows_elements(0) ? c.input_integer(0) != 0 : condition;
      return c.graph(taken ? "then_branch" : "else_branch");
    };
    const Graph& one = branch(true);
    const Graph& other = branch(false);
    walk(one);
    if (&other != &one) walk(other);
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      if (node.outputs()[i] == nullptr) continue;
      ops::Known known = inference_.known(one.outputs.at(i));
      Fact fact = fact_of(one.outputs[i]);
      if (&other != &one) {
        const Fact second = fact_of(other.outputs.at(i));
        if (!fact.depends_on_batch_size.empty() || !second.depends_on_batch_size.empty()) refuse_batch_size();
        if (fact.rows != second.rows) unsupported("has the rows on other axes in one branch than in the other");
        known = {either(known.type, inference_.type_of(*other.outputs[i]))};
        fact = {.rows = fact.rows, .numbered_by = fact.numbered_by != nullptr ? fact.numbered_by : second.numbered_by};
      }
      record_value(*node.outputs()[i], std::move(known), std::move(fact));
    }
  }

  const Model& model_;
  interp::Setting setting_;
  interp::Inference inference_;
  std::unordered_map<const Value*, Fact> facts_;  // A value that is not here is shared.
  int64_t sizes_ = 0;
};

// Groups the inputs' axes, other than the first, that share a name in the file. Nothing enforces such names, so they
// only suggest which sizes to check in each request.
std::vector<std::vector<InputAxis>> same_named_axes(const Graph& graph) {
  std::map<std::string, std::vector<InputAxis>> by_name;
  for (const Value* input : graph.required_inputs()) {
    const Shape shape = input->type.shape.value_or(Shape{});
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      if (!shape[axis].is_number()) by_name[shape[axis].to_text()].push_back({input->name, axis});
    }
  }
  std::erase_if(by_name, [](const auto& entry) { return entry.second.size() < 2; });
  return {std::from_range, by_name | std::views::values};
}

Proof attempt(const Model& model, std::vector<std::vector<InputAxis>> equal_axes) {
  try {
    // The shapes that a file declares inside the graph may be wrong, or be those of one batch size.
    const Model bare = with_outputs(inline_functions(model), {});
    for_each_graph(*bare.graph, [](Graph& graph) {
      for (const auto& value : graph.values()) value->type = {};
    });
    Prover prover(bare);
    prover.take_inputs(*model.graph, equal_axes);
    prover.walk(*bare.graph);
    prover.check_outputs();
    return {.equal_axes = std::move(equal_axes)};
  } catch (const ProofFailure& failure) {
    return {.why_not = failure.what()};
  } catch (const Error& error) {
    return {.why_not = error.what()};
  }
}

}  // namespace

Proof prove(const Model& model, bool checks_equal_axes) {
  if (model.graph->required_inputs().empty()) return {.why_not = "it has no inputs"};
  Proof plain = attempt(model, {});
  const std::vector<std::vector<InputAxis>> same_named = same_named_axes(*model.graph);
  if (plain.why_not.empty() || same_named.empty()) return plain;
  Proof checked = attempt(model, same_named);
  if (checks_equal_axes || !checked.why_not.empty()) return checked;
  plain.why_not += ", unless its inputs have equal lengths, which this server does not check";
  return plain;
}

}  // namespace assay::independence
