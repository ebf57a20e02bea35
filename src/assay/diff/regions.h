#pragma once

#include <unordered_set>

#include "assay/diff/divergence.h"
#include "assay/numerics/baseline.h"

// The parts of two models that are written differently, though they gave the same on a sample.
namespace assay::diff {

// One run of the reference, with a few elements of each tensor.
class SampledRun {
 public:
  explicit SampledRun(const Side& side);

  [[nodiscard]] const numerics::Truth& truth() const { return truth_; }
  [[nodiscard]] bool is_blank(const Value& value) const;                    // see inputs::is_blank()
  [[nodiscard]] std::optional<double> number_in(const Value& value) const;  // if it holds just one
  [[nodiscard]] bool agrees(const Value& value, const SampledRun& other_run, const Value& other) const;
  // Whether the two have one type and shape, and clearly other values.
  [[nodiscard]] bool differs(const Value& value, const SampledRun& other_run, const Value& other) const;

 private:
  struct Entry {
    DType dtype;
    Dims dims;
    Tensor elements;
    bool is_blank;
  };

  void add(const Value& value, const Estimate& estimate);

  std::unordered_map<const Value*, Entry> entries_;
  numerics::Truth truth_;
};

// Nodes of A and of B that make one tensor from the same inputs.
struct Region {
  Group a, b;
  std::pair<const Value*, const Value*> output;
  Pairs inputs;
};

class Regions {
 public:
  Regions(const Graph& a, const Graph& b, const Structure& structure, const SampledRun& run_a, const SampledRun& run_b);

  // B's value for one of A's, if the two are known to stand for each other. Else null.
  [[nodiscard]] const Value* partner(const Value& value) const;

  // Whether a node of either model has a twin that does the same to the same values.
  [[nodiscard]] bool is_unchanged(const Node& node) const { return unchanged_.contains(&node); }

  // The values of A at which a region ends.
  [[nodiscard]] const std::vector<const Value*>& ends() const { return ends_; }

  // None if the models make that value from different tensors, however far back one looks.
  [[nodiscard]] std::optional<Region> ending_at(const Value& end) const;

  // A's nodes from the nearest values that have a partner.
  [[nodiscard]] Group nodes_before(const Value& end) const;

 private:
  void pair(const Value& a, const Value& b);

  std::unordered_map<const Value*, const Value*> partners_;  // both ways
  std::unordered_set<const Node*> unchanged_;
  std::unordered_set<const Node*> static_;
  std::unordered_set<const Value*> outputs_;
  std::vector<const Value*> ends_;
};

}  // namespace assay::diff
