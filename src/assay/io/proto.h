#pragma once

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <string>
#include <utility>

// Helpers for moving fields between ONNX's messages and the graph. A field that is present but empty stays in the
// message's `rest`, so that writing gives back the very bytes that were read.
namespace assay::io {

template <class Proto>
Proto parse_rest(const std::string& rest) {
  Proto proto;
  std::ignore = proto.ParseFromString(rest);  // We serialised it.
  return proto;
}

// A file may name any opset, and libonnx takes an int.
inline int as_version(int64_t opset) { return static_cast<int>(std::clamp<int64_t>(opset, 0, INT32_MAX)); }

}  // namespace assay::io

// Moves a string field out of a message.
#define ASSAY_TAKE(proto, field)         \
  [&] {                                  \
    std::string taken = (proto).field(); \
    if (!taken.empty()) {                \
      (proto).clear_##field();           \
    }                                    \
    return taken;                        \
  }()

// Puts it back.
#define ASSAY_PUT(proto, field, value) ((value).empty() ? void() : (proto).set_##field(value))
