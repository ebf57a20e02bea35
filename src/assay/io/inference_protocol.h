#pragma once

#include <optional>

#include "assay/io/tensor_file.h"

// Requests and responses of the Open Inference Protocol, in JSON and with Triton's binary tensors.
namespace assay::io {

// The HTTP header that says where the JSON ends, and the tensors' bytes begin.
inline constexpr auto kJsonSizeHeader = "inference-header-content-length";

// "FP32". Empty if the protocol has no such type.
std::string_view protocol_name_of(DType dtype);

struct Inference {
  struct Wanted {
    std::string name;
    std::optional<bool> is_binary;
  };

  std::string id;
  TensorSet tensors;

  // Only a request has these: the outputs that it asks for, and whether they are binary by default.
  std::vector<Wanted> wanted;
  bool wants_binary = false;
};

// `json_size` is that header's value. `role` is "inputs" or "outputs". Binary tensors share the body's memory.
Inference read_inference(const Bytes& body, std::string_view json_size, const char* role);

struct Packet {
  std::string body;
  std::optional<size_t> json_size;  // if there are binary tensors
};

// `members` is JSON text for further members of the top-level object, each followed by a comma.
Packet write_inference(std::string_view members, const char* role, const TensorSet& tensors,
                       const std::vector<bool>& are_binary);

// A JSON string. Bytes that are not UTF-8 are replaced.
std::string json_string(std::string_view untrusted);

}  // namespace assay::io
