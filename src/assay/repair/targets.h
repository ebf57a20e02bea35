#pragma once

#include "assay/lint/target.h"
#include "assay/repair/editor.h"
#include "assay/repair/repair.h"

// Repairs for an engine that is known only by its table of operators.
namespace assay::repair {

// Whether all the targets take a new node. Empty if there are none.
Editor::Accepts taken_by(std::span<const lint::Target> targets);

// The model in an opset that the targets read, with each node that they lack written with those that they have. Each
// change is added to the report.
Model fitted_to(std::span<const lint::Target> targets, Model model, const TensorMap& feeds, Report& report);

// What `lint --target` finds of that model.
std::vector<Finding> objections_of(std::span<const lint::Target> targets, const Model& model);

}  // namespace assay::repair
