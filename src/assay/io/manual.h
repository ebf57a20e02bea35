#pragma once

#include <optional>
#include <string>
#include <vector>

namespace assay::io {

// ONNX's own documentation of one version of an operator. The texts are Markdown.
struct Manual {
  struct Entry {
    std::string name;
    std::string kind;  // a type's name, and whether it is optional
    std::string text;
  };

  int64_t since = 0;
  std::string text;
  std::vector<Entry> inputs, outputs, attributes, types;
};

std::optional<Manual> manual_of(const std::string& domain, const std::string& op_type, int64_t opset);

}  // namespace assay::io
