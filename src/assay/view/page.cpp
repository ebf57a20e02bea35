#include "assay/view/page.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/io/datum.h"
#include "assay/io/digest.h"
#include "assay/view/document_json.h"

namespace assay::view {
namespace {

constexpr size_t kLargestReport = 256 << 20;

Json read_report(const Path& file) {
  const std::string help = "a report is what a command prints with --json, or writes with --json-file";

  Json report;
  io::read_json_file(
      file, "report of assay's", help,
      [&](Json& json) {
        std::ignore = json.at("format");
        report = std::move(json);
      },
      kLargestReport);
  if (report.contains("error"))
    throw Error(Cause::kBadInput, text("{} holds only the error of a command that failed", file.string()),
                "run that command again");
  return report;
}

// The digests of the models that a report is about. Those of released versions have none.
std::vector<std::string> digests_in(const Json& report) {
  std::vector<const Json*> subjects{&report};
  if (report.contains("a")) subjects.push_back(&report["a"]);
  if (report.contains("models") && report["models"].is_array()) {
    for (const Json& model : report["models"]) subjects.push_back(&model);
  }
  std::vector<std::string> digests;
  for (const Json* subject : subjects) {
    if (subject->contains("digest") && (*subject)["digest"].is_string()) digests.push_back((*subject)["digest"]);
  }
  return digests;
}

// A report of `diff` spells out the values that changed, in its changes and in the findings that repeat those.
void hide_changed_values(Json& report) {
  std::set<std::string> texts;
  for (Json& change : report["changes"]) {
    if (change.is_object() && change["kind"] == "changed" && change["text"].is_string()) texts.insert(change["text"]);
  }
  report["changes"] = Json::array();  // The page has its own.
  for (Json& finding : report["findings"]) {
    if (!finding.is_object() || !finding["details"].is_array()) continue;
    std::erase_if(finding["details"].get_ref<Json::array_t&>(), [&](const Json& line) {
      return line.is_string() && std::ranges::any_of(texts, [&](const std::string& words) {
               return line.get_ref<const std::string&>().ends_with(words);
             });
    });
  }
}

Json to_json(const Overlay& overlay, bool with_weights) {
  Json report = *overlay.report;
  if (!with_weights && report.contains("changes")) hide_changed_values(report);
  for (const char* key : {"shown_tensors", "shown_nodes", "ir"}) report.erase(key);  // These may hold weights.
  return {{"name", overlay.name}, {"report", std::move(report)}};
}

}  // namespace

void Page::add_report(const Path& file) {
  overlays.push_back({file.filename().string(), std::make_shared<Json>(read_report(file))});
}

std::vector<std::string> Page::digests() const {
  return {std::from_range, models | std::views::transform([](const auto& model) { return model->digest(); })};
}

void Page::require_own_reports() const {
  for (const auto& [name, report] : overlays) {
    const std::vector<std::string> named = digests_in(*report);
    if (named.empty() || std::ranges::find_first_of(named, digests(), io::may_be_same_model) != named.end()) continue;
    throw Error(Cause::kBadInput,
                text("{} is a report on another model than {}", name, models.at(0)->path.filename().string()),
                "the graph or the weights differ; run the command again on this model");
  }
}

void Page::add(const Path& file, const std::vector<std::string>& shapes) {
  if (ending_of(file) == ".json") return add_report(file);
  if (models.size() == 2) bad_input("at most two models are shown together");
  models.push_back(std::make_shared<Document>(open_document(file, shapes)));
  if (models.size() < 2) return;
  if (!models[0]->is_in_order || !models[1]->is_in_order) {
    changes = {{.kind = diff::Change::Kind::kInterface, .text = "not compared, since a graph is broken"}};
    return;
  }
  const Model& a = models[0]->model;
  const Model& b = models[1]->model;
  changes = diff::compare_structure(a, b, {*a.graph, *b.graph}).all_changes();
}

std::string html_of(const Page& page, bool is_served) {
  std::vector<diff::Change> changes = page.changes;
  for (diff::Change& change : changes) {
    if (!is_served && change.kind == diff::Change::Kind::kChanged) change.text = change.without_weights;
  }
  Json data{{"served", is_served},
            {"changes", diff::change_list(changes).json()},
            {"overlays", Json::array()},
            {"models", Json::array()}};
  if (!is_served || !page.overlays.empty()) data["digests"] = page.digests();
  for (const Overlay& overlay : page.overlays) data["overlays"].push_back(to_json(overlay, is_served));
  for (const auto& model : page.models) data["models"].push_back(to_json(*model, is_served));
  std::string html(html_head());
  // With no "<" in it, nothing can end the element that holds the data.
  for (const char c : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    if (c == '<') {
      html += "\\u003c";
    } else {
      html += c;
    }
  }
  return html.append(html_tail());
}

void write_report(const Path& path, const std::vector<Path>& models, const std::vector<std::string>& shapes,
                  const io::Json& report) {
  Page page{.overlays = {{"", std::make_shared<Json>(report)}}};
  for (const Path& model : models) {
    try {
      page.add(model, page.models.empty() ? shapes : std::vector<std::string>());
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
    }
  }
  write_file(path, html_of(page, false));
}

}  // namespace assay::view
