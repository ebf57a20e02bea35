#include "assay/ops/op.h"

#include <map>

namespace assay::ops {
namespace {

std::map<std::string_view, Op>& registry() {
  static std::map<std::string_view, Op> ops;
  return ops;
}

}  // namespace

Register::Register(std::initializer_list<Op> ops) {
  for (const Op& op : ops) registry().emplace(op.name, op);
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

}  // namespace assay::ops
