#include "assay/interp/loops.h"

#include "assay/base/error.h"
#include "assay/tensor/elements.h"

namespace assay::interp {
namespace {

constexpr int64_t kMostFixedRounds = 1'000'000;

const Value* origin_of(const Value* value) {
  while (value != nullptr && value->producer() != nullptr && value->producer()->is("Identity") &&
         !value->producer()->inputs().empty()) {
    value = value->producer()->inputs()[0];
  }
  return value;
}

bool is_fixed_above(const Value* value, int64_t least) {
  const Value* origin = origin_of(value);
  const Tensor* tensor = origin != nullptr ? origin->constant() : nullptr;
  if (tensor == nullptr || tensor->size() != 1) return false;
  return (tensor->dtype() == DType::kBool || tensor->dtype() == DType::kInt64) && integers_of(*tensor)[0] > least;
}

bool runs_too_long(const Node& loop) {
  const std::vector<Graph*> bodies = loop.subgraphs();
  if (loop.inputs().size() < 2 || bodies.empty()) return false;
  const Graph& body = *bodies[0];
  if (body.inputs.size() < 2 || body.outputs.empty()) return false;
  const Value* rounds = loop.inputs()[0];
  const Value* goes_on = loop.inputs()[1];
  const bool keeps_on = origin_of(body.outputs[0]) == body.inputs[1] || is_fixed_above(body.outputs[0], 0);
  return keeps_on && (rounds == nullptr || is_fixed_above(rounds, kMostFixedRounds)) &&
         (goes_on == nullptr || is_fixed_above(goes_on, 0));
}

}  // namespace

void require_loops_that_end(const Model& model) {
  for (const Node* node : model.graph->nodes()) {
    if (!node->is("Loop") || !runs_too_long(*node)) continue;
    throw Error(Cause::kUnsupported, text("the loop {} runs more than {} rounds", node->label, kMostFixedRounds),
                "give it fewer rounds, or a condition that ends it");
  }
}

}  // namespace assay::interp
