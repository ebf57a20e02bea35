#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "assay/ir/graph.h"

// What libonnx knows about operators. The first question costs about 30 ms, so commands ask only when they must.
namespace assay::io {

bool is_standard_operator(const std::string& domain, const std::string& op_type, int64_t opset);

// One version of a standard operator.
struct Schema {
  struct Formal {
    std::string name;
    std::vector<DType> types;  // of a tensor, or of those in a sequence or an optional
    std::string constraint;    // those with the same one have the same type; empty for none
  };

  std::vector<Formal> inputs, outputs;
  std::vector<std::string> attributes;
  bool is_function = false;  // ONNX defines it by other operators.
};

// Null if the opset is unknown, lacks the operator, or has deprecated it. Opsets with the same version get the same
// object.
const Schema* find_schema(const std::string& op_type, int64_t opset);

// The newest opset that assay knows, or 0 for an unknown domain. This and the next two do not load libonnx's schemas.
int64_t newest_opset(std::string_view domain = "");
// Whether the opset is newer than that. Any operator may have changed there, so no rule of assay's holds for it.
bool is_unknown_opset(std::string_view domain, int64_t opset);
// Throws if is_unknown_opset().
void require_known_opset(std::string_view domain, int64_t opset);

// The unknown opsets that the model and its functions import.
std::vector<Opset> unknown_opsets(const Model& model);

int64_t newest_ir_version();
// The lowest IR version that allows the model's opsets and functions. With an unknown opset it is the model's own.
int64_t lowest_ir_version(const Model& model);
// The first opset that has the operator; 0 if none does.
int64_t first_opset_with(const std::string& op_type);
// The operators of the newest opset, sorted by name.
std::vector<std::string> standard_operators();

// Each attribute of a standard operator that has a default, with that value.
std::vector<Attribute> default_attributes(const std::string& op_type, int64_t opset);

// The body by which ONNX defines this node's operator in terms of others, if it has one.
std::optional<Function> standard_function(const Node& node, int64_t opset, std::span<const Type> input_types);

}  // namespace assay::io
