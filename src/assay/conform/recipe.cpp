#include "assay/conform/recipe.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/base/error.h"
#include "assay/io/checker.h"
#include "assay/tensor/statistics.h"

namespace assay::conform {
namespace {

using enum DType;

// Exporters have not written older ones for years.
constexpr int64_t kOldestOpset = 11;
constexpr std::array<int64_t, 3> kOpsetsOfGraphs{13, 17, 21};

constexpr std::array kTypes{kFloat32, kFloat16, kBfloat16,     kFloat64,    kInt8,   kInt16,
                            kInt32,   kInt64,   kUint8,        kUint16,     kUint32, kUint64,
                            kBool,    kString,  kFloat8E4M3FN, kFloat8E5M2, kInt4,   kUint4};

std::vector<Recipe>& registry() {
  static std::vector<Recipe> recipes;
  return recipes;
}

bool is_narrow(DType type) { return is_numeric(type) && bits_of(type) < (is_float(type) ? 16 : 8); }

Case drafted(const Recipe& recipe, const Plan& plan) {
  constexpr int64_t kMostElementsAtRealSizes = 300'000;
  Draft draft = plan.has_real_sizes ? Draft(plan, kMostElementsAtRealSizes) : Draft(plan);
  recipe.write(draft, recipe.name);
  Case made = draft.finish();
  io::require_checker_passes(made.model);
  return made;
}

}  // namespace

Recipes::Recipes(std::initializer_list<Recipe> recipes) {
  for (const Recipe& recipe : recipes) {
    for (const std::string& name : split(recipe.name, ' ')) registry().emplace_back(recipe).name = name;
  }
  std::ranges::sort(registry(), {},
                    [](const Recipe& each) { return std::pair(each.is_graph(), lowercase(each.name)); });
}

const std::vector<Recipe>& all_recipes() { return registry(); }

std::span<const DType> all_types() { return kTypes; }

std::vector<int64_t> opsets_for(const Recipe& recipe, DType type, int64_t newest) {
  std::vector<int64_t> opsets;
  if (recipe.copy) return type == recipe.types[0] ? std::vector{recipe.opset} : opsets;
  if (recipe.types.empty() ? is_narrow(type) : !std::ranges::contains(recipe.types, type)) return opsets;
  const io::Schema* last = nullptr;
  for (int64_t opset = kOldestOpset; opset <= std::min(newest, io::newest_opset()); ++opset) {
    if (recipe.is_graph() && std::ranges::contains(kOpsetsOfGraphs, opset)) opsets.push_back(opset);
    const io::Schema* schema = io::find_schema(recipe.name, opset);
    if (schema == std::exchange(last, schema) || schema == nullptr) continue;
    const auto& formal =
        recipe.typed_by == Recipe::kOutput ? schema->outputs.at(0) : schema->inputs.at(recipe.typed_by);
    if (std::ranges::contains(formal.types, type)) opsets.push_back(opset);
  }
  return opsets;
}

std::optional<Case> make_case(const Recipe& recipe, const Plan& plan) {
  try {
    Case made = recipe.copy ? recipe.copy(plan) : drafted(recipe, plan);
    // Rewrites are free to assume that values are finite.
    const auto is_finite = [](const Tensor& x) { return statistics_of(x).nans + statistics_of(x).infinities == 0; };
    if (recipe.is_graph() && !std::ranges::all_of(made.values | std::views::values, is_finite)) return std::nullopt;
    return made;
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return std::nullopt;
  }
}

}  // namespace assay::conform
