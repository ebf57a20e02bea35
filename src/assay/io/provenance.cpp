#include "assay/io/provenance.h"

#include <re2/re2.h>

#include <set>
#include <tuple>

#include "assay/base/text.h"
#include "assay/io/proto.h"

namespace assay::io {
namespace {

// "['', 'layer1', 'layer1.0', 'relu_1']": the last is the operation, and the one before it the module.
std::string module_in_scopes(std::string_view scopes) {
  static const RE2 kModule(R"('([^']*)', '[^']*'\]$)");
  std::string module;
  return RE2::PartialMatch(scopes, kModule, &module) && !module.starts_with("_empty_nn_module") ? module : "";
}

// The older exporter names a node "/layer1/layer1.0/conv1/Conv", where an item of a container repeats the container.
std::string module_in_name(const Node& node) {
  const std::vector<std::string> parts = split(node.name, '/');
  if (parts.size() < 3 || !parts[0].empty() || !parts.back().starts_with(node.op_type)) return {};
  std::vector<std::string> path;
  for (const std::string& part : std::span(parts).subspan(1, parts.size() - 2)) {
    if (!path.empty() && part.starts_with(path.back() + ".")) path.pop_back();
    path.push_back(part);
  }
  return join(path, ".");
}

// The innermost frame that is not PyTorch's own.
void read_frames(std::string_view trace, const RE2& frame, bool is_innermost_first, Source& source) {
  static const RE2 kOfTorch(R"((^|-packages[/\\])torch[/\\]|^<)");
  std::string file;
  int64_t line = 0;
  while (RE2::FindAndConsume(&trace, frame, &file, &line)) {
    if (RE2::PartialMatch(file, kOfTorch)) continue;
    source.file = file;
    source.line = line;
    if (is_innermost_first) return;
  }
}

}  // namespace

std::optional<Source> source_of(const Node& node) {
  static const RE2 kPythonFrame(R"re(File "([^"\n]+)", line (\d+))re");
  static const RE2 kScriptFrame(R"((?m)^([^\n]+\.py)\((\d+)\): )");
  const auto proto = parse_rest<onnx::NodeProto>(node.rest);
  Source source{.node = node.label, .module = module_in_name(node)};
  read_frames(proto.doc_string(), kScriptFrame, true, source);
  for (const auto& entry : proto.metadata_props()) {
    if (entry.key() == "pkg.torch.onnx.name_scopes") source.module = module_in_scopes(entry.value());
    if (entry.key() == "pkg.torch.onnx.stack_trace") read_frames(entry.value(), kPythonFrame, false, source);
  }
  return source.module.empty() && source.file.empty() ? std::nullopt : std::optional(source);
}

std::map<std::string, std::string> module_classes_of(const Node& node) {
  std::vector<std::string> modules;
  std::vector<std::string> classes;
  const auto proto = parse_rest<onnx::NodeProto>(node.rest);
  for (const auto& entry : proto.metadata_props()) {
    if (entry.key() == "pkg.torch.onnx.name_scopes") modules = split(entry.value(), '\'');
    if (entry.key() == "pkg.torch.onnx.class_hierarchy") classes = split(entry.value(), '\'');
  }
  std::map<std::string, std::string> found;
  for (size_t i = 1; modules.size() == classes.size() && i + 2 < modules.size(); i += 2)
    found[modules[i]] = classes[i].substr(classes[i].rfind('.') + 1);
  return found;
}

std::vector<Source> sources_of(std::span<const Node* const> nodes) {
  std::vector<Source> sources;
  std::set<std::tuple<std::string, std::string, int64_t>> seen;
  for (const Node* node : nodes) {
    const std::optional<Source> source = source_of(*node);
    if (source && seen.emplace(source->module, source->file, source->line).second) sources.push_back(*source);
  }
  return sources;
}

}  // namespace assay::io
