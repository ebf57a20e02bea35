#include "assay/verify/detect/look_back.h"

#include <array>
#include <unordered_set>

#include "assay/ir/cut_out.h"
#include "assay/verify/part_judge.h"

namespace assay::verify {
namespace {

// As many as lie between a GELU's last product and its input.
constexpr int kMostSteps = 4;

// If the engine may have computed the value anew for `reader`, this adds the nodes that make it to `inside`, and the
// taps that those read to `known`.
void go_behind(const VerifyContext& context, const Value& value, const Node& reader,
               const std::function<Tensor(const Value&)>& tap_of, std::unordered_set<const Node*>& inside,
               TensorMap& known) {
  const Node* node = value.producer();
  if (node == nullptr) return;
  // An integer kernel that is run a second time, in another layout, may round a near tie the other way.
  const bool ends_kernel =
      context.engine().computes_in_integers && is_quantize(*node) && is_within_integer_kernel(*node->inputs()[0]);
  if (ends_kernel) node = node->inputs()[0]->producer();
  if (!ends_kernel && !is_float(tap_of(value).dtype())) return;
  const bool takes_bias = reader.is("Add") && (node->is("MatMul") || node->is("Gemm") || node->is("Conv"));
  if (!interp::is_elementwise(*node, context.model) && !node->is("DequantizeLinear") && !takes_bias) return;
  // An engine that computes in integers shows no float within a kernel.
  const auto is_given = [&](const Value& v) {
    return &v != &value && (tap_of(v) || v.producer() == nullptr ||
                            !(is_dequantize(*v.producer()) || (ends_kernel && v.producer() == node)));
  };
  const Group nodes = nodes_behind(std::array{&value}, is_given);
  TensorMap taps;
  for (const Node* each : nodes) {
    for (const Value* input : each->dependencies()) {
      if (!is_given(*input)) continue;
      const Tensor tap = tap_of(*input);
      if (!tap && !is_constant(*input)) return;
      if (tap) taps[input->name] = tap;
    }
  }
  inside.insert_range(nodes);
  for (const auto& [name, tap] : taps) known[name] = tap;
}

bool is_right_in(const VerifyContext& context, const Part& part, const Tensor& got) {
  try {
    const Ruling ruling = PartJudge(context, part).judge(0, got, {.skips_resampling = true});
    return ruling.comparison.is_right() && !ruling.is_inconclusive;
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return false;
  }
}

}  // namespace

bool is_right_from_further_back(const VerifyContext& context, const Mismatch& mismatch,
                                const std::function<Tensor(const Value&)>& tap_of) {
  if (mismatch.comparison.has_wrong_type || mismatch.grid || context.profile().is_bit_exact) return false;
  Group group = mismatch.part.nodes;
  TensorMap known = mismatch.part.inputs;
  known[mismatch.value().name] = mismatch.got;
  for (int step = 0; step < kMostSteps; ++step) {
    std::unordered_set inside(std::from_range, group);
    for (const Node* node : group) {
      for (const Value* value : node->dependencies()) go_behind(context, *value, *node, tap_of, inside, known);
    }
    if (inside.size() == group.size()) break;
    group = nodes_behind(std::array{&mismatch.value()}, [&](const Value& v) { return !inside.contains(v.producer()); });
    const std::optional<Part> part = make_part(context, group, {&mismatch.value()}, known);
    if (part && is_right_in(context, *part, mismatch.got)) return true;
  }
  return false;
}

}  // namespace assay::verify
