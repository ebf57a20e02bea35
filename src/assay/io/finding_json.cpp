#include "assay/io/finding_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "assay/base/error.h"

namespace assay::io {

Json to_json(const Finding& finding) {
  Json json{{"rule", name_of(finding.rule)}, {"severity", name_of(finding.severity)},
            {"nodes", finding.nodes},        {"message", finding.message},
            {"details", finding.details},    {"help", finding.help}};
  const auto if_any = [&](const char* key, const auto& value) {
    if (!value.empty()) json[key] = value;
  };
  if_any("tensor", finding.tensor);
  for (const auto& [node, module, file, line] : finding.sources)
    json["sources"].push_back({{"node", node}, {"module", module}, {"file", file}, {"line", line}});
  for (const auto& [kind, words] : finding.explanations)
    json["explanations"].push_back({{"kind", kind}, {"text", words}});
  for (const auto& [output, change, rounding, words] : finding.effects)
    json["effects"].push_back({{"output", output}, {"change", change}, {"rounding", rounding}, {"text", words}});
  if (const auto& [shape, axes, plane] = finding.map; !shape.empty())
    json["map"] = {{"shape", shape}, {"axes", axes}, {"plane", plane}};
  if_any("optimizers", finding.optimizers);
  if_any("workaround", finding.workaround);
  if_any("reproducer", finding.reproducer);
  if_any("reproducer_content", finding.reproducer_content);
  if (finding.is_accepted) json["accepted"] = true;
  return json;
}

Finding finding_from(const Json& json) {
  const std::string name = json.at("rule");
  const std::optional<Rule> rule = rule_named(name);
  if (!rule) bad_input("it has a finding of the rule \"{}\", which this version of assay does not know", name);
  Finding finding{.rule = *rule,
                  .nodes = json.at("nodes"),
                  .tensor = json.value("tensor", ""),
                  .message = json.at("message"),
                  .details = json.at("details"),
                  .help = json.at("help"),
                  .optimizers = json.value("optimizers", std::vector<std::string>()),
                  .workaround = json.value("workaround", ""),
                  .reproducer = json.value("reproducer", ""),
                  .reproducer_content = json.value("reproducer_content", "")};
  for (const Severity severity : {Severity::kNote, Severity::kWarning}) {
    if (json.at("severity") == name_of(severity)) finding.severity = severity;
  }
  for (const Json& each : json.value("explanations", Json::array()))
    finding.explanations.push_back({each.at("kind"), each.at("text")});
  for (const Json& each : json.value("sources", Json::array()))
    finding.sources.push_back({each.at("node"), each.at("module"), each.at("file"), each.at("line")});
  // JSON has no infinity.
  const auto size_in = [](const Json& number) { return number.is_null() ? HUGE_VAL : number.get<double>(); };
  for (const Json& each : json.value("effects", Json::array()))
    finding.effects.push_back(
        {each.at("output"), size_in(each.at("change")), size_in(each.at("rounding")), each.at("text")});
  finding.is_accepted = json.value("accepted", false);
  if (json.contains("map")) finding.map = {json["map"].at("shape"), json["map"].at("axes"), json["map"].at("plane")};
  return finding;
}

}  // namespace assay::io
