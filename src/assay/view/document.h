#pragma once

#include <optional>

#include "assay/base/finding.h"
#include "assay/io/manual.h"
#include "assay/io/properties.h"
#include "assay/view/blocks.h"

// All that is shown of one model, in tables that refer to each other by index. -1 stands for none.
namespace assay::view {

struct TensorEntry {
  std::string name;
  Type type;
  std::string role;      // "weight" or "constant" if the file holds it; else empty
  std::string elements;  // the values of a scalar or a shape: "[batch,768]"
  std::string constant_node;
  int64_t bytes = -1;
  io::Properties properties;
  Tensor stored;  // not yet read
  bool may_be_weights = false;
};

struct AttributeEntry {
  std::string name, kind, text;
  std::vector<int> graphs;
  int tensor = -1;
  bool may_be_weights = false;
};

struct NodeEntry {
  std::string label, op;
  std::vector<int> inputs, outputs;
  std::vector<int> captured;  // what its subgraphs read from outside
  std::vector<AttributeEntry> attributes;
  int manual = -1;
  int function = -1;  // the graph of the function that it calls
  std::optional<Source> source;
  io::Properties properties;
  int64_t flops = -1, parameters = 0;
  bool is_shape_arithmetic = false;
};

struct GraphEntry {
  std::string name;
  std::vector<int> inputs, outputs;
  int root = 0;
  int owner = -1;  // the node, for a subgraph
  io::Properties properties;
};

struct Document {
  Path path;
  Model file;
  Model model;  // with its functions inlined, so that each call is a block with shapes of its own
  bool is_in_order = false;
  int64_t parameters = 0;
  io::Properties facts, metadata;
  std::vector<Finding> notes;
  std::vector<std::string> missing_files;  // the data files that were not found, as the model names them

  std::vector<GraphEntry> graphs;  // the main one, the functions, and then the subgraphs
  std::vector<Block> blocks;
  std::vector<NodeEntry> nodes;  // without the Constant nodes that other nodes read
  std::vector<TensorEntry> tensors;
  std::vector<io::Manual> manuals;

  // As reports have it. The first call reads the weights.
  [[nodiscard]] const std::string& digest() const;
  mutable std::string known_digest;
};

// Reads no weights. A model that cannot run opens too, with a note. `shapes` are as --shape gives them.
Document open_document(const Path& path, const std::vector<std::string>& shapes);

}  // namespace assay::view
