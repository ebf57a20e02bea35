#include "assay/cli/verify_many.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/cli/table.h"
#include "assay/cli/terminal.h"
#include "assay/io/test_data.h"
#include "assay/view/page.h"

// A model's report is handled as JSON here, since that is how it comes back from a cluster.
namespace assay::cli {
namespace {

Json failure_json(const Path& model, const Error& error) {
  return {{"model", model.string()}, {"runs", Json::array()}, {"error", error_record(error).json()}};
}

std::vector<Json> verify_here(std::span<const verify::Options> calls) {
  std::vector<Json> reports;
  Progress progress("verifying models", std::ssize(calls));
  for (const verify::Options& call : calls) {
    try {
      reports.push_back(verify_report(verify::verify(call)).json());
    } catch (const Error& error) {
      reports.push_back(failure_json(call.model, error));
    }
    progress.advance();
  }
  return reports;
}

void bring_reproducers(Json& report, const cluster::JobResult& done, const Path& root) {
  TakenNames taken;
  for (Json& run : report.at("runs")) {
    for (Json& finding : run.at("findings")) {
      if (!finding.contains("reproducer")) continue;
      const Path there = finding["reproducer"];
      finding["reproducer"] = io::fresh_test_folder(root, there.filename().string(), taken);
      done.write_folder(there, finding["reproducer"]);
    }
  }
}

std::vector<Json> verify_on_ray(std::span<const verify::Options> calls, const RayTasks& ray) {
  if (calls[0].accepted.adds_new) bad_input("findings cannot be accepted on Ray; run that model here");
  std::vector<Json> reports(calls.size());
  std::vector<cluster::Job> jobs;
  std::vector<size_t> places;
  const auto attempt = [&](size_t place, const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      if (calls.size() == 1) throw;
      reports[place] = failure_json(calls[place].model, error);
    }
  };
  for (size_t place = 0; place < calls.size(); ++place) {
    attempt(place, [&] {
      jobs.push_back(ray.job_for(calls[place]));
      places.push_back(place);
    });
  }
  const std::vector<cluster::JobResult> all = cluster::run_on_ray(ray.options, jobs, "verifying models");
  for (const auto [place, done] : std::views::zip(places, all))
    attempt(place, [&] { bring_reproducers(reports[place] = done.report(), done, calls[place].reproducers); });
  return reports;
}

Section section_of(const std::string& model, const Json& run) {
  Section section{text("{} on {}", model, run.at("spec").get<std::string>()),
                  Verdict::kOk,
                  run.at("summary"),
                  {},
                  run.at("seconds"),
                  run.at("excused")};
  for (const Verdict verdict : {Verdict::kIncomplete, Verdict::kWrong}) {
    if (run.at("verdict") == name_of(verdict)) section.verdict = verdict;
  }
  for (const Json& finding : run.at("findings")) section.findings.push_back(io::finding_from(finding));
  return section;
}

struct Overview {
  std::vector<Section> sections;
  Table table{{"model", "engine", "verdict", "nodes judged", "seconds", ""}};
  std::map<Verdict, int64_t> models;  // by their worst
  bool has_bad_call = false;

  void add(const Json& report) {
    const std::string model = report.at("model");
    Verdict worst = report.contains("error") ? Verdict::kIncomplete : Verdict::kOk;
    if (report.contains("error")) {
      const Json& error = report["error"];
      const Finding finding{.rule = Rule::kModelNotJudged, .message = error.at("message"), .help = error.at("help")};
      sections.push_back({model, worst, "incomplete: nothing was judged", {finding}});
      table.push_back({model, "", "not run", "", "", std::string(name_of(finding.rule))});
      has_bad_call |= error.at("cause") == "bad-input" || error.at("cause") == "invalid-model";
    }
    for (const Json& run : report.at("runs")) {
      const Section& section = sections.emplace_back(section_of(model, run));
      const auto chief = std::ranges::max_element(section.findings, {}, &Finding::severity);
      const bool has_chief = chief != section.findings.end() && chief->severity != Severity::kNote;
      table.push_back({model, run.at("spec"), std::string(name_of(section.verdict)),
                       text("{} of {}", run.at("nodes_judged").get<int64_t>(), report.at("nodes").get<int64_t>()),
                       text("{:.1f}", section.seconds),
                       has_chief ? text("{} {}", chief->rule, abridge(chief->nodes, 2)) : ""});
      worst = std::max(worst, section.verdict);
    }
    ++models[worst];
  }

  void print() const {
    Terminal out(stdout);
    for (Section section : sections) {
      std::erase_if(section.findings, [](const Finding& finding) { return finding.severity == Severity::kNote; });
      if (!section.findings.empty()) out.line(section.name, Style::kBold).line().print(section.findings);
    }
    print_table(out, table);
    std::vector<std::string> counts;
    for (const auto& [verdict, count] : models | std::views::reverse)
      counts.push_back(text("{} {}", counted(count, "model"), name_of(verdict)));
    const Verdict worst = models.rbegin()->first;
    out.print_verdict(worst, text("{}: {}", name_of(worst), join(counts, ", ")));
  }
};

// The notes are left out, since an accepted finding that one model lacks may be another's.
Datum model_summary_record(const Json& report) {
  Keys keys{{"model", "", "The file"}};
  keys.append_range(only_if(false, subject_keys({})));
  keys.push_back({"error", only_if(false, error_record({Cause::kBadInput, ""})), "Why it could not be judged"});
  Json summary = Json::object();
  for (const io::Key& key : keys) {
    if (report.contains(key.name)) summary[key.name] = report.at(key.name);
  }
  return already_written(
      record("ModelSummary", "One of several models. It has either an `error` or the other keys.", keys), summary);
}

}  // namespace

Datum many_report(std::span<const Json> reports, Verdict worst) {
  std::vector<Datum> runs;
  const Datum blank_run = run_record({});
  for (const Json& report : reports) {
    for (Json run : report.at("runs")) {
      run["model"] = report.at("model");
      runs.push_back(already_written(blank_run, run));
    }
  }
  return record("ManyReport", "The report on several models.",
                {{"verdict", verdict_word(worst), "The worst of them all"},
                 {"models", list_of(reports, model_summary_record), "One for each model"},
                 {"runs", list_like(blank_run, runs), "One for each model and engine"}});
}

ExitStatus verify_many(const std::vector<Path>& models, const verify::Options& options, const RayTasks& ray,
                       const ReportFiles& files, const Output& output) {
  if (models.size() > 1 && !files.html.empty()) bad_input("--html shows one model; for several, use --markdown");
  std::vector<verify::Options> calls;
  TakenNames taken;
  for (const Path& model : models) {
    verify::Options& call = calls.emplace_back(options);
    call.model = model;
    if (models.size() > 1 && !call.reproducers.empty())
      call.reproducers /= fresh_file_name(model.stem().string(), taken);
  }
  const bool is_here = ray.options.address.empty() && ray.options.resources.empty();
  const std::vector<Json> reports = is_here ? verify_here(calls) : verify_on_ray(calls, ray);
  Overview overview;
  for (const Json& report : reports) overview.add(report);
  const Json json = reports.size() == 1 ? reports[0] : many_report(reports, overview.models.rbegin()->first).json();
  output.show(json, [&] { overview.print(); });
  files.write("assay verify", overview.sections);
  if (!files.html.empty()) view::write_report(files.html, models, options.inputs.shapes, json);
  const ExitStatus status = status_of(overview.sections);
  return status != kFound && overview.has_bad_call ? kBadCall : status;
}

}  // namespace assay::cli
