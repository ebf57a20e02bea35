#pragma once

#include <functional>
#include <optional>

#include "assay/io/external_data.h"
#include "assay/io/wire.h"
#include "assay/ir/graph.h"

namespace assay::io {

// Says where a tensor's bytes go, or nothing to keep them in the message.
using Placer = std::function<std::optional<ExternalPlace>(const StoredTensor&, bool is_main_graph_weight)>;

struct Encoding {
  Placer place;
  bool lists_elements = false;  // in typed fields, even where the file had raw bytes
};

// Serialises a ModelProto. A model that was read and not changed gives the bytes that protobuf would write for it.
Rope encode_model(const Model& model, const Encoding& encoding = {});

// Serialises a NodeProto.
Rope encode_node(const Node& node);

// Equal for nodes with the same operator, attributes and number of outputs.
std::string operation_of(const Node& node);

}  // namespace assay::io
