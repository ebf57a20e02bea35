#include "assay/io/model_text.h"

#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <algorithm>
#include <locale>
#include <sstream>

#include "assay/base/error.h"
#include "assay/io/decode.h"
#include "assay/io/encode.h"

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

// ONNX's printer would keep six digits. This writes as many as read back as the same float64.
class ExactNumbers : public std::num_put<char> {
 protected:
  iter_type do_put(iter_type out, std::ios_base& /*stream*/, char /*fill*/, double value) const override {
    std::string digits = text("{}", value);
    if (digits.find_first_not_of("-0123456789") == std::string::npos) digits += ".0";
    return std::ranges::copy(digits, out).out;
  }
};

[[noreturn]] void unparsable(const std::string& complaint) {
  std::vector<std::string> lines = split(complaint, '\n');
  for (std::string& line : lines) line = trim(line).substr(0, kLongestComplaint);
  throw Error(Cause::kBadInput, text("this is not valid ONNX text: {}", join(lines, " ")),
              "the syntax is described at https://onnx.ai/onnx/repo-docs/Syntax.html");
}

}  // namespace

Model parse_model(const std::string& source, const Path& path) {
  require_shallow(source);
  onnx::ModelProto proto;
  std::string complaint;
  try {
    complaint = onnx::OnnxParser::Parse(proto, source.c_str()).ErrorMessage();
  } catch (const std::exception& error) {
    complaint = error.what();
  }
  if (!complaint.empty()) unparsable(complaint);
  ExternalFiles files(path);
  return decode_model(Bytes(proto.SerializeAsString()), files);
}

std::string print_model(const Model& model) {
  const Rope message = encode_model(model, {.lists_elements = true});
  onnx::ModelProto proto;
  if (message.size() > INT32_MAX || !proto.ParseFromString(message.flatten())) {
    unsupported("the model is too large for ONNX's text format");
  }
  std::ostringstream out;
  out.imbue(std::locale(std::locale::classic(), new ExactNumbers));
  out << proto << '\n';
  return out.str();
}

}  // namespace assay::io
