#include "assay/interp/evaluate.h"

#include <algorithm>
#include <ranges>

#include "assay/interp/designs.h"
#include "assay/interp/narrow_sums.h"
#include "assay/interp/sampling.h"
#include "assay/io/schemas.h"
#include "assay/ir/functions.h"
#include "assay/ir/group.h"
#include "assay/ir/labels.h"
#include "assay/ops/approx.h"
#include "assay/ops/run.h"
#include "assay/tensor/elements.h"

namespace assay::interp {
namespace {

using ops::Kind;

[[noreturn]] void unknown_operator(const Node& node, int64_t opset) {
  const std::string domain(canonical_domain(node.domain));
  if (opset == 0) invalid_model("the model does not import the domain \"{}\"", domain.empty() ? "ai.onnx" : domain);
  io::require_known_opset(domain, opset);
  if (io::is_standard_operator(domain, node.op_type, opset)) {
    unsupported("the reference does not have the operator {} of opset {}", node.op_name(), opset);
  }
  unsupported("the operator {} is unknown: ONNX does not define it in opset {}, and neither does the model",
              node.op_name(), opset);
}

std::vector<Estimate> run_body(const Graph& body, std::vector<Estimate> inputs, const Frame* outer,
                               const Setting& setting) {
  Frame frame(body, outer);
  const auto show = [&](const std::vector<Value*>& values, const std::vector<Estimate>& results) {
    if (!setting.on_inner_value || setting.call) return;
    for (const auto [value, result] : std::views::zip(values, results)) {
      if (value != nullptr && result) setting.on_inner_value(*value, result);
    }
  };
  show(body.inputs, inputs);
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    frame.set(*body.inputs[i], i < inputs.size() ? std::move(inputs[i]) : Estimate());
  }
  for (const Node* node : body.nodes()) {
    try {
      std::vector<Estimate> results = evaluate(*node, frame, setting);
      show(node->outputs(), results);
      frame.finish(*node, std::move(results));
    } catch (const Error& error) {
      if (setting.depth > 1) throw;
      throw error.within(setting.depth == 0 ? describe(*node) : text("{} in its body", node->op_name()));
    }
  }
  std::vector<Estimate> outputs;
  for (const Value* output : body.outputs) outputs.push_back(frame.get(*output));
  return outputs;
}

std::vector<Estimate> run_function(const Node& node, std::vector<Estimate> inputs, const Setting& setting) {
  std::vector<Type> types;
  for (const Estimate& input : inputs) types.push_back(ops::Known::of(input).type);
  std::optional<Function> function = function_for(node, types, setting);
  if (!function) unknown_operator(node, setting.opset_of(node));
  const Setting inner = setting.in_call(*std::move(function), node);
  std::vector<Estimate> outputs = run_body(*inner.call->function.body, std::move(inputs), nullptr, inner);
  outputs.resize(node.outputs().size());
  for (Estimate& output : outputs) {
    apply_designs(node, nullptr, setting.rounding_mode, output);
    if (setting.rounding_mode.kind == ops::RoundingMode::Kind::kNoise)
      output = setting.rounding_mode.settle(std::move(output));
  }
  return outputs;
}

std::vector<Estimate> run_op(const ops::Op& op, const Node& node, const Frame& frame, const Setting& setting) {
  const auto run_subgraph = [&](const Graph& graph, std::vector<Estimate> inputs) {
    if (setting.on_subgraph) setting.on_subgraph(graph, inputs);
    return run_body(graph, std::move(inputs), &frame, setting.in_subgraph());
  };
  ops::RoundingMode mode = setting.rounding_mode;
  mode.in_integers = mode.profile != nullptr && mode.profile->has_integer_kernels && is_in_integer_kernel(node);
  const std::optional<Profile> own =
      mode.profile != nullptr ? as_matrix_product(node, frame, *mode.profile) : std::nullopt;
  if (own) mode.profile = &*own;
  if (mode.computes_variance()) {
    mode.share_of_terms = share_of_terms(node, frame, *mode.profile);
    mode.slack_of_sum = slack_of_sum(node, frame, *mode.profile);
  }
  ops::EvalContext context(node, setting.opset_of(node), frame.inputs_of(node), mode, run_subgraph);
  std::vector<Estimate> outputs = ops::run(op, context);
  // A constant stays as the file has it, since it may be a size or a scale.
  if (node.is("Constant")) return outputs;
  for (Estimate& output : outputs) {
    if (mode.computes_variance()) output = mode.admit(std::move(output));
    apply_designs(node, &frame, mode, output);
    output = mode.settle(std::move(output));
  }
  return outputs;
}

// A second look may come after the node's frame is gone, so the samples keep their own.
std::vector<Estimate> run_by_sampling(const ops::Op& op, const Node& node, const Frame& frame, const Setting& setting) {
  const auto kept = std::make_shared<Frame>();
  for (const Value* value : node.dependencies()) {
    if (frame.get(*value).is_in_doubt()) ops::near_tie();
    kept->set(*value, frame.get(*value));
  }
  std::vector<Estimate> outputs = with_sampled_bars(
      *setting.rounding_mode.profile, [&op, node, kept, setting](const ops::RoundingMode& rounding_mode) {
        const Setting sample{setting.model, rounding_mode, setting.call, setting.depth,
                             std::make_shared<int64_t>(*setting.bodies)};
        return run_op(op, node, *kept, sample);
      });
  // Long subgraphs get the bars that the same nodes would have as a model.
  if (const Group nodes = with_inner_nodes(std::array{&node}); !is_short(nodes)) {
    for (Estimate& output : outputs) widen_to_largest_flip(output, nodes);
  }
  return outputs;
}

std::vector<Estimate> evaluate_bound(const Node& node, const Frame& frame, const Setting& setting) {
  const ops::Op* op = own_rule(node, setting);
  if (op == nullptr) return run_function(node, frame.inputs_of(node), setting);
  const bool samples = op->kind == Kind::kSteps && setting.rounding_mode.kind == ops::RoundingMode::Kind::kBars;
  return samples ? run_by_sampling(*op, node, frame, setting) : run_op(*op, node, frame, setting);
}

}  // namespace

int64_t Setting::opset_of(const Node& node) const {
  // Some of ONNX's own bodies import nothing, and mean the model's opsets.
  const int64_t own = call ? opset_version(call->function.opsets, node.domain) : 0;
  const int64_t version = own > 0 ? own : opset_version(model.opsets, node.domain);
  // ONNX Runtime runs its own operators though a file does not import their domain, which has only one version.
  return version == 0 && node.domain == "com.microsoft" ? 1 : version;
}

Node Setting::bound(const Node& node) const {
  Node copy = node;
  if (call) copy.attributes = bind_attributes(node, call->caller, call->function);
  return copy;
}

Setting Setting::in_subgraph() const {
  if (++*bodies > kMostBodies) unsupported("its loops and calls run more than {} bodies", kMostBodies);
  return *this;
}

Setting Setting::in_call(Function function, const Node& caller) const {
  if (depth >= kDeepestCalls) invalid_model("its function calls nest more than {} deep", kDeepestCalls);
  if (caller.inputs().size() > function.body->inputs.size() ||
      caller.outputs().size() > function.body->outputs.size()) {
    invalid_model("it has more inputs or outputs than the function {}", function.name);
  }
  Setting inner = in_subgraph();
  inner.call = std::make_shared<const Call>(std::move(function), caller);
  ++inner.depth;
  return inner;
}

std::vector<Estimate> evaluate(const Node& node, const Frame& frame, const Setting& setting) {
  if (!setting.bodies) {
    Setting counting = setting;
    counting.bodies = std::make_shared<int64_t>();
    return evaluate(node, frame, counting);
  }
  return setting.call ? evaluate_bound(setting.bound(node), frame, setting) : evaluate_bound(node, frame, setting);
}

const ops::Op* own_rule(const Node& node, const Setting& setting) {
  const int64_t opset = setting.opset_of(node);
  if (setting.model.function_called_by(node) != nullptr || io::is_unknown_opset(node.domain, opset)) return nullptr;
  return ops::find_op(node.op_name(), opset);
}

std::optional<Function> function_for(const Node& node, const std::vector<Type>& inputs, const Setting& setting) {
  if (const Function* function = setting.model.function_called_by(node)) return *function;
  if (own_rule(node, setting) != nullptr) return std::nullopt;
  return io::standard_function(node, setting.opset_of(node), inputs);
}

bool has_own_rule(const Node& node, const Model& model) { return own_rule(node, {model}) != nullptr; }

bool has_tight_bars(const Node& node, const Model& model) {
  const ops::Op* op = own_rule(node, {model});
  return op != nullptr && op->kind != Kind::kSteps;
}

bool is_elementwise(const Node& node, const Model& model) {
  const ops::Op* op = own_rule(node, {model});
  return op != nullptr && op->kind == Kind::kElementwise;
}

bool only_moves(const Node& node, const Model& model) {
  const ops::Op* op = own_rule(node, {model});
  return op != nullptr && op->kind == Kind::kMove;
}

bool is_random(const Node& node, const Model& model) {
  const ops::Op* op = own_rule(node, {model});
  if (op == nullptr || op->kind != Kind::kRandom) return false;
  if (!node.is("Dropout")) return true;
  const Value* trains = node.inputs().size() > 2 ? node.inputs()[2] : nullptr;
  if (trains == nullptr) return false;
  const Tensor* ratio = node.inputs()[1] != nullptr ? node.inputs()[1]->constant() : nullptr;
  if (ratio != nullptr && is_float(ratio->dtype()) && numbers_of(*ratio) == std::vector{0.0}) return false;
  const Tensor* constant = trains->constant();
  return constant == nullptr || constant->dtype() != DType::kBool || std::ranges::contains(integers_of(*constant), 1);
}

}  // namespace assay::interp
