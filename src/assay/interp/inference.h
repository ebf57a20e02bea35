#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "assay/ops/context.h"

namespace assay::interp {

// The types and shapes of a model's values, as far as they follow from those of its inputs. Small tensors that depend
// only on shapes and constants are computed on the way.
class Inference {
 public:
  // An input that is not listed has the type that the file declares. The model must be in order.
  Inference(const Model& model, const std::map<std::string, Type>& inputs);

  // What the file declares, for a value that no rule gives.
  [[nodiscard]] const Type& type_of(const Value& value) const;

  // What is wrong with the first node that breaks its operator's rules.
  [[nodiscard]] const std::optional<Error>& first_conflict() const { return first_conflict_; }

 private:
  void infer(const Node& node, const Model& model);
  [[nodiscard]] ops::Known known(const Value* value) const;

  std::unordered_map<const Value*, ops::Known> known_;
  std::optional<Error> first_conflict_;
};

std::map<std::string, Type> types_of(const TensorMap& tensors);

}  // namespace assay::interp
