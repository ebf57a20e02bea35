#include "assay/cli/json.h"

#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

namespace assay::cli {
namespace {

constexpr int kFormat = 1;

}  // namespace

void print_json(const Json& body) {
  Json whole{{"format", kFormat}};
  whole.update(body);
  std::puts(whole.dump(2, ' ', true, Json::error_handler_t::replace).c_str());
}

void print_json_error(const Error& error) {
  constexpr std::array kCauses{"bad-input", "invalid-model", "unsupported", "unavailable"};
  print_json({{"error",
               {{"cause", kCauses.at(std::to_underlying(error.cause()))},
                {"message", error.what()},
                {"help", error.help()}}}});
}

Json to_json(std::span<const Finding> findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"rule", finding.rule},
                    {"severity", name_of(finding.severity)},
                    {"nodes", finding.nodes},
                    {"message", finding.message},
                    {"details", finding.details},
                    {"help", finding.help}});
    Json& json = list.back();
    const auto if_any = [&](const char* key, const auto& value) {
      if (!value.empty()) json[key] = value;
    };
    if_any("tensor", finding.tensor);
    for (const auto& [node, module, file, line] : finding.sources) {
      json["sources"].push_back({{"node", node}, {"module", module}, {"file", file}, {"line", line}});
    }
    for (const auto& [kind, words] : finding.explanations)
      json["explanations"].push_back({{"kind", kind}, {"text", words}});
    for (const auto& [output, change, rounding, words] : finding.effects) {
      json["effects"].push_back({{"output", output}, {"change", change}, {"rounding", rounding}, {"text", words}});
    }
    if_any("optimizers", finding.optimizers);
    if_any("workaround", finding.workaround);
    if_any("reproducer", finding.reproducer);
    if (finding.is_accepted) json["accepted"] = true;
  }
  return list;
}

Json to_json(const engines::Info& engine) {
  return {{"name", engine.name},
          {"version", engine.version},
          {"device", engine.device},
          {"precision", engine.title.empty() ? "" : engine.profile.name},
          {"library", engine.library},
          {"settings", engine.settings},
          {"host", engine.host}};
}

Json to_json(const std::string& name, const Type& type) {
  const std::optional<Dims> dims = type.dims();
  return {{"name", name},
          {"dtype", type.is_tensor() ? std::string(name_of(type.dtype)) : type.to_text()},
          {"shape", dims ? Json(*dims) : Json()}};
}

}  // namespace assay::cli
