#pragma once

#include "assay/advise/advise.h"

// The space that is searched.
namespace assay::advise {

struct Point {
  engines::Spec spec;
  int64_t streams = 1;
  int64_t batch = 0;  // 0 is as the inputs have it

  [[nodiscard]] std::string spec_string() const;
  [[nodiscard]] std::string key() const { return text("{} {} {}", spec_string(), streams, batch); }
};

// The other ways to start from an engine's defaults: its other devices and precisions.
std::vector<Point> starts_beside(const Point& point, const engines::Info& engine);

// Each knob gives the other values that it can have, from wherever the search stands.
using Knob = std::function<std::vector<Point>(const Point&)>;
std::vector<Knob> knobs_for(const engines::Info& engine, const Goal& goal, const bench::Machine& machine,
                            bool has_batch);

}  // namespace assay::advise
