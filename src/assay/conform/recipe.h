#pragma once

#include <functional>

#include "assay/conform/draft.h"

namespace assay::conform {

// How the cases of one row of the matrix are made.
struct Recipe {
  static constexpr int kOutput = -1;

  std::string name;  // an operator's, or "Pad+Pool" for a graph that invites fusion
  std::function<void(Draft&, const std::string& op)> write;

  int typed_by = 0;          // the operator's input that gets the column's type, or kOutput
  std::vector<DType> types;  // the columns, if they are not that input's usual types

  // In place of `write`, for the nodes of a user's model: so many forms, in the model's opset.
  std::function<Case(const Plan&)> copy;
  size_t forms = 1;
  int64_t opset = 0;

  [[nodiscard]] bool is_graph() const { return name.contains('+'); }
};

// A file registers its recipes by defining one of these. A name may list several operators, separated by spaces.
struct Recipes {
  Recipes(std::initializer_list<Recipe> recipes);
};

// The operators in order of name, and then the graphs.
const std::vector<Recipe>& all_recipes();

// The opsets in which the recipe is tried for that type: one for each version of its operator.
std::vector<int64_t> opsets_for(const Recipe& recipe, DType type, int64_t newest);

// The matrix's columns, in order.
std::span<const DType> all_types();

// Returns nothing unless both ONNX's checker and the reference accept the case.
std::optional<Case> make_case(const Recipe& recipe, const Plan& plan);

}  // namespace assay::conform
