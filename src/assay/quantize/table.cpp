#include "assay/quantize/table.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/base/files.h"
#include "assay/io/json.h"
#include "assay/ir/group.h"

namespace assay::quantize {
namespace {

using io::Json;
using SortedJson = nlohmann::json;  // io::Json keeps insertion order, and so takes linear time for each new key.

constexpr int kFormat = 1;

// FNV-1a. Stored tables hold it, so it must not change.
std::string hash_of_nodes(const std::vector<Node*>& nodes) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](std::string_view bytes) {
    for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  };
  for (const Node* node : nodes) {
    add(node->op_type);
    for (const Value* input : node->inputs()) {
      if (input == nullptr) continue;
      add(input->name);
      if (const Tensor* tensor = input->constant(); tensor != nullptr && is_numeric(tensor->dtype()))
        add(tensor->bytes().view());
    }
  }
  return text("{:016x}", hash);
}

SortedJson to_json(const Histograms& histograms) {
  SortedJson all = SortedJson::object();
  for (const auto& [name, each] : histograms)
    all[name] = each.is_finite() ? SortedJson{{"min", each.ends.low},
                                              {"max", each.ends.high},
                                              {"drift", each.drift},
                                              {"bins", each.counts()}}
                                 : SortedJson();
  return all;
}

Histograms histograms_in(const Json& all) {
  Histograms histograms;
  for (const auto& [name, json] : all.items()) {
    Histogram& each = histograms[name];
    if (json.is_null()) {
      each.widen(INFINITY);
      continue;
    }
    for (const char* end : {"min", "max"}) each.widen(json.at(end).get<float>());
    each.drift = json.at("drift");
    for (const auto& [bin, count] : json.at("bins").get<std::map<uint16_t, uint64_t>>()) {
      if ((bin & 0x7f80) == 0x7f80) each.widen(INFINITY);
      each.add(bin, count);
    }
  }
  return histograms;
}

}  // namespace

Table Table::open(const Path& path, const Model& source) {
  if (path.empty()) return {};
  Table table{hash_of_nodes(source.graph->nodes())};
  if (std::ranges::any_of(source.graph->nodes(), has_subgraphs))
    table.subgraphs = hash_of_nodes(all_nodes(*source.graph));
  if (!is_there(path)) return table;
  const std::string help = "delete it, or give --calibration another path";
  const auto refuse = [&](std::string_view why) {
    throw Error(Cause::kBadInput, text("{} {}", path.string(), why), help);
  };
  io::read_json_file(path, "calibration table of assay's", help, [&](const Json& json) {
    if (json.at("format") != kFormat)
      throw Error(Cause::kBadInput, text("{} is from a later assay", path.string()), "update assay");
    table.samples = json.at("samples");
    table.sample_hashes = json.value("sample_hashes", std::set<size_t>());
    for (const auto& [name, each] : json.at("channels").items()) {
      const Channels& own = table.channels[name] = {each.at("peak"), each.at("mean"), each.at("square")};
      if (own.mean.size() != own.peak.size() || own.square.size() != own.peak.size()) refuse("is damaged");
    }
    if (json.at("model") != table.model || json.value("subgraphs", table.subgraphs) != table.subgraphs)
      refuse("was made for another model");
    if (!json.at("gains").is_null()) table.gains = json.at("gains").get<Gains>();
    for (const auto& [name, gains] : table.gains.value_or(Gains())) {
      if (!std::ranges::all_of(gains, [](double gain) { return gain > 0; })) refuse("is damaged");
    }
    table.tensors = histograms_in(json.at("tensors"));
    table.originals = histograms_in(json.at("originals"));
  });
  return table;
}

void Table::save(const Path& path) const {
  SortedJson json{{"format", kFormat},
                  {"model", model},
                  {"samples", samples},
                  {"sample_hashes", sample_hashes},
                  {"channels", SortedJson::object()},
                  {"gains", gains ? SortedJson(*gains) : SortedJson()},
                  {"tensors", to_json(tensors)},
                  {"originals", to_json(originals)}};
  if (!subgraphs.empty()) json["subgraphs"] = subgraphs;
  for (const auto& [name, each] : channels)
    json["channels"][name] = {{"peak", each.peak}, {"mean", each.mean}, {"square", each.square}};
  write_file(path, json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace assay::quantize
