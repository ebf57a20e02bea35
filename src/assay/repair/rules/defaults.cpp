#include "assay/io/schemas.h"
#include "assay/repair/rule.h"

// An engine may take an attribute that is left out for another value than ONNX does, often that of an older opset.
namespace assay::repair {
namespace {

bool spell_out_defaults(Draft& d) {
  if (!canonical_domain(d.node.domain).empty()) return false;
  std::vector<Attribute> missing = io::default_attributes(d.node.op_type, d.patch.opset());
  std::erase_if(missing, [&](const Attribute& each) { return d.node.attribute(each.name) != nullptr; });
  return !missing.empty() && d.give(d.again(d.node.inputs(), missing));
}

const Register kDefaults{{.name = "explicit-defaults",
                          .text = "given each attribute that it left at its default",
                          .write = spell_out_defaults}};

}  // namespace
}  // namespace assay::repair
