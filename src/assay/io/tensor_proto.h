#pragma once

#include <optional>
#include <string>

#include "assay/io/external_data.h"
#include "assay/io/wire.h"
#include "assay/ir/graph.h"

namespace assay::io {

struct DecodedTensor {
  std::string name;
  StoredTensor stored;
};

// Reads a TensorProto. Its raw, packed or external data is mapped, not copied.
DecodedTensor decode_tensor(const Bytes& message, ExternalFiles& files);

// Reads a SparseTensorProto as a dense tensor.
DecodedTensor decode_sparse_tensor(const Bytes& message, ExternalFiles& files);

// With a `place`, the message only points there.
Rope encode_tensor(const std::string& name, const StoredTensor& stored,
                   const std::optional<ExternalPlace>& place = std::nullopt);

}  // namespace assay::io
