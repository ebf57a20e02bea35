#include <onnx/defs/parser.h>

#include <algorithm>

#include "assay/base/error.h"
#include "assay/io/decode.h"
#include "assay/io/model_text.h"

namespace assay::io {
namespace {

constexpr int kDeepestBrackets = 256;
constexpr size_t kLongestComplaint = 300;

// ONNX's parser recurses on brackets, with no limit of its own.
void require_shallow(std::string_view source) {
  int depth = 0;
  for (size_t i = 0; i < source.size(); ++i) {
    const char c = source[i];
    if (c == '#') {
      while (i < source.size() && source[i] != '\n') ++i;
    } else if (c == '"') {
      for (++i; i < source.size() && source[i] != '"';) i += source[i] == '\\' ? 2 : 1;
    } else if (c == '{' || c == '(') {
      if (++depth > kDeepestBrackets) unsupported("its brackets nest more than {} deep", kDeepestBrackets);
    } else if (c == '}' || c == ')') {
      depth = std::max(depth - 1, 0);
    }
  }
}

[[noreturn]] void unparsable(const std::string& complaint) {
  std::vector<std::string> lines = split(complaint, '\n');
  for (std::string& line : lines) line = trim(line).substr(0, kLongestComplaint);
  throw Error(Cause::kBadInput, text("this is not valid ONNX text: {}", join(lines, " ")),
              "the syntax is described at https://onnx.ai/onnx/repo-docs/Syntax.html");
}

}  // namespace

Model parse_model(const std::string& source, const Path& path) {
  if (source.contains('\0')) unparsable("it holds a zero byte");  // The parser would take that for the end.
  require_shallow(source);
  onnx::ModelProto proto;
  std::string complaint;
  try {
    complaint = onnx::OnnxParser::Parse(proto, source).ErrorMessage();
  } catch (const std::exception& error) {
    complaint = error.what();
  }
  if (!complaint.empty()) unparsable(complaint);
  ExternalFiles files(path);
  return decode_model(Bytes(proto.SerializeAsString()), files);
}

}  // namespace assay::io
