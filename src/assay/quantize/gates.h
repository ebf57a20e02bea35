#pragma once

#include "assay/quantize/editor.h"

// One model in which any of many parts can be switched to another form of it, so that all are tried with one load.
namespace assay::quantize {

// A value of another model that stands for one of ours.
struct Counterpart {
  const Value* ours;
  const Value* theirs;
  DType our_type = DType::kFloat32, their_type = DType::kFloat32;
};

// Nodes of another model that compute some of our values from others.
struct Substitute {
  std::vector<const Node*> nodes;  // in order
  std::vector<Counterpart> inputs, outputs;
};

// Copies nodes into a graph, with the constants that they read. The copier must know the other values that they read.
void splice(Graph& to, std::span<const Node* const> nodes, Copier& copier);

Attribute cast_attribute(DType to);

class GatedModel {
 public:
  explicit GatedModel(const Model& model);

  // Its gate gets the next number. The nodes are copied, so their model need not live on.
  void add(const Substitute& substitute);
  Model finish();

  // The feeds, with one gate open, or all.
  [[nodiscard]] TensorMap opening(TensorMap feeds, size_t gate) const;
  [[nodiscard]] TensorMap opening_all(TensorMap feeds) const;

 private:
  Value* cast(Value* value, DType from, DType to);
  void add_if(Value* is_open, std::shared_ptr<Graph> open, const std::vector<Value*>& shut,
              const std::vector<Value*>& results, const std::vector<DType>& types);
  std::shared_ptr<Graph> passing_on(const std::vector<Value*>& values, const std::vector<DType>& types);

  Editor editor_;
  Value* gates_;
  int64_t count_ = 0;
  int64_t branches_ = 0;
};

// Estimates each item's mean harm over the samples, from `measure(item, sample)`. `together` is the harm of all items
// at once on each sample. All items are tried on a few samples, and only those that seem worst on further ones. That
// takes about three runs for each of the user's `samples`, and one at least for each item.
std::vector<double> harms_by_halving(size_t items, std::vector<double> together, size_t samples,
                                     const std::function<double(size_t, size_t)>& measure);

}  // namespace assay::quantize
