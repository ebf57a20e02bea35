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

const engines::EngineDescriptor& target_named(const std::string& given) {
  const std::string name = given.substr(0, given.find(':'));
  const engines::EngineDescriptor* found = engines::find_descriptor(name);
  if (found != nullptr && found->quantization && (name == given || found->quantization->check_version != nullptr))
    return *found;
  std::vector<std::string> names;
  std::vector<std::string> forms;
  for (const engines::EngineDescriptor& engine : engines::descriptors()) {
    if (!engine.quantization) continue;
    names.push_back(engine.name);
    forms.push_back(engine.name);
    if (engine.quantization->check_version != nullptr) forms.push_back(engine.name + ":VERSION");
  }
  throw Error(Cause::kBadInput, text("--target is {}, and not \"{}\"", alternatives(forms), given),
              suggest(name, names, "an engine's options go in --engine"));
}

// A cache is of the float model, so it can be written beside a model for a target that reads none.
std::optional<engines::CalibrationCache> cache_for(const Target& target) {
  if (target.cache) return target.cache;
  for (const engines::EngineDescriptor& engine : engines::descriptors()) {
    if (engine.quantization && engine.quantization->cache) return engine.quantization->cache;
  }
  return std::nullopt;
}

}  // namespace

Settings::Settings(const Options& options)
    : engine(target_named(options.target)),
      target(engine.quantization.value_or(Target())),
      cache(options.tensorrt_cache.empty() ? std::nullopt : cache_for(target)),
      cache_version(cache ? cache->usual_version : ""),
      mode(choice_in<Mode>(options.mode, "--mode", kModes)),
      method(choice_in<Method>(options.method, "--method", kMethods)),
      has_seven_bits(choice_in<bool>(options.reduces_range, "--reduce-range", std::array{"off", "on"})) {
  if (!options.engine.empty())
    engines::require_fit_for(engines::Purpose::kQuantize, engines::Spec::parse(options.engine));
  if (const size_t colon = options.target.find(':'); colon != std::string::npos) {
    const std::string version = options.target.substr(colon + 1);
    target.check_version(version, cache.has_value());
    if (target.cache) cache_version = version;
  }
  if (mode == Mode::kDynamic && !target.has_dynamic_kernels)
    throw Error(Cause::kBadInput, text("{} has no integer kernels for ONNX's dynamic quantisation", engine.name),
                "use --mode static, or int8-weights");
  if (options.block != 0) {
    if (mode != Mode::kInt4Weights) bad_input("--block-size goes with --mode int4-weights");
    target.block =
        int64_t{16} << choice_among("--block-size", std::to_string(options.block), {"16", "32", "64", "128", "256"});
  }
  if (!(options.percentile > 50 && options.percentile <= 100)) bad_input("--percentile is above 50, and at most 100");
  if (const std::optional<Metric> metric = metrics::metric_named(options.quality.metric))
    budget_for(*metric, options.quality.max_drop);
}

Nodes excluded_in(const Model& model, const Model& source, const std::vector<std::string>& patterns) {
  const Model flat = inline_functions(source);
  std::vector<std::string> known;
  for (const Node* node : all_nodes(*flat.graph)) known.insert(known.end(), {node->label, node->op_type});
  Nodes excluded;
  for (const std::string& list : patterns) {
    for (const std::string& pattern : std::ranges::contains(known, list) ? std::vector{list} : split(list, ',')) {
      // A node that was merged with another is known by its output.
      std::set<std::string> outputs;
      for (const Node* node : all_nodes(*flat.graph)) {
        if (matches(*node, pattern) && !node->outputs().empty() && node->outputs()[0] != nullptr)
          outputs.insert(node->outputs()[0]->name);
      }
      bool has_matched = !outputs.empty();
      for (const Node* node : all_nodes(*model.graph)) {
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
