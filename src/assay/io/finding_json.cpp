#include "assay/io/finding_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "assay/base/error.h"
#include "assay/io/datum.h"

namespace assay::io {
namespace {

Datum source_record(const Source& source) {
  return record("Source", "Where a node comes from in the PyTorch program. What the model does not say is empty.",
                {{"node", source.node, "The node"},
                 {"module", source.module, "The module that made it"},
                 {"file", source.file, "The innermost source file outside PyTorch"},
                 {"line", source.line, "The line in that file"}});
}

Datum explanation_record(const Explanation& explanation) {
  return record("Explanation", "A hypothesis that fits a wrong result.",
                {{"kind", explanation.kind, "Its name, such as `gain`"},
                 {"text", explanation.text, "It in words, with the values"}});
}

Datum effect_record(const Effect& effect) {
  return record("Effect", "What a fault does to one of the model's outputs.",
                {{"output", effect.output, "The output"},
                 {"change", finite_or_null(effect.change), "Its largest change"},
                 {"rounding", finite_or_null(effect.rounding), "How much rounding explains there"},
                 {"text", effect.text, "The same in words"}});
}

Datum error_map_record(const ErrorMap& map) {
  return record(
      "ErrorMap",
      "Where the wrong values of a tensor lie. An axis is cut into at most 64 bins. A bin is a digit: 0 if all "
      "is right there, and up to 9 for the highest share of wrong values.",
      {{"shape", map.shape, "The tensor's shape"},
       {"axes", map.axes, "The bins of each axis"},
       {"plane", map.plane, "The rows of bins over the last two axes"}});
}

Datum unless_empty(const Datum& datum) {
  const Json& value = datum.json();
  return only_if(value.is_string() ? !value.get_ref<const std::string&>().empty() : !value.empty(), datum);
}

}  // namespace

Datum finding_record(const Finding& finding) {
  constexpr std::array kSeverities{"note", "warning", "error"};
  return record(
      "Finding", "One thing that a command has to tell.",
      {{"rule", name_of(finding.rule), "The name of its [rule](findings.md)"},
       {"severity", one_of("Severity", kSeverities, finding.severity), "Only an error makes the exit status 1"},
       {"nodes", finding.nodes, "The nodes that it is about"},
       {"message", finding.message, "What was found"},
       {"details", finding.details, "The evidence, a line each"},
       {"help", finding.help, "A way out, or empty"},
       {"tensor", unless_empty(finding.tensor), "The tensor that it is about"},
       {"sources", unless_empty(list_of(finding.sources, source_record)), "Where the nodes are in the PyTorch program"},
       {"explanations", unless_empty(list_of(finding.explanations, explanation_record)), "Each hypothesis that fits"},
       {"effects", unless_empty(list_of(finding.effects, effect_record)), "What the fault does to the outputs"},
       {"map", only_if(!finding.map.shape.empty(), error_map_record(finding.map)), "Where the wrong values lie"},
       {"optimizers", unless_empty(finding.optimizers), "The engine's optimisers at fault"},
       {"workaround", unless_empty(finding.workaround), "An `--engine` value that avoids the fault"},
       {"reproducer", unless_empty(finding.reproducer), "A folder with a model that shows it"},
       {"reproducer_content", unless_empty(finding.reproducer_content), "A phrase on what that folder holds"},
       {"accepted", only_if(finding.is_accepted, true), "True if the file of accepted findings has made it a note"}});
}

Json to_json(const Finding& finding) { return finding_record(finding).json(); }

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
