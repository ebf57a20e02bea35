#include "worker/engines/ort/native/ort_variants.h"

#include <algorithm>
#include <array>
#include <utility>

namespace assay::worker {
namespace {

// The log names only the transformer that holds these, though each can be disabled by its own name.
constexpr std::array kRules{
    "CastChainElimination", "CastElimination",     "ClipQuantRewrite",   "ConvAddFusion",
    "ConvBNFusion",         "ConvMulFusion",       "DivMulFusion",       "EliminateDropout",
    "EliminateIdentity",    "EliminateSlice",      "ExpandElimination",  "FuseReluClip",
    "GemmSumFusion",        "GemmTransposeFusion", "LabelEncoderFusion", "MatMul_BatchNormalization_Fusion",
    "NoopElimination",      "NotWhereFusion",      "Pad_Fusion",         "PreShapeNodeElimination",
    "ReluQuantRewrite",     "UnsqueezeElimination"};

constexpr std::array kBroadSettings{"config.session.disable_prepacking=1", "level=extended", "level=basic",
                                    "level=none"};

}  // namespace

void OptimizerLog::read(std::string_view line) {
  constexpr std::string_view kStart = "GraphTransformer ";
  const size_t end = line.find(" modified: ");
  if (line.substr(0, kStart.size()) != kStart || end == std::string_view::npos) return;
  const std::string name(line.substr(kStart.size(), end - kStart.size()));
  const std::scoped_lock lock(mutex_);
  const auto add_to = [&](std::vector<std::string>& names) {
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  };
  add_to(ran_);
  if (line.find(" modified: 1") == end) add_to(changed_);
}

std::vector<std::string> OptimizerLog::take(bool all) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> names = all ? ran_ : changed_;
  ran_.clear();
  changed_.clear();
  return names;
}

void add_variants(const std::vector<std::string>& applied, const OrtSettings& settings, wire::Message& reply) {
  // An earlier optimiser often only prepares the graph for a later one, so the last come first.
  std::vector<std::string> names;
  bool has_rules = false;
  for (auto name = applied.rbegin(); name != applied.rend(); ++name) {
    if (name->find("RuleBasedTransformer") == std::string::npos) {
      names.push_back(*name);
    } else if (!std::exchange(has_rules, true)) {
      names.insert(names.end(), kRules.begin(), kRules.end());
    }
  }
  const std::string start = "disable=" + settings.disabled() + (settings.disabled().empty() ? "" : "+");
  for (const std::string& name : names) reply.add("option", start + name).add("optimizer", name);
  reply.add("option", "config.session.x64quantprecision=1");
  reply.add("meaning", "saturation sums of two 8-bit products saturate at 16 bits, as on x86 processors without VNNI");
  for (const char* option : kBroadSettings) reply.add("option", option);
}

}  // namespace assay::worker
