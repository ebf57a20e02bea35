#pragma once

#include "assay/advise/advise.h"

// The space that is searched.
namespace assay::advise {

// One configuration to time.
struct Point {
  engines::Spec spec;
  int64_t streams = 1;
  int64_t batch = 0;         // 0 keeps the batch size of the inputs
  std::string repaired_for;  // the engine for which the model is repaired, if it is

  [[nodiscard]] std::string spec_string() const;
  [[nodiscard]] std::string key() const { return text("{} {} {} {}", spec_string(), streams, batch, repaired_for); }
};

// The engine's defaults on each of its other devices, and in full precision if that is not its default.
std::vector<Point> other_starting_points(const Point& point, const engines::Info& engine);

// One setting that the search varies. Given a point, it returns that point with each value of the setting.
using Tunable = std::function<std::vector<Point>(const Point&)>;
std::vector<Tunable> tunables_for(const engines::Info& engine, const Goal& goal, const bench::Machine& machine,
                                  bool has_batch);

}  // namespace assay::advise
