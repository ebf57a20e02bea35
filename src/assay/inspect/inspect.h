#pragma once

#include <map>
#include <optional>

#include "assay/base/finding.h"
#include "assay/inputs/options.h"
#include "assay/inspect/memory.h"
#include "assay/io/properties.h"
#include "assay/tensor/statistics.h"

namespace assay::inspect {

// `assay inspect`
struct Options {
  Path model;
  inputs::Options inputs;  // their shapes, and for a tensor's statistics their values
  bool lists = false;      // the whole graph as text
  std::vector<std::string> nodes, tensors;

  // A part to cut out, between tensors or nodes.
  std::vector<std::string> from, to;
  Path output;
};

struct TypedName {
  std::string name;
  Type type;
};

// The totals over all the nodes of one operator.
struct Tally {
  std::string op;
  int64_t nodes = 0;
  int64_t parameters = 0;
  int64_t flops = 0;
};

struct TensorView {
  std::string name;
  Type type;
  std::string role;  // "input", "weight", "constant" or "activation"
  std::string producer;
  std::vector<std::string> readers;
  std::string sample;  // the inputs that an activation's values come from
  std::optional<Statistics> statistics;
  std::vector<std::string> first_values;
  std::vector<int64_t> histogram;  // from the smallest value to the largest
};

struct NodeView {
  std::string name, op;
  std::vector<TypedName> inputs, outputs;
  io::Properties attributes, metadata;
  std::optional<Source> source;
  Dim flops;
};

struct Report {
  Path model;
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;
  std::string producer;
  io::Properties metadata;
  std::vector<TypedName> inputs, outputs;
  int64_t nodes = 0;  // with the model's functions inlined, and with those of subgraphs
  int64_t functions = 0;

  std::vector<Tally> operators;  // the most FLOPs first
  std::map<DType, int64_t> parameters;
  int64_t weight_bytes = 0;

  int64_t tensors = 0;
  std::vector<std::string> unknown_shapes;  // the tensors whose type or shape is not fully known

  // The figures below hold for these sizes of the inputs. Empty if no sizes could be chosen.
  std::vector<TypedName> sized_inputs;
  Dim symbolic_flops;
  int64_t flops = 0;
  std::vector<std::string> uncounted;  // nodes whose cost is not known
  Peak peak;

  std::vector<std::string> listing;
  std::vector<NodeView> shown_nodes;
  std::vector<TensorView> shown_tensors;
  Path written;  // The rest of the report is then about that part.
  std::vector<Finding> findings;
};

Report inspect(const Options& options);

// Whether the value is a constant that counts as trained: a float, or an integer of under 64 bits. Shapes, axes and
// indices are int64, and do not count.
bool is_parameter(const Value& value);

// Whether its element type and all its sizes are known, if only by name.
bool is_fully_known(const Type& type);

}  // namespace assay::inspect
