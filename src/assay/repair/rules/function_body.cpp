#include <ranges>

#include "assay/io/schemas.h"
#include "assay/ir/group.h"
#include "assay/repair/rule.h"

// ONNX defines many operators by simpler ones, and `convert` knows a few more such definitions.
namespace assay::repair {
namespace {

bool write_as_body(Draft& d) {
  if (!canonical_domain(d.node.domain).empty() || has_subgraphs(&d.node) ||
      interp::is_random(d.node, d.patch.context().model))
    return false;
  const conversion::Step step{d.node.op_type, d.node.inputs(), d.node.attributes, d.node.outputs().size()};
  if (d.form == 0) {
    const std::optional<Values> results = conversion::decompose(d, step);
    return results && d.give(*results);
  }
  // An operator often got its body in a later opset than its meaning.
  const io::Schema* own = io::find_schema(d.node.op_type, d.patch.opset());
  for (int64_t opset = d.patch.opset(); own != nullptr && opset <= io::newest_opset(); ++opset) {
    const io::Schema* later = io::find_schema(d.node.op_type, opset);
    if (later == nullptr || later->attributes != own->attributes || later->inputs.size() != own->inputs.size()) break;
    const std::vector<Type> types(
        std::from_range, step.inputs | std::views::transform([&](const Value* v) { return d.patch.known(v).type; }));
    if (later->is_function && io::standard_function(d.node, opset, types))
      return d.give(d.write_body(step, opset, "its definition has a loop or a branch"));
  }
  return false;
}

const Register kFunctionBody{{.name = "function-body",
                              .text = "written with the simpler operators that define it",
                              .write = write_as_body,
                              .forms = 2,
                              .rank = 4}};

}  // namespace
}  // namespace assay::repair
