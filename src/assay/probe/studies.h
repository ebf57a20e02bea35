#pragma once

#include "assay/probe/experiment.h"

// Each study makes experiments on one side of an engine's arithmetic, and reads their results into the profile. It
// knows a closed list of designs, and leaves the profile as it is if none of them fits. A later one goes on from what
// the earlier ones found, so they stand in their order.
namespace assay::probe {

// How float32 is stored and rounded. The first experiment is the plainest of all.
void add_storage(DType dtype, Experiments& experiments);
void read_storage(const Experiments& experiments, Profile& profile);

// Whether small values are flushed to zero, and whether large ones saturate.
void add_range(DType dtype, Experiments& experiments);
void read_range(const Experiments& experiments, Profile& profile);

// Functions that come from a table or a short polynomial.
void add_functions(DType dtype, Experiments& experiments);
void read_functions(const Experiments& experiments, Profile& profile);

// The storage, factors and accumulator of each family.
void add_families(DType dtype, Experiments& experiments);
void read_families(const Experiments& experiments, Profile& profile);

void add_winograd(DType dtype, Experiments& experiments);
void read_winograd(const Experiments& experiments, Profile& profile);

// How the integer sum of a quantised product becomes a step.
void add_requantizers(DType activations, Experiments& experiments);
void read_requantizers(const Experiments& experiments, Profile& profile);

inline constexpr std::array kProbedTypes{DType::kFloat32, DType::kFloat16};

}  // namespace assay::probe
