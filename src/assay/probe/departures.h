#pragma once

#include <functional>

#include "assay/engines/engine.h"

namespace assay::probe {

// One way in which a measured profile is coarser than what the engine was presumed to do.
struct Departure {
  std::string key;  // "accumulator.matmul.float16"

  // Departures with the same `design` are reported as one: "adds float16 in fp16", in the `part` "matrix products".
  std::string design, part;

  // Whether it touches an operator that gives or reads that type.
  std::function<bool(const Node&, DType)> touches;

  // Takes it out of a profile.
  std::function<void(Profile&)> undo;

  bool is_imitated = true;  // by `sim`
};

std::vector<Departure> departures_of(const Profile& profile, const Profile& presumed);

// One warning for departures of one design, with the setting that was seen to turn them off.
Finding warning_of(std::span<const Departure> departures, const engines::Info& engine, const engines::Spec& spec);

// Each list has those of one design.
std::vector<std::vector<Departure>> by_design(std::span<const Departure> departures);

}  // namespace assay::probe
