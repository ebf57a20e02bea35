#include "assay/ops/op.h"

#include <map>

namespace assay::ops {
namespace {

std::map<std::string_view, Op>& registry() {
  static std::map<std::string_view, Op> ops;
  return ops;
}

}  // namespace

Register::Register(Kind kind, std::initializer_list<Op> ops) {
  for (const Op& op : ops) registry().emplace(op.name, op).first->second.kind = kind;
}

const Op* find_op(std::string_view name, int64_t opset) {
  const auto found = registry().find(name);
  return found != registry().end() && found->second.since <= opset ? &found->second : nullptr;
}

std::vector<const Op*> all_ops() {
  std::vector<const Op*> ops;
  for (const auto& [name, op] : registry()) ops.push_back(&op);
  return ops;
}

Dim cost_of(const Op& op, const ShapeContext& c) {
  if (const std::optional<Dim>& cost = c.cost()) return *cost;
  if (op.kind == Kind::kMove) return 0;
  const auto count = [](const Type& type) { return type.shape ? product(*type.shape) : Dim::unknown(); };
  Dim outputs = count(c.output_type());
  if (op.kind != Kind::kCompute || !c.has_input(0)) return outputs;
  const Dim inputs = count(c.type(0));
  return outputs.is_number() && inputs.is_number() && outputs.value() > inputs.value() ? outputs : inputs;
}

}  // namespace assay::ops
