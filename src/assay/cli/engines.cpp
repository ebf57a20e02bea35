#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"
#include "assay/engines/catalogue.h"

namespace assay::cli {
namespace {

Datum addition_record(const engines::Status& status) {
  return record("EngineAddition", "A further device of an engine, which is installed apart from it.",
                {{"spec", status.name, "As `--engine` takes it"},
                 {"available", status.info.has_value(), "Whether it started"},
                 {"summary", status.summary, "What it is"},
                 {"problem", status.problem, "Why it did not start, or empty"},
                 {"help", status.help, "How to get it"}});
}

Datum engine_status_record(const engines::Status& status) {
  const engines::Info info = status.info.value_or(engines::Info{.name = status.name});
  return extended(
      engine_record(info), "EngineStatus", "Whether an engine works here.",
      {{"available", status.info.has_value(), "Whether it started"},
       {"devices", info.available_devices, "Those that it offers"},
       {"summary", status.summary, "What it is"},
       {"problem", status.problem, "Why it did not start, or empty"},
       {"help", status.help, "How to get it, or another version of it"},
       {"additions", list_of(status.additions, addition_record), "Such as ONNX Runtime's plugin providers"}});
}

Datum engines_report(const std::vector<engines::Status>& statuses) {
  return record("EnginesReport", "",
                {{"engines", list_of(statuses, engine_status_record), "Each engine, or those of `--engine`"}});
}

void print_status(Terminal& out, const engines::Status& status) {
  const auto detail = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) out.line(text("{:11}{:9}{}", "", label, value));
  };
  out.put(text("{:10} ", status.name), Style::kBold);
  if (status.info) {
    out.put(status.info->version, Style::kGood).line((status.info->version.empty() ? "" : "   ") + status.summary);
    detail("library:", status.info->library);
    detail("devices:", join(status.info->available_devices, ", "));
    detail("kernels:", join(status.info->operators, ", "));
    for (const Finding& finding : status.info->findings) detail("warning:", finding.message);
  } else {
    out.put("missing", Style::kWary).line("   " + status.summary);
    detail("cause:", status.problem);
  }
  detail("help:", status.help);
  for (const engines::Status& addition : status.additions) {
    out.put(text("{:11}{:26}", "", addition.name), Style::kBold);
    out.put(addition.info ? "works  " : "missing", addition.info ? Style::kGood : Style::kWary);
    out.line("   " + addition.summary);
    if (!addition.info) out.line(text("{:13}{}", "", addition.help));
  }
}

}  // namespace

Command engines_command() {
  const auto spellings = std::make_shared<std::vector<std::string>>();
  return {.name = "engines",
          .summary = "Show which engines work here, and how to get the others",
          .examples = "assay engines\nassay engines --engine ort:lib=/opt/onnxruntime",
          .arguments = {{"--engine", "SPEC", "Try just this one, with its options. Repeatable", spellings.get(),
                         Role::kEngine}},
          .reports = [] { return std::vector{engines_report({})}; },
          .run =
              [spellings](const Output& output) {
                const std::vector<engines::Status> statuses = engines::survey(*spellings, {});
                output.show(engines_report(statuses).json(), [&] {
                  Terminal out(stdout);
                  for (const engines::Status& status : statuses) print_status(out, status);
                });
                const bool lacks_one =
                    std::ranges::any_of(statuses, [](const engines::Status& status) { return !status.info; });
                return lacks_one && !spellings->empty() ? kUnfinished : kAllWell;
              }};
}

}  // namespace assay::cli
