#include "assay/conform/state.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/base/files.h"
#include "assay/io/finding_json.h"

namespace assay::conform {
namespace {

using io::Json;

constexpr int kFormat = 1;

void read(Report& report, const Json& json) {
  report.steps = json.at("steps");
  report.seconds = json.at("seconds");
  for (const Json& fault : json.at("faults")) report.faults.push_back(fault_from(fault));
  // A later version may have more cells.
  for (Cell& cell : report.cells) {
    const auto saved = json.at("cells").find(text("{} {}", cell.op, cell.type));
    if (saved == json.at("cells").end()) continue;
    cell = {cell.op, cell.type, saved->at("cases"), saved->at("refusal"), saved->at("open"), saved->at("faults")};
    if (std::ranges::any_of(cell.faults, [&](size_t index) { return index >= report.faults.size(); }))
      bad_input("a cell names a fault that is not there");
  }
}

}  // namespace

Json to_json(const Fault& fault) {
  return {{"key", fault.key},
          {"edge", name_of(fault.edge)},
          {"attributes", fault.attributes},
          {"cases", fault.cases},
          {"finding", io::to_json(fault.finding)},
          {"reproducer_content", fault.finding.reproducer_content}};
}

Fault fault_from(const Json& json) {
  Fault fault{json.at("key"), edge_named(json.at("edge").get<std::string>()), json.at("attributes"), json.at("cases"),
              io::finding_from(json.at("finding"))};
  fault.finding.reproducer_content = json.at("reproducer_content");
  return fault;
}

void save_state(const Report& report, const std::string& call, const Path& path) {
  Json json{{"format", kFormat},       {"call", call},           {"steps", report.steps}, {"seconds", report.seconds},
            {"faults", Json::array()}, {"cells", Json::object()}};
  for (const Fault& fault : report.faults) json["faults"].push_back(to_json(fault));
  for (const Cell& cell : report.cells) {
    json["cells"][text("{} {}", cell.op, cell.type)] = {
        {"cases", cell.cases}, {"refusal", cell.refusal}, {"open", cell.open}, {"faults", cell.faults}};
  }
  write_file(path, json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n");
}

void load_state(Report& report, const std::string& call, const Path& path) {
  const std::string help = "give --state another file, to start anew";
  io::read_json_file(path, "state that `assay conform` saved", help, [&](const Json& json) {
    try {
      if (json.at("format") != kFormat) bad_input("it is from a later version of assay");
      if (json.at("call") != call)
        bad_input("it is of another run: {}; this one is {}", json.at("call").get<std::string>(), call);
      read(report, json);
    } catch (const Error& error) {
      throw Error(Cause::kBadInput, text("{}: {}", path.string(), error.what()), help);
    }
  });
}

}  // namespace assay::conform
