#include "assay/quantize/settings.h"

#include <fnmatch.h>

#include <algorithm>

#include "assay/ir/functions.h"

namespace assay::quantize {
namespace {

template <class Enum, size_t N>
std::optional<Enum> choice_in(const std::string& given, std::string_view flag,
                              const std::array<const char*, N>& names) {
  std::vector<std::string> choices{"auto"};
  choices.append_range(names);
  const size_t place = choice_among(flag, given, choices);
  return place == 0 ? std::nullopt : std::optional(static_cast<Enum>(place - 1));
}

bool matches(const Node& node, const std::string& pattern) {
  return node.label == pattern || node.op_type == pattern ||
         ::fnmatch(pattern.c_str(), node.label.c_str(), FNM_NOESCAPE) == 0;
}

}  // namespace

Settings::Settings(const Options& options)
    : mode(choice_in<Mode>(options.mode, "--mode", kModes)),
      method(choice_in<Method>(options.method, "--method", kMethods)),
      metric(choice_in<Metric>(options.metric, "--metric", kMetrics)),
      has_seven_bits(choice_in<bool>(options.reduces_range, "--reduce-range", std::array{"off", "on"})) {
  const size_t colon = options.target.find(':');
  const std::string name = options.target.substr(0, colon);
  const auto* found = std::ranges::find(kTargets, name == "onnxruntime" ? "ort" : name, &Target::name);
  if (found == kTargets.end() || (colon != std::string::npos && name != "tensorrt"))
    throw Error(Cause::kBadInput,
                text("--target is ort, openvino, tensorrt or tensorrt:VERSION, and not \"{}\"", options.target),
                suggest(name, {"ort", "openvino", "tensorrt"}, "an engine's options go in --engine"));
  target = *found;
  if (colon != std::string::npos) tensorrt_version = options.target.substr(colon + 1);
  const int64_t major = parse_integer(tensorrt_version.substr(0, tensorrt_version.find('.'))).value_or(0);
  if (major < 8) bad_input("TensorRT's version is 8 or later, as in tensorrt:10.3, and not \"{}\"", tensorrt_version);
  if (major > 10 && !options.tensorrt_cache.empty())
    bad_input("TensorRT {} reads no calibration cache; give it the quantised model", major);
  if (mode == Mode::kDynamic && target.name != "ort")
    throw Error(Cause::kBadInput, text("{} has no integer kernels for ONNX's dynamic quantisation", name),
                "use --mode static, or int8-weights");
  if (!(options.percentile > 50 && options.percentile <= 100)) bad_input("--percentile is above 50, and at most 100");
  if (!metric && !options.data.labels.empty()) metric = Metric::kTop1;
  if (metric) budget_for(*metric, options.max_drop);
}

double budget_for(Metric metric, const std::string& max_drop) {
  if (max_drop.empty()) return usual_budget(metric);
  const bool is_percent = max_drop.ends_with('%');
  const double number = parse_number(trim(max_drop.substr(0, max_drop.size() - (is_percent ? 1 : 0)))).value_or(-1);
  if (!(number >= 0) || !std::isfinite(number) || (!is_percent && number > 0 && metric != Metric::kDivergence))
    bad_input("--max-drop takes a percentage with its sign, such as 1%, and not \"{}\"", max_drop);
  return is_percent ? number / 100 : number;
}

Nodes excluded_in(const Model& model, const Model& source, const std::vector<std::string>& patterns) {
  const Model flat = inline_functions(source);
  std::vector<std::string> known;
  for (const Node* node : flat.graph->nodes()) known.insert(known.end(), {node->label, node->op_type});
  Nodes excluded;
  for (const std::string& list : patterns) {
    for (const std::string& pattern : std::ranges::contains(known, list) ? std::vector{list} : split(list, ',')) {
      // A node that was merged with another is known by its output.
      std::set<std::string> outputs;
      for (const Node* node : flat.graph->nodes()) {
        if (matches(*node, pattern) && !node->outputs().empty() && node->outputs()[0] != nullptr)
          outputs.insert(node->outputs()[0]->name);
      }
      bool has_matched = !outputs.empty();
      for (const Node* node : model.graph->nodes()) {
        const Value* output = node->outputs().empty() ? nullptr : node->outputs()[0];
        if (!matches(*node, pattern) && (output == nullptr || !outputs.contains(output->name))) continue;
        excluded.insert(node);
        has_matched = true;
      }
      if (has_matched) continue;
      throw Error(Cause::kBadInput, text("--exclude {} matches no node", pattern),
                  suggest(pattern, known, "it takes a node's name, a pattern with * and ?, or an operator"));
    }
  }
  return excluded;
}

}  // namespace assay::quantize
