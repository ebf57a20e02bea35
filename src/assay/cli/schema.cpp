#include <nlohmann/json.hpp>

#include "assay/cli/command.h"
#include "assay/cli/completion.h"
#include "assay/cli/json.h"
#include "assay/lint/rule.h"

namespace assay::cli {
namespace {

Json argument_schema(const Argument& argument) {
  // In the order of Argument::target's alternatives, and of Role.
  constexpr std::array kKinds{"text", "path", "list", "integer", "number", "number", "switch"};
  static_assert(kKinds.size() == std::variant_size_v<decltype(Argument::target)>);
  constexpr std::array kRoles{"plain",  "model",  "tensors", "engine",  "shapes",    "ranges",
                              "report", "update", "result",  "cluster", "shell-only"};
  const std::vector<std::string> flags = flags_of(argument);
  const bool is_required = flags.empty() && !argument.names.ends_with('?');
  return {{"name", flags.empty() ? argument.names.substr(0, argument.names.find('?')) : flags.back().substr(2)},
          {"flags", flags},
          {"required", is_required},
          {"placeholder", argument.placeholder},
          {"kind", kKinds.at(argument.target.index())},
          {"role", kRoles.at(std::to_underlying(argument.role))},
          {"default", join(values_of(argument), " ")},
          {"help", argument.help}};
}

Json command_schema(const Command& command) {
  Json json{
      {"name", command.name}, {"summary", command.summary}, {"arguments", Json::array()}, {"reports", Json::array()}};
  for (const Argument& argument : command.arguments) json["arguments"].push_back(argument_schema(argument));
  for (const Datum& report : command.reports()) json["reports"].push_back(schema_of(report));
  return json;
}

Json rule_schema(const RuleInfo& info) {
  constexpr std::array kFamilies{"verify", "diff", "rewrite", "bench", "quantize", "serve", "export", "lint"};
  return {{"name", info.name},
          {"family", kFamilies.at(std::to_underlying(info.family))},
          {"leaves_gap", leaves_gap(info.rule)},
          {"fixable", lint::is_fixable(info.rule)},
          {"severity", info.severity},
          {"summary", info.summary},
          {"explanation", info.explanation}};
}

ExitStatus show_schema(const Output& output) {
  Json schema{{"commands", Json::array()},
              {"error", schema_of(error_report(Error(Cause::kBadInput, "")))},
              {"rules", Json::array()}};
  // These commands have parsed nothing, so their targets hold the defaults.
  CommonOptions common;
  for (const Command& command : all_commands(common)) {
    if (!command.is_hidden) schema["commands"].push_back(command_schema(command));
  }
  for (const RuleInfo& info : all_rules()) schema["rules"].push_back(rule_schema(info));
  output.show(schema, [&] { std::fputs(document_of(schema).c_str(), stdout); });
  return kAllWell;
}

}  // namespace

Command schema_command() {
  return {.name = "schema",
          .summary = "For tools/generate.py: print each command's arguments and reports, and the rules",
          .run = show_schema,
          .is_hidden = true};
}

}  // namespace assay::cli
